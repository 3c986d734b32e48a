/* Copying a Lua state, so that a second instance of a case has variables of its own. Running the
 * script's top level again would repeat its effects, and rebuild what libraries already hold. */
#include "bindings/lua/tensor.h"

#include "runtime/core/names.h"

/* Each object is first made empty, and filled in when its turn comes, so depth costs no stack. */
typedef struct {
  lua_State *from, *to;
  const gb_bench *bench;
  FILE *nowhere; /* for the files of a harmless instance, or NULL */
  lua_CFunction print;
  lua_Integer count; /* of the objects met, which the table at ORIGINALS lists */
  gb_text code;
} copier;

enum { ORIGINALS = 1 };                   /* on the stack of `from` */
enum { COPIES = 2, UPVALUE_NUMBERS = 3 }; /* on that of `to`, both by the original's address */

static int add_code(lua_State *L, const void *bytes, size_t length, void *code) {
  gb_text_put(code, bytes, length);
  return 0;
}

static int say_nothing(lua_State *L) { return 0; }

/* Nothing is known of what a module in C does, so a state that has one is not copied harmlessly. */
static bool has_modules_in_c(lua_State *L) {
  bool has = lua_getfield(L, LUA_REGISTRYINDEX, "_CLIBS") == LUA_TTABLE && lua_rawlen(L, -1);
  lua_pop(L, 1);
  return has;
}

static void push_empty_function(copier *c) {
  int count = 0;
  if (lua_iscfunction(c->from, -1)) {
    while (lua_upvalueid(c->from, -1, count + 1)) count++;
    luaL_checkstack(c->to, count + LUA_MINSTACK, NULL);
    lua_settop(c->to, lua_gettop(c->to) + count);
    lua_CFunction function = lua_tocfunction(c->from, -1);
    lua_pushcclosure(c->to, c->nowhere && function == c->print ? say_nothing : function, count);
    return;
  }
  gb_text_truncate(&c->code, 0);
  lua_dump(c->from, add_code, &c->code, false);
  if (luaL_loadbufferx(c->to, c->code.data, c->code.length, "", "b") != LUA_OK) lua_error(c->to);
}

static int leave_open(lua_State *L) { return luaL_fileresult(L, true, NULL); }

static void push_empty_userdata(const copier *c) {
  const gb_tensor *tensor = luaL_testudata(c->from, -1, "gb.tensor");
  if (tensor) {
    gb_tensor *copy = gb_lua_push_tensor(c->to);
    if (tensor->storage) *copy = gb_tensor_share(tensor);
    return;
  }
  size_t bytes = lua_rawlen(c->from, -1);
  luaL_Stream *file =
      memcpy(lua_newuserdatauv(c->to, bytes, 1), lua_touserdata(c->from, -1), bytes);
  if (!luaL_testudata(c->from, -1, LUA_FILEHANDLE) || !file->closef) return;
  file->closef = leave_open;
  if (c->nowhere) file->f = c->nowhere;
}

static void list_original(copier *c) {
  lua_pushvalue(c->to, -1);
  lua_rawsetp(c->to, COPIES, lua_topointer(c->from, -1));
  lua_pushvalue(c->from, -1);
  lua_rawseti(c->from, ORIGINALS, ++c->count);
}

/* A coroutine cannot be copied, so it becomes a dead one. */
static void push_object(copier *c) {
  if (lua_rawgetp(c->to, COPIES, lua_topointer(c->from, -1)) != LUA_TNIL) return;
  lua_pop(c->to, 1);
  switch (lua_type(c->from, -1)) {
  case LUA_TTABLE: lua_createtable(c->to, (int)lua_rawlen(c->from, -1), 0); break;
  case LUA_TFUNCTION: push_empty_function(c); break;
  case LUA_TUSERDATA: push_empty_userdata(c); break;
  default: lua_newthread(c->to);
  }
  list_original(c);
}

/* Pops a value from the one state, and pushes its copy on the other. */
static void move(copier *c) {
  lua_State *from = c->from, *to = c->to;
  switch (lua_type(from, -1)) {
  case LUA_TNIL: lua_pushnil(to); break;
  case LUA_TBOOLEAN: lua_pushboolean(to, lua_toboolean(from, -1)); break;
  case LUA_TLIGHTUSERDATA: lua_pushlightuserdata(to, lua_touserdata(from, -1)); break;
  case LUA_TSTRING: lua_pushlstring(to, lua_tostring(from, -1), lua_rawlen(from, -1)); break;
  case LUA_TNUMBER:
    lua_isinteger(from, -1) ? lua_pushinteger(to, lua_tointeger(from, -1))
                            : lua_pushnumber(to, lua_tonumber(from, -1));
    break;
  default: push_object(c);
  }
  lua_pop(from, 1);
}

/* These work on the value on top of each stack. */

static void fill_table(copier *c, const char *const *left_out) {
  for (lua_pushnil(c->from); lua_next(c->from, -2);) {
    if (left_out && (lua_type(c->from, -2) != LUA_TSTRING ||
                     gb_name_index(left_out, lua_tostring(c->from, -2)) >= 0)) {
      lua_pop(c->from, 1);
      continue;
    }
    lua_pushvalue(c->from, -2);
    move(c);
    move(c);
    lua_rawset(c->to, -3);
  }
}

