#include "bindings/lua/values.h"

#include "runtime/core/dtype.h"
#include "runtime/core/names.h"

#include <inttypes.h>

void gb_lua_wrong_type(lua_State *L, int index, const char *what, const char *wanted) {
  int type = lua_type(L, index);
  if (type == LUA_TNONE || type == LUA_TNIL) gb_lua_fail(L, "%s must be %s, not nil", what, wanted);
  if (type == LUA_TSTRING)
    gb_lua_fail(L, "%s must be %s, not the string \"%.100s\"", what, wanted,
                lua_tostring(L, index));
  if (type == LUA_TTABLE || type == LUA_TFUNCTION)
    gb_lua_fail(L, "%s must be %s, not a %s", what, wanted, lua_typename(L, type));
  gb_lua_fail(L, "%s must be %s, not %s", what, wanted, luaL_tolstring(L, index, NULL));
}

void gb_lua_expect_type(lua_State *L, int index, int type, const char *what) {
  char wanted[32];
  if (lua_type(L, index) == type) return;
  snprintf(wanted, sizeof wanted, "a %s", lua_typename(L, type));
  gb_lua_wrong_type(L, index, what, wanted);
}

int64_t gb_lua_integer(lua_State *L, int index, const char *what) {
  int is_whole;
  int64_t value = lua_tointegerx(L, index, &is_whole);
  if (is_whole && lua_type(L, index) == LUA_TNUMBER) return value;
  if (fabs(lua_tonumber(L, index)) >= 0x1p63)
    gb_lua_fail(L, "%s is %g, which overflows a 64-bit integer", what, lua_tonumber(L, index));
  gb_lua_wrong_type(L, index, what, "a whole number");
}

double gb_lua_number(lua_State *L, int index, const char *what) {
  gb_lua_expect_type(L, index, LUA_TNUMBER, what);
  return lua_tonumber(L, index);
}

const char *gb_lua_text(lua_State *L, int index, const char *what) {
  size_t length;
  gb_lua_expect_type(L, index, LUA_TSTRING, what);
  const char *text = lua_tolstring(L, index, &length);
  if (strlen(text) != length) gb_lua_fail(L, "%s holds a NUL byte", what);
  return text;
}

int gb_lua_choice(lua_State *L, int index, const char *what, const char *const *names) {
  int choice;
  GB_TRY(L, gb_name_choose(what, names, gb_lua_text(L, index, what), &choice, &err));
  return choice;
}

gb_dtype gb_lua_dtype(lua_State *L, int index) {
  return (gb_dtype)gb_lua_choice(L, index, "dtype", gb_dtype_names);
}

int64_t gb_lua_list(lua_State *L, int index, const char *what) {
  index = lua_absindex(L, index);
  if (!lua_istable(L, index)) gb_lua_wrong_type(L, index, what, "a list");
  int64_t length = (int64_t)lua_rawlen(L, index), keys = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) keys++;
  if (keys != length)
    gb_lua_fail(L, "%s must be a list, with no named keys and no nil in it", what);
  return length;
}

bool gb_lua_is_keyed(lua_State *L, int index) {
  if (!lua_istable(L, index) || lua_rawlen(L, index)) return false;
  lua_pushnil(L);
  if (!lua_next(L, index)) return false;
  lua_pop(L, 2);
  return true;
}

int gb_lua_integers(lua_State *L, int index, const char *what, int64_t *values, int most) {
  if (!lua_istable(L, index)) {
    values[0] = gb_lua_integer(L, index, what);
    return 1;
  }
  int64_t count = gb_lua_list(L, index, what);
  if (count > most) gb_lua_fail(L, "%s has at most %d values, not %" PRId64, what, most, count);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, index, i + 1);
    values[i] = gb_lua_integer(L, -1, what);
    lua_pop(L, 1);
  }
  return (int)count;
}

gb_value gb_lua_scalar(lua_State *L, int index, const char *what) {
  if (lua_isboolean(L, index)) return (gb_value){GB_BOOLEAN, .boolean = lua_toboolean(L, index)};
  if (lua_type(L, index) == LUA_TSTRING)
    return (gb_value){GB_STRING, .string = (char *)gb_lua_text(L, index, what)};
  if (lua_isinteger(L, index)) return (gb_value){GB_INTEGER, .integer = lua_tointeger(L, index)};
  if (!lua_isnumber(L, index)) gb_lua_wrong_type(L, index, what, "a number, string or boolean");
  return gb_value_of_number(lua_tonumber(L, index));
}

