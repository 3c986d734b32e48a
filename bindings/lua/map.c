/* gb.map. */
#include "bindings/lua/source.h"

#include "runtime/compile/map.h"

static void read_inputs(lua_State *L, int table, gb_map *map) {
  gb_lua_expect_type(L, table, LUA_TTABLE, "the inputs");
  if (lua_rawlen(L, table)) gb_lua_fail(L, "gb.map takes its inputs by name, such as { x = x }");
  gb_strings *names = gb_lua_scoped_strings(L);
  gb_lua_keys(L, table, names);
  if (names->count > GB_MAX_MAP_INPUTS)
    gb_lua_fail(L, "gb.map takes at most %d inputs", GB_MAX_MAP_INPUTS);
  for (; map->count < (int)names->count; map->count++, lua_pop(L, 1)) {
    gb_map_input *input = &map->inputs[map->count];
    input->name = names->items[map->count];
    int type = lua_getfield(L, table, input->name);
    if (type == LUA_TNUMBER || type == LUA_TBOOLEAN) {
      input->dtype = type == LUA_TBOOLEAN ? GB_BOOL : lua_isinteger(L, -1) ? GB_I64 : GB_F64;
      input->bits = gb_lua_bits(L, -1, input->dtype, input->name);
      gb_log_number(gb_log_of(L), input->bits);
    } else {
      input->tensor = gb_lua_tensor(L, -1, input->name);
      input->dtype = input->tensor->view.dtype;
      gb_lua_use(L, input->tensor, GB_READ);
    }
  }
}

static gb_lua_source *new_source(lua_State *L) {
  gb_lua_source *source = gb_lua_new_source(L, "gb.map");
  source->source.name = "gb_map";
  return source;
}

static bool build_trial(lua_State *L, const gb_source *source, const void *context, gb_error *err) {
  gb_map_uses *uses = lua_newuserdatauv(L, sizeof *uses, 0);
  *uses = gb_map_try(source, &gb_script_of(L)->context->events);
  return true;
}

static void settle_whole_floats(lua_State *L, gb_map *map) {
  gb_lua_source *trial = new_source(L);
  if (!gb_map_trial_source(map, &trial->source.text)) return;
  const gb_map_uses *uses = gb_lua_build_once(L, trial, "", build_trial, NULL);
  gb_map_make_integers(map, uses->integers);
  for (int i = 0; i < map->count; i++) {
    if (!(uses->ambiguous >> i & 1)) continue;
    const char *name = map->inputs[i].name;
    gb_lua_warn(L,
                lua_pushfstring(L,
                                "gb.map divides in double, because %s is a float, as 2^8 is; "
                                "pass math.tointeger(%s) to divide integers, or write double(%s)",
                                name, name, name));
    lua_pop(L, 1);
  }
}

static void release_map(void *map) { gb_map_code_free(&((gb_map *)map)->code); }

static int l_map(lua_State *L) {
  lua_settop(L, 4);
  gb_map *map = gb_lua_scoped(L, sizeof *map, release_map);
  map->dtype = gb_lua_dtype(L, 1);
  map->layout = gb_lua_layout(L, 2, 0);
  GB_TRY(L, gb_map_code_read(gb_lua_text(L, 3, "the code"), &map->code, &err));
  if (!lua_isnil(L, 4)) read_inputs(L, 4, map);
  gb_lua_need_gpu(L);
  GB_TRY(L, gb_map_check(map, &err));
  settle_whole_floats(L, map);
  gb_lua_source *source = new_source(L);
  gb_map_source(map, &source->source.text);
  gb_kernel *kernel = gb_lua_build_once(L, source, "", gb_lua_build_kernel, NULL);
  gb_tensor_spec spec = {gb_script_of(L)->device, map->dtype, map->layout};
  const gb_tensor *out = gb_lua_make_tensor(L, &spec);
  GB_TRY(L, gb_map_run(gb_heap_of(L), kernel, map, out, &err));
  return 1;
}

const luaL_Reg gb_map_functions[] = {{"map", l_map}, {NULL}};