/* Functions that share a variable share its copy. */
static void fill_function(copier *c) {
  lua_State *to = c->to;
  int function = lua_gettop(to);
  const void *id;
  for (int n = 1; (id = lua_upvalueid(c->from, -1, n)); n++, lua_settop(to, function)) {
    if (lua_rawgetp(to, COPIES, id) != LUA_TNIL) {
      lua_rawgetp(to, UPVALUE_NUMBERS, id);
      lua_upvaluejoin(to, function, n, -2, (int)lua_tointeger(to, -1));
      continue;
    }
    lua_getupvalue(c->from, -1, n);
    move(c);
    lua_setupvalue(to, function, n);
    lua_pushvalue(to, function);
    lua_rawsetp(to, COPIES, id);
    lua_pushinteger(to, n);
    lua_rawsetp(to, UPVALUE_NUMBERS, id);
  }
}

/* A copy owns nothing, and Lua runs no finaliser that was absent when the metatable was set. */
static void copy_metatable(copier *c) {
  lua_State *to = c->to;
  int object = lua_gettop(to), metatable = object + 1;
  if (!lua_getmetatable(c->from, -1)) return;
  move(c);
  lua_pushliteral(to, "__gc");
  lua_pushvalue(to, -1);
  lua_rawget(to, metatable);
  lua_pushvalue(to, -2);
  lua_pushnil(to);
  lua_rawset(to, metatable);
  lua_pushvalue(to, metatable);
  lua_setmetatable(to, object);
  lua_rawset(to, metatable);
  lua_settop(to, object);
}

static void fill(copier *c) {
  if (gb_lua_is_tensor(c->from, -1)) return;
  if (lua_istable(c->from, -1)) fill_table(c, NULL);
  if (lua_isfunction(c->from, -1)) fill_function(c);
  if (lua_type(c->from, -1) == LUA_TUSERDATA) {
    lua_getiuservalue(c->from, -1, 1);
    move(c);
    lua_setiuservalue(c->to, -2, 1);
  }
  copy_metatable(c);
}

/* A tensor needs its finaliser from the start, so its metatable is made here and filled later. */
static void adopt_tensor_methods(copier *c) {
  gb_lua_push_tensor(c->to);
  lua_getmetatable(c->to, -1);
  if (luaL_getmetatable(c->from, "gb.tensor") != LUA_TNIL) list_original(c);
  lua_pop(c->from, 1);
  lua_pop(c->to, 2);
}

static int copy_all(lua_State *to) {
  copier *c = lua_touserdata(to, 1);
  const void *keys[] = {c->bench, c->bench->axes};
  lua_newtable(to);
  lua_newtable(to);
  lua_pushvalue(c->from, LUA_REGISTRYINDEX);
  lua_pushvalue(to, LUA_REGISTRYINDEX);
  adopt_tensor_methods(c);
  fill_table(c, GB_NAMES("gb.tensor", "gb.cache", "gb.names", "gb.stems", "gb.lent by the case",
                         "gb.lent by the script"));
  for (size_t i = 0; i < GB_COUNT(keys); i++) {
    lua_rawgetp(c->from, LUA_REGISTRYINDEX, keys[i]);
    move(c);
    lua_rawsetp(to, LUA_REGISTRYINDEX, keys[i]);
  }
  lua_pushglobaltable(c->from);
  move(c);
  lua_rawseti(to, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
  lua_pushliteral(c->from, "");
  lua_pushliteral(to, "");
  copy_metatable(c);
  for (lua_Integer i = 1; i <= c->count; i++, lua_pop(c->from, 1), lua_pop(to, 1)) {
    lua_rawgeti(c->from, ORIGINALS, i);
    lua_rawgetp(to, COPIES, lua_topointer(c->from, -1));
    fill(c);
  }
  return 0;
}

/* Either state may run out of memory, so both are inside a protected call. */
static int copy_protected(lua_State *from) {
  copier *c = lua_touserdata(from, 2);
  lua_pushcfunction(c->to, copy_all);
  lua_pushlightuserdata(c->to, c);
  return lua_pcall(c->to, 1, 0, 0) == LUA_OK ? 0 : luaL_error(from, "not enough memory");
}

bool gb_lua_copy_state(lua_State *from, lua_State *to, const gb_bench *bench, int *originals,
                       gb_error *err) {
  static FILE *nowhere;
  bool harmless = gb_data_of(to).harmless;
  if (harmless && !nowhere) nowhere = fopen("/dev/null", "r+e");
  if (harmless && (!nowhere || has_modules_in_c(from))) return gb_fail(err, "it may have effects");
  copier c = {from, to, bench, harmless ? nowhere : NULL, gb_script_of(from)->print};
  lua_pushcfunction(from, copy_protected);
  lua_newtable(from);
  lua_pushvalue(from, -1);
  *originals = luaL_ref(from, LUA_REGISTRYINDEX);
  lua_pushlightuserdata(from, &c);
  bool ok = gb_lua_call(from, 2, 0, err);
  gb_text_free(&c.code);
  return ok;
}
