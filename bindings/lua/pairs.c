/* `pairs` in the order of the keys. Lua's own order differs from state to state, and two instances
 * of a case must make their tensors in the same order. */
#include "bindings/lua/tensor.h"

static const char source[] =
    "local raw_pairs, serial_of, next, type, sort = pairs, ..., next, type, table.sort\n"
    "local function before(a, b)\n"
    "  if type(a) ~= type(b) then return type(a) < type(b) end\n"
    "  if type(a) == 'number' or type(a) == 'string' then return a < b end\n"
    "  return serial_of(a) < serial_of(b)\n"
    "end\n"
    "function pairs(t)\n"
    "  local step, state, first = raw_pairs(t)\n"
    "  if step ~= next or type(state) ~= 'table' then return step, state, first end\n"
    "  local keys, i = {}, 0\n"
    "  for key in next, state, first do keys[#keys + 1] = key end\n"
    "  sort(keys, before)\n"
    "  return function()\n"
    "    repeat i = i + 1 until keys[i] == nil or rawget(state, keys[i]) ~= nil\n"
    "    return keys[i], rawget(state, keys[i])\n"
    "  end, state, nil\n"
    "end";

static int serial_of(lua_State *L) {
  const gb_tensor *tensor = luaL_testudata(L, 1, "gb.tensor");
  lua_pushinteger(L, tensor && tensor->storage ? (lua_Integer)tensor->storage->serial : -1);
  return 1;
}

void gb_lua_order_pairs(lua_State *L) {
  if (luaL_loadbuffer(L, source, sizeof source - 1, "=[C]") != LUA_OK) lua_error(L);
  lua_pushcfunction(L, serial_of);
  lua_call(L, 1, 0);
}
