/* gb.cache: results that outlive their case. A case gets the same data and the same random numbers
 * whether it made an entry or found it. */
#include "bindings/lua/tensor.h"

#include "runtime/core/hash.h"

/* A result may hold a tensor that the case made before it called gb.cache. */
static void keep_tensors(lua_State *L, int depth) {
  gb_tensor *tensor = luaL_testudata(L, -1, "gb.tensor");
  if (tensor && tensor->storage) tensor->storage->lifetime = GB_FOR_SCRIPT;
  if (!depth || !lua_istable(L, -1)) return;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) keep_tensors(L, depth - 1);
}

/* Pushes the results of the function, as a list with its length in `n`. */
static void make_entry(lua_State *L, const char *key) {
  gb_heap *heap = gb_heap_of(L), before = *heap;
  int base = lua_gettop(L);
  gb_lua_seed(L, gb_hash_text(~gb_script_of(L)->context->seed, key));
  lua_pushvalue(L, 2);
  bool kept = !gb_instance_is_second(gb_script_of(L)->instance);
  if (kept) heap->lifetime = GB_FOR_SCRIPT;
  gb_naming naming = gb_script_of(L)->sequence.naming;
  gb_script_of(L)->sequence.naming = (gb_naming){gb_hash_text(0, key) | 2};
  gb_error err;
  bool ok = gb_lua_call(L, 0, LUA_MULTRET, &err);
  heap->lifetime = before.lifetime;
  heap->made = before.made;
  gb_script_of(L)->sequence.naming = naming;
  if (!ok) gb_lua_raise(L, &err);
  int count = lua_gettop(L) - base;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  lua_createtable(L, count, 1);
  lua_insert(L, base + 1);
  for (int i = count; i > 0; i--) lua_rawseti(L, base + 1, i);
  lua_pushinteger(L, count);
  lua_setfield(L, -2, "n");
  if (kept) keep_tensors(L, 3);
}

static int l_cache(lua_State *L) {
  gb_value value = gb_lua_scalar(L, 1, "the key");
  gb_lua_expect_type(L, 2, LUA_TFUNCTION, "what gb.cache keeps");
  gb_text *key = gb_lua_scoped_text(L);
  if (value.type == GB_FLOAT)
    gb_text_printf(key, "%a", value.number);
  else
    gb_value_add_to_id(key, &value);
  gb_text_printf(key, "/%d/%s", value.type, gb_device_kind(gb_script_of(L)->device));
  uint64_t afterwards = gb_lua_next_stream(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, "gb.cache");
  if (!gb_lua_has(L, -1, key->data)) {
    /* The device's kind is no part of the seed. */
    make_entry(L, lua_pushlstring(L, key->data, (size_t)(strrchr(key->data, '/') - key->data)));
    lua_pushvalue(L, -1);
    lua_setfield(L, -4, key->data);
  }
  gb_lua_seed(L, afterwards);
  int entry = lua_gettop(L), count = (int)gb_lua_opt_integer(L, entry, "n", 0);
  luaL_checkstack(L, count, NULL);
  for (int i = 1; i <= count; i++) lua_rawgeti(L, entry, i);
  return count;
}

const luaL_Reg gb_cache_functions[] = {{"cache", l_cache}, {NULL}};
