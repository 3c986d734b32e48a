/* Lua's own ways to reach files and programs. A precompiler must leave them alone, a watch is told
 * of them, and no report may replace a file that they read. */
#include "bindings/lua/state.h"

#include <sys/stat.h>

typedef enum { READS, WRITES, OPENS, SPAWNS } effect;

/* The upvalues are the function that it stands in for, and that function's effect. */
static int guarded(lua_State *L) {
  const gb_context *context = gb_script_of(L)->context;
  effect does = (effect)lua_tointeger(L, lua_upvalueindex(2));
  const char *path = does != SPAWNS && lua_type(L, 1) == LUA_TSTRING ? lua_tostring(L, 1) : NULL;
  const char *mode = does == OPENS ? luaL_optstring(L, 2, "r") : does == READS ? "r" : "w";
  if (does == OPENS) does = strpbrk(mode, "wa+") ? WRITES : READS;
  bool reads_what_is_there = *mode == 'r' || gb_starts_with(mode, "a+");
  struct stat status;
  bool is_stream = path && stat(path, &status) == 0 && !S_ISREG(status.st_mode);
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
