/* What a script can ask: gb.param, gb.device, gb.dtype and the units of time. */
#include "bindings/lua/values.h"

#include "runtime/core/dtype.h"

static int l_param(lua_State *L) {
  const gb_context *context = gb_script_of(L)->context;
  const char *name = gb_lua_text(L, 1, "a parameter's name"),
             *text = gb_context_define(context, name);
  gb_lua_options(L, 3, "gb.param", GB_NAMES("path"));
  bool is_path = gb_lua_opt_flag(L, 3, "path");
  if (!lua_isnil(L, 2)) gb_lua_scalar(L, 2, "a parameter's default");
  context->declares_param(context->events.context, name);
  int64_t integer;
  double number;
  if (!text) {
    lua_pushvalue(L, 2);
  } else if (lua_isinteger(L, 2)) {
    if (!gb_parse_integer(text, &integer))
      gb_lua_fail(L, "-D %s takes a whole number, as its default is, not '%.100s'", name, text);
    lua_pushinteger(L, integer);
  } else if (lua_type(L, 2) == LUA_TNUMBER) {
    if (!gb_parse_number(text, &number))
      gb_lua_fail(L, "-D %s takes a number, not '%.100s'", name, text);
    lua_pushnumber(L, number);
  } else if (lua_isboolean(L, 2)) {
    if (strcmp(text, "true") != 0 && strcmp(text, "false") != 0)
      gb_lua_fail(L, "-D %s takes true or false, not '%.100s'", name, text);
    lua_pushboolean(L, *text == 't');
  } else {
    gb_text *value = gb_lua_scoped_text(L);
    value->data = is_path ? gb_path_absolute(text) : gb_strdup(text);
    lua_pushstring(L, value->data);
  }
  return 1;
}

static int l_depends(lua_State *L) {
  gb_lua_input_file(L, gb_lua_text(L, 1, "the path"));
  return 1;
}

static int l_dtype(lua_State *L) {
  gb_dtype dtype = gb_lua_dtype(L, 1);
  gb_lua_push_json(L, gb_lua_scoped_json(
                          L, json_pack("{ss si ss sf sb}", "name", gb_dtype_names[dtype], "bytes",
                                       gb_dtype_bytes(dtype), "ctype", gb_dtype_ctype(dtype),
                                       "rtol", gb_dtype_rtol(dtype), "float", gb_is_float(dtype))));
  gb_lua_make_strict(L, "field of a dtype", NULL);
  return 1;
}

static int push_device(lua_State *L) {
  const gb_device *device = gb_script_of(L)->device;
  json_t *info = gb_lua_scoped_json(L, gb_device_json(gb_device_kind(device), &device->info));
  json_object_set_new(info, "dry", json_boolean(device->dry));
  gb_lua_push_json(L, info);
  gb_lua_make_strict(L, "field of gb.device", GB_NAMES("ordinal", "uuid", "driver", "toolkit"));
  return 1;
}

static void set_number(lua_State *L, const char *key, double value) {
  lua_pushnumber(L, value);
  lua_setfield(L, -2, key);
}

void gb_open_info(lua_State *L) {
  luaL_setfuncs(
      L, (const luaL_Reg[]){{"param", l_param}, {"depends", l_depends}, {"dtype", l_dtype}, {NULL}},
      0);
  set_number(L, "ns", 1e-9);
  set_number(L, "us", 1e-6);
  set_number(L, "ms", 1e-3);
  lua_pushcfunction(L, push_device);
  lua_call(L, 0, 1);
  lua_setfield(L, -2, "device");
}
