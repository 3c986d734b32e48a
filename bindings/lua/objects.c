/* Userdata classes and strict tables: a misspelt field is an error, never nil. See values.h. */
#include "bindings/lua/values.h"

#include "runtime/core/names.h"

void gb_lua_unknown(lua_State *L, int key, const char *what, const gb_strings *known) {
  gb_error err;
  gb_name_unknown(what, luaL_tolstring(L, key, NULL), (const char *const *)known->items,
                  known->count, &err);
  gb_lua_raise(L, &err);
}

/* The upvalues are what the keys are called, and the set of those that may be nil. Numbers pass, so
 * that ipairs and the like still work. */
static int strict_index(lua_State *L) {
  lua_pushvalue(L, 2);
  if (lua_rawget(L, lua_upvalueindex(2)) != LUA_TNIL || lua_type(L, 2) != LUA_TSTRING) return 0;
  gb_strings *known = gb_lua_scoped_strings(L);
  lua_pushnil(L);
  for (; lua_next(L, lua_upvalueindex(2)); lua_pop(L, 1)) {
    lua_pushvalue(L, -2);
    if (lua_rawget(L, 1) == LUA_TNIL) gb_strings_add(known, lua_tostring(L, -3));
    lua_pop(L, 1);
  }
  gb_lua_keys(L, 1, known);
  gb_lua_unknown(L, 2, lua_tostring(L, lua_upvalueindex(1)), known);
}

void gb_lua_make_strict(lua_State *L, const char *what, const char *const *optional) {
  lua_newtable(L);
  lua_pushstring(L, what);
  lua_newtable(L);
  for (; optional && *optional; optional++) {
    lua_pushboolean(L, true);
    lua_setfield(L, -2, *optional);
  }
  lua_pushcclosure(L, strict_index, 2);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
}

int gb_lua_method(lua_State *L, const char *what, const luaL_Reg *methods,
                  const char *const *fields) {
  const char *key = gb_lua_text(L, 2, what);
  for (const luaL_Reg *method = methods; method->name; method++) {
    if (strcmp(method->name, key) != 0) continue;
    lua_pushcfunction(L, method->func);
    return 1;
  }
  gb_strings *known = gb_lua_scoped_strings(L);
  for (; methods->name; methods++) gb_strings_add(known, methods->name);
  for (; fields && *fields; fields++) gb_strings_add(known, *fields);
  gb_lua_unknown(L, 2, what, known);
}

void *gb_lua_new(lua_State *L, const char *class_name, size_t bytes, const luaL_Reg *metamethods) {
  void *object = memset(lua_newuserdatauv(L, bytes, 1), 0, bytes);
  if (luaL_newmetatable(L, class_name) && metamethods) luaL_setfuncs(L, metamethods, 0);
  lua_setmetatable(L, -2);
  return object;
}

void *gb_lua_object(lua_State *L, int index, const char *class_name, const char *what) {
  void *object = luaL_testudata(L, index, class_name);
  if (object) return object;
  char wanted[64];
  snprintf(wanted, sizeof wanted, "made by %s", class_name);
  gb_lua_wrong_type(L, index, what, wanted);
}
