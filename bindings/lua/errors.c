/* Errors between the runtime and Lua, and resources that must survive a Lua error. */
#include "bindings/lua/state.h"

static bool is_users_code(lua_State *L, const lua_Debug *frame) {
  return frame->currentline > 0 &&
         !gb_starts_with(frame->source + 1, gb_script_of(L)->context->library_folder);
}

static const char *source_name(const lua_Debug *frame) {
  return frame->source[0] == '@' ? frame->source + 1 : frame->short_src;
}

const char *gb_lua_where(lua_State *L) {
  lua_Debug frame;
  for (int level = 0; lua_getstack(L, level, &frame) && lua_getinfo(L, "Sl", &frame); level++)
    if (is_users_code(L, &frame))
      return lua_pushfstring(L, "%s:%d: ", source_name(&frame), frame.currentline);
  const gb_bench *bench = gb_script_of(L)->bench;
  const char *origin = bench ? bench->origin : gb_script_of(L)->python->script;
  return origin ? lua_pushfstring(L, "%s: ", origin) : lua_pushliteral(L, "");
}

void gb_lua_raise(lua_State *L, const gb_error *err) {
  gb_script *script = gb_script_of(L);
  gb_error raised = *err;
  luaL_checkstack(L, 2, NULL);
  if (err->cause != GB_CAUSE_SCRIPT && err->status != GB_SKIP)
    gb_error_prefix(&raised, "%s", gb_lua_where(L));
  raised.cause = GB_CAUSE_SCRIPT;
  if (raised.status != GB_ERROR && raised.status >= script->verdict.status)
    script->verdict = raised;
  lua_pushstring(L, raised.message);
  lua_error(L);
  abort();
}

void gb_lua_fail_as(lua_State *L, gb_status status, const char *format, ...) {
  gb_error err = {status};
  va_list args;
  va_start(args, format);
  vsnprintf(err.message, sizeof err.message, format, args);
  va_end(args);
  gb_lua_raise(L, &err);
}

static bool is_verdict(lua_State *L, const char *message) {
  const gb_error *verdict = &gb_script_of(L)->verdict;
  return verdict->status != GB_PASS && strcmp(verdict->message, message) == 0;
}

/* Adds each line of the user's code that led here and that the message does not name yet. */
static int add_traceback(lua_State *L) {
  enum { MOST_FRAMES = 12 };
  const char *message = luaL_tolstring(L, 1, NULL);
  if (is_verdict(L, message)) return 1;
  lua_Debug frame;
  for (int level = 1;
       level <= MOST_FRAMES && lua_getstack(L, level, &frame) && lua_getinfo(L, "Sl", &frame);
       level++) {
    if (!is_users_code(L, &frame)) continue;
    size_t length = strlen(source_name(&frame));
    const char *place = lua_pushfstring(L, "%s:%d", source_name(&frame), frame.currentline);
    /* Lua shortens a long path to its end. */
    bool named = strstr(message, length > 40 ? place + length - 40 : place);
    message =
        named ? lua_pushstring(L, message) : lua_pushfstring(L, "%s\n  from %s", message, place);
    lua_replace(L, 1);
    lua_settop(L, 1);
  }
  return 1;
}

bool gb_lua_call(lua_State *L, int arguments, int results, gb_error *err) {
  int handler = lua_gettop(L) - arguments;
  lua_pushcfunction(L, add_traceback);
  lua_insert(L, handler);
  int outcome = lua_pcall(L, arguments, results, handler);
  lua_remove(L, handler);
  if (outcome == LUA_OK) return true;
  const gb_script *script = gb_script_of(L);
  const char *message =
      lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error that has no text";
  if (outcome == LUA_ERRMEM || gb_starts_with(message, "not enough memory"))
    gb_fail_because(err, GB_CAUSE_SCRIPT,
                    "%s%sthe script needs more than its limit of %zu GiB of Lua memory",
                    script->bench ? script->bench->origin : "", script->bench ? ": " : "",
                    GB_LUA_MEMORY_LIMIT >> 30);
  else
    gb_error_set(err, is_verdict(L, message) ? script->verdict.status : GB_ERROR, GB_CAUSE_SCRIPT,
                 "%s", message);
  lua_pop(L, 1);
  return false;
}

gb_record *gb_lua_record(lua_State *L, const char *function) {
  gb_record *record = gb_script_of(L)->record;
  if (!record) gb_lua_fail(L, "%s belongs inside a benchmark's run or after", function);
  return record;
}

void gb_lua_warn(lua_State *L, const char *text) {
  gb_record *record = gb_script_of(L)->record;
  if (!record) return;
  gb_record_warning(record, "%s%s", gb_lua_where(L), text);
  lua_pop(L, 1);
}

void gb_lua_need_gpu(lua_State *L) {
  if (!gb_script_of(L)->device->gpu) gb_lua_fail_as(L, GB_SKIP, "it needs a GPU");
}

typedef struct {
  void (*release)(void *);
  void *memory;
} scope;

static int close_scope(lua_State *L) {
  scope *s = lua_touserdata(L, 1);
  if (!s->memory) return 0;
  s->release(s->memory);
  free(s->memory);
  s->memory = NULL;
  return 0;
}

void *gb_lua_scoped(lua_State *L, size_t bytes, void (*release)(void *)) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  scope *s = lua_newuserdatauv(L, sizeof *s, 0);
  *s = (scope){release};
  if (luaL_newmetatable(L, "gb.scope"))
    luaL_setfuncs(L, (const luaL_Reg[]){{"__close", close_scope}, {"__gc", close_scope}, {NULL}},
                  0);
  lua_setmetatable(L, -2);
  lua_toclose(L, -1);
  return s->memory = gb_alloc(1, bytes);
}

static void release_text(void *text) { gb_text_free(text); }
static void release_strings(void *strings) { gb_strings_free(strings); }
static void release_json(void *value) { json_decref(*(json_t **)value); }

gb_text *gb_lua_scoped_text(lua_State *L) {
  return gb_lua_scoped(L, sizeof(gb_text), release_text);
}
gb_strings *gb_lua_scoped_strings(lua_State *L) {
  return gb_lua_scoped(L, sizeof(gb_strings), release_strings);
}

json_t *gb_lua_scoped_json(lua_State *L, json_t *value) {
  return *(json_t **)gb_lua_scoped(L, sizeof(void *), release_json) = value;
}
