/* Lua's own ways to reach files and programs. A precompiler must leave them alone, a watch is told
 * of them, and no report may replace a file that they read. */
#include "bindings/lua/state.h"

#include <sys/stat.h>

typedef enum { READS, WRITES, OPENS, SPAWNS } effect;

void gb_lua_allow_effect(lua_State *L, uint64_t code) {
  const gb_access_log *log = gb_log_of(L);
  if (gb_data_of(L).harmless && !log->in_step && !gb_code_was_tested(log, code))
    gb_lua_fail_as(L, GB_SKIP, "it may not be done twice");
}

/* A harmless instance writes its files to nowhere, and so cannot go on to read one. */
static bool mutes(lua_State *L, effect does, bool opens, const char *mode) {
  gb_script *script = gb_script_of(L);
  bool only_writes = opens && does == WRITES && !strchr(mode, '+');
  if (!gb_data_of(L).harmless || gb_log_of(L)->in_step) return false;
  if (!only_writes && (does != READS || script->has_muted_file)) gb_lua_allow_effect(L, 0);
  if (!only_writes) return false;
  lua_pushliteral(L, "/dev/null");
  lua_replace(L, 1);
  return script->has_muted_file = true;
}

/* The upvalues are the function that it stands in for, and that function's effect. */
static int guarded(lua_State *L) {
  const gb_context *context = gb_script_of(L)->context;
  effect does = (effect)lua_tointeger(L, lua_upvalueindex(2));
  const char *path = does != SPAWNS && lua_type(L, 1) == LUA_TSTRING ? lua_tostring(L, 1) : NULL;
  const char *mode = does == OPENS ? luaL_optstring(L, 2, "r") : does == READS ? "r" : "w";
  bool opens = does == OPENS;
  if (opens) does = strpbrk(mode, "wa+") ? WRITES : READS;
  if (mutes(L, does, opens && path, mode)) return lua_tocfunction(L, lua_upvalueindex(1))(L);
  bool reads_what_is_there = *mode == 'r' || gb_starts_with(mode, "a+");
  struct stat status;
  bool is_stream = path && stat(path, &status) == 0 && !S_ISREG(status.st_mode);
  if (is_stream) gb_lua_allow_effect(L, 0);
  if (context->events.ahead && (does == SPAWNS || is_stream || (path && does == WRITES)))
    gb_lua_fail_as(L, GB_SKIP, "only the worker may do this");
  if (context->touches && path && !is_stream && !gb_starts_with(path, "/proc/") &&
      !gb_starts_with(path, "/sys/"))
    context->touches(context->events.context, path, does == WRITES ? GB_WRITES : GB_READS);
  for (size_t i = 0; path && !is_stream && reads_what_is_there && i < context->outputs->count; i++)
    if (gb_is_same_file(path, context->outputs->items[i])) gb_context_reads(context, path);
  return lua_tocfunction(L, lua_upvalueindex(1))(L);
}

void gb_lua_guard_files(lua_State *L) {
  static const struct {
    const char *library, *name;
    effect does;
  } functions[] = {{"io", "open", OPENS},     {"io", "lines", READS},
                   {"io", "input", READS},    {"io", "output", WRITES},
                   {"os", "remove", WRITES},  {"os", "rename", WRITES},
                   {"io", "popen", SPAWNS},   {"os", "execute", SPAWNS},
                   {"os", "tmpname", SPAWNS}, {"package", "loadlib", SPAWNS}};
  const gb_context *context = gb_script_of(L)->context;
  for (size_t i = 0; i < GB_COUNT(functions); i++, lua_pop(L, 1)) {
    lua_getglobal(L, functions[i].library);
    lua_getfield(L, -1, functions[i].name);
    lua_pushinteger(L, functions[i].does);
    lua_pushcclosure(L, guarded, 2);
    lua_setfield(L, -2, functions[i].name);
  }
  if (!context->events.ahead) return;
  lua_getglobal(L, "package");
  lua_pushliteral(L, "");
  lua_setfield(L, -2, "cpath");
  lua_pop(L, 1);
}
