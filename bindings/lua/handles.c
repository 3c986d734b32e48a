/* gb.python, gb.kwargs, and the Python objects that scripts hold. */
#include "bindings/lua/interpreter.h"

#include <inttypes.h>

static const char handle_class[] = "gb.python", kwargs_class[] = "gb.kwargs";

/* Takes the table of what to load, and returns the module. */
static int load_module(lua_State *L) {
  gb_context *context = gb_script_of(L)->context;
  gb_error err;
  if (!context->interpreter && !context->start_python(context->events.context, &err)) {
    if (gb_lua_has(L, 1, "needs") || context->heap.dry) err.status = GB_SKIP;
    gb_lua_raise(L, &err);
  }
  gb_lua_ask_python(L, "load", 0, 1);
  return 1;
}

const gb_handle *gb_lua_to_handle(lua_State *L, int index) {
  gb_handle *handle = luaL_testudata(L, index, handle_class);
  if (!handle || handle->id) return handle;
  if (gb_script_of(L)->device->dry && gb_script_of(L)->record)
    gb_lua_fail_as(L, GB_SKIP, "it needs Python and a GPU, so `gbrun check` cannot try it");
  lua_pushcfunction(L, load_module);
  lua_getiuservalue(L, index, 1);
  lua_call(L, 1, 1);
  gb_handle *loaded = lua_touserdata(L, -1);
  *handle = *loaded;
  loaded->id = 0;
  lua_pop(L, 1);
  return handle;
}

/* Its upvalue is the operation's name. */
static int l_operate(lua_State *L) {
  const gb_handle *handle = gb_lua_to_handle(L, 1);
  if (!handle) gb_lua_wrong_type(L, 1, "the object", "one of Python's");
  gb_lua_ask_python(L, lua_tostring(L, lua_upvalueindex(1)), handle->owner, 1);
  return 1;
}

static int l_release(lua_State *L) {
  const gb_handle *handle = lua_touserdata(L, 1);
  gb_interpreter *python = gb_script_of(L)->context->interpreter;
  if (handle->id) gb_text_printf(&python->released, "%" PRId64 ",", handle->id);
  return 0;
}

gb_handle *gb_lua_push_handle(lua_State *L) {
  return gb_lua_new(L, handle_class, sizeof(gb_handle), NULL);
}

static void set_path(lua_State *L, int table, const char *key, const char *path) {
  gb_text *absolute = gb_lua_scoped_text(L);
  absolute->data = gb_path_absolute(path);
  lua_pushstring(L, absolute->data);
  lua_setfield(L, table, key);
}

/* `gbrun check` loads a module only when it is used, so that most scripts need no Python there. */
static int l_python(lua_State *L) {
  gb_lua_options(L, 1, "gb.python", GB_NAMES("file", "module", "source", "as", "name", "needs"));
  const char *file = gb_lua_opt_text(L, 1, "file", NULL);
  if (!!file + !!gb_lua_opt_text(L, 1, "module", NULL) + !!gb_lua_opt_text(L, 1, "source", NULL) !=
      1)
    gb_lua_fail(L, "gb.python needs one of 'file', 'module' and 'source'");
  if (gb_lua_has(L, 1, "as"))
    gb_lua_choice(L, -1, "framework", GB_NAMES("torch", "cupy", "numpy", "jax"));
  gb_lua_opt_text(L, 1, "name", NULL);
  gb_lua_opt_texts(L, 1, "needs", gb_lua_scoped_strings(L));
  int wanted = gb_lua_push_merged(L, (const int[]){1}, 1);
  if (file) set_path(L, wanted, "file", gb_lua_input_file(L, file));
  set_path(L, wanted, "folder", gb_script_of(L)->folder);
  gb_lua_push_handle(L);
  lua_pushvalue(L, wanted);
  lua_setiuservalue(L, -2, 1);
  if (!gb_heap_of(L)->dry) gb_lua_to_handle(L, lua_gettop(L));
  return 1;
}

bool gb_lua_is_kwargs(lua_State *L, int index) {
  if (!lua_getmetatable(L, index)) return false;
  luaL_getmetatable(L, kwargs_class);
  bool same = lua_rawequal(L, -1, -2);
  lua_pop(L, 2);
  return same;
}

static int l_kwargs(lua_State *L) {
  gb_lua_expect_type(L, 1, LUA_TTABLE, "the keyword arguments");
  for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1))
    if (lua_type(L, -2) != LUA_TSTRING) gb_lua_fail(L, "gb.kwargs takes its arguments by name");
  gb_lua_push_merged(L, (const int[]){1}, 1);
  luaL_newmetatable(L, kwargs_class);
  lua_setmetatable(L, -2);
  return 1;
}

void gb_open_python(lua_State *L) {
  static const char *const operations[][2] = {{"__index", "get"},
                                              {"__newindex", "assign"},
                                              {"__call", "call"},
                                              {"__len", "length"},
                                              {"__tostring", "text"}};
  luaL_newmetatable(L, handle_class);
  for (size_t i = 0; i < GB_COUNT(operations); i++) {
    lua_pushstring(L, operations[i][1]);
    lua_pushcclosure(L, l_operate, 1);
    lua_setfield(L, -2, operations[i][0]);
  }
  lua_pushcfunction(L, l_release);
  lua_setfield(L, -2, "__gc");
  lua_pop(L, 1);
  luaL_setfuncs(L, (const luaL_Reg[]){{"python", l_python}, {"kwargs", l_kwargs}, {NULL}}, 0);
}