void gb_lua_push_scalar(lua_State *L, const gb_value *value) {
  switch (value->type) {
  case GB_BOOLEAN: lua_pushboolean(L, value->boolean); break;
  case GB_INTEGER: lua_pushinteger(L, value->integer); break;
  case GB_FLOAT: lua_pushnumber(L, value->number); break;
  case GB_STRING: lua_pushstring(L, value->string); break;
  default: lua_pushnil(L);
  }
}

bool gb_lua_is_element(lua_State *L, int index, gb_dtype dtype) {
  return lua_type(L, index) == LUA_TNUMBER || (dtype == GB_BOOL && lua_isboolean(L, index));
}

static uint64_t bool_bits(lua_State *L, int index, const char *what) {
  if (lua_isboolean(L, index)) return (uint64_t)lua_toboolean(L, index);
  double number = lua_type(L, index) == LUA_TNUMBER ? lua_tonumber(L, index) : -1;
  if (number != 0 && number != 1) gb_lua_wrong_type(L, index, what, "true, false, 0 or 1");
  return number == 1;
}

uint64_t gb_lua_bits(lua_State *L, int index, gb_dtype dtype, const char *what) {
  if (dtype == GB_BOOL) return bool_bits(L, index, what);
  double number = gb_lua_number(L, index, what);
  if (gb_is_float(dtype)) return gb_encode(dtype, number);
  if (dtype == GB_U64 && !lua_isinteger(L, index) && number >= 0x1p63 && number < 0x1p64)
    return (uint64_t)number;
  int64_t value = gb_lua_integer(L, index, what);
  if (!gb_dtype_holds(dtype, value))
    gb_lua_fail(L, "%s is %" PRId64 ", which does not fit %s", what, value, gb_dtype_names[dtype]);
  return (uint64_t)value & gb_dtype_mask(dtype);
}

void gb_lua_push_bits(lua_State *L, gb_dtype dtype, uint64_t bits) {
  if (gb_is_float(dtype))
    lua_pushnumber(L, gb_decode(dtype, bits));
  else if (dtype == GB_BOOL)
    lua_pushboolean(L, bits != 0);
  else
    lua_pushinteger(L, gb_decode_integer(dtype, bits));
}

void gb_lua_parts(lua_State *L, int index, gb_dtype dtype, const char *what, uint64_t parts[2]) {
  if (!gb_is_pair(dtype) || !lua_istable(L, index)) {
    parts[0] = gb_lua_bits(L, index, dtype, what);
    parts[1] = gb_is_complex(dtype) ? 0 : parts[0];
    return;
  }
  if (gb_lua_list(L, index, what) != 2)
    gb_lua_fail(L, "%s must be a number or a list of two, as %s has two parts", what,
                gb_dtype_names[dtype]);
  for (int i = 0; i < 2; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, index, i + 1);
    parts[i] = gb_lua_bits(L, -1, dtype, what);
  }
}

void gb_lua_push_parts(lua_State *L, gb_dtype dtype, const uint64_t parts[2]) {
  if (!gb_is_pair(dtype)) {
    gb_lua_push_bits(L, dtype, parts[0]);
    return;
  }
  lua_createtable(L, 2, 0);
  for (int i = 0; i < 2; i++) {
    gb_lua_push_bits(L, dtype, parts[i]);
    lua_rawseti(L, -2, i + 1);
  }
}

void gb_lua_options(lua_State *L, int index, const char *function, const char *const *keys) {
  index = lua_absindex(L, index);
  if (lua_gettop(L) < index) lua_settop(L, index);
  if (lua_isnil(L, index)) {
    lua_newtable(L);
    lua_replace(L, index);
  }
  if (!lua_istable(L, index))
    gb_lua_fail(L, "%s takes a table of options there, not a %s", function,
                luaL_typename(L, index));
  if (luaL_getmetafield(L, index, "__index") != LUA_TNIL) {
    if (!lua_iscfunction(L, -1))
      gb_lua_fail(L, "%s cannot take options that are inherited through a metatable", function);
    lua_pop(L, 1);
  }
  /* The first in sorted order, because a table's own order changes from run to run. */
  const char *unknown = NULL;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING)
      gb_lua_fail(L, "%s takes its options by name, such as { %s = ... }", function,
                  keys[0] ? keys[0] : "name");
    const char *key = lua_tostring(L, -2);
    if (gb_name_index(keys, key) < 0 && (!unknown || strcmp(key, unknown) < 0)) unknown = key;
  }
  int ignored;
  if (unknown)
    GB_TRY(L, gb_name_choose("option", keys, unknown, &ignored, &err) ||
                  gb_fail_within(&err, "%s: ", function));
}

bool gb_lua_has(lua_State *L, int table, const char *key) {
  if (lua_getfield(L, table, key) != LUA_TNIL) return true;
  lua_pop(L, 1);
  return false;
}

void gb_lua_require(lua_State *L, int table, const char *key, const char *function) {
  if (!gb_lua_has(L, table, key)) gb_lua_fail(L, "%s needs '%s'", function, key);
}

int64_t gb_lua_opt_integer(lua_State *L, int table, const char *key, int64_t fallback) {
  if (!gb_lua_has(L, table, key)) return fallback;
  int64_t value = gb_lua_integer(L, -1, key);
  lua_pop(L, 1);
  return value;
}

double gb_lua_opt_amount(lua_State *L, int table, const char *key, double fallback) {
  if (!gb_lua_has(L, table, key)) return fallback;
  double value = gb_lua_number(L, -1, key);
  if (!isfinite(value) || value < 0) gb_lua_wrong_type(L, -1, key, "finite and not negative");
  lua_pop(L, 1);
  return value;
}

const char *gb_lua_opt_text(lua_State *L, int table, const char *key, const char *fallback) {
  if (!gb_lua_has(L, table, key)) return fallback;
  const char *text = gb_lua_text(L, -1, key);
  lua_pop(L, 1);
  return text;
}

bool gb_lua_opt_flag(lua_State *L, int table, const char *key) {
  if (!gb_lua_has(L, table, key)) return false;
  gb_lua_expect_type(L, -1, LUA_TBOOLEAN, key);
  bool flag = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return flag;
}

void gb_lua_opt_texts(lua_State *L, int table, const char *key, gb_strings *texts) {
  if (!gb_lua_has(L, table, key)) return;
  if (!lua_istable(L, -1)) gb_strings_add(texts, gb_lua_text(L, -1, key));
  for (int64_t i = 1, count = lua_istable(L, -1) ? gb_lua_list(L, -1, key) : 0; i <= count; i++) {
    lua_rawgeti(L, -1, i);
    gb_strings_add(texts, gb_lua_text(L, -1, key));
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

int gb_lua_push_merged(lua_State *L, const int *indices, int count) {
  lua_newtable(L);
  int merged = lua_gettop(L);
  for (int i = 0; i < count; i++)
    for (lua_pushnil(L); lua_next(L, indices[i]);) lua_setfield(L, merged, lua_tostring(L, -2));
  return merged;
}

void gb_lua_keys(lua_State *L, int table, gb_strings *keys) {
  table = lua_absindex(L, table);
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
    if (lua_type(L, -2) == LUA_TSTRING) gb_strings_add(keys, lua_tostring(L, -2));
  gb_strings_sort(keys);
}

void gb_lua_push_json(lua_State *L, const json_t *value) {
  luaL_checkstack(L, 3, NULL);
  if (json_is_object(value)) {
    lua_createtable(L, 0, (int)json_object_size(value));
    GB_JSON_MEMBERS (key, item, value) {
      gb_lua_push_json(L, item);
      lua_setfield(L, -2, key);
    }
  } else if (json_is_array(value)) {
    lua_createtable(L, (int)json_array_size(value), 0);
    for (size_t i = 0; i < json_array_size(value); i++) {
      gb_lua_push_json(L, json_array_get(value, i));
      lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
  } else if (json_is_string(value)) {
    lua_pushstring(L, json_string_value(value));
  } else if (json_is_integer(value)) {
    lua_pushinteger(L, json_integer_value(value));
  } else if (json_is_boolean(value)) {
    lua_pushboolean(L, json_is_true(value));
  } else {
    lua_pushnumber(L, json_is_real(value) ? json_real_value(value) : NAN);
  }
}
