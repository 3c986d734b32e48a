/* Lua values to Python and back. What JSON lacks is an object with one key: `tensor`, `handle`,
 * `pairs`, `kwargs`, `bytes` or `float`. */
#include "bindings/lua/arguments.h"
#include "bindings/lua/interpreter.h"

#include "runtime/core/dtype.h"
#include "runtime/core/names.h"
#include "runtime/verify/hiding.h"

#include <inttypes.h>

enum { MOST_DEPTH = 32 };

/* Python reads any bytes there, so only JSON's own characters are escaped. */
static void add_string(lua_State *L, int index, gb_text *request) {
  size_t length;
  const char *text = lua_tolstring(L, index, &length);
  gb_text_add(request, "\"");
  for (const char *c = text; c < text + length; c++) {
    if ((unsigned char)*c < ' ' || *c == '"' || *c == '\\')
      gb_text_printf(request, "\\u%04x", *c);
    else
      gb_text_put(request, c, 1);
  }
  gb_text_add(request, "\"");
}

static void add_number(lua_State *L, int index, gb_text *request) {
  double value = lua_tonumber(L, index);
  gb_log_number(gb_log_of(L), gb_bits_of_f64(value));
  if (lua_isinteger(L, index))
    gb_text_printf(request, "%lld", (long long)lua_tointeger(L, index));
  else if (isfinite(value))
    gb_text_printf(request, "%.16e", value);
  else
    gb_text_add(request, isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
}

static const char lent_by_case[] = "gb.lent by the case",
                  lent_by_script[] = "gb.lent by the script";

/* Python may hold the memory after Lua has dropped the tensor. What is lent in making a cache entry
 * goes when the cache does. */
static void keep_alive(lua_State *L, int index, const gb_tensor *tensor) {
  gb_tensors *lending = gb_script_of(L)->lending;
  bool outlives_case = gb_heap_of(L)->lifetime == GB_FOR_SCRIPT;
  if (lending && !outlives_case) {
    gb_list_push(lending, gb_tensor_share(tensor));
    return;
  }
  if (outlives_case) tensor->storage->lifetime = GB_FOR_SCRIPT;
  luaL_getsubtable(L, LUA_REGISTRYINDEX,
                   !outlives_case            ? lent_by_case
                   : gb_script_of(L)->record ? "gb.cache"
                                             : lent_by_script);
  lua_pushvalue(L, index);
  lua_pushboolean(L, true);
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

void gb_lua_forget_lent(lua_State *L) {
  lua_pushnil(L);
  lua_setfield(L, LUA_REGISTRYINDEX, lent_by_case);
}

static void add_tensor(lua_State *L, int index, gb_text *request) {
  const gb_tensor *tensor = gb_lua_tensor(L, index, "a tensor for Python");
  gb_device *device = gb_tensor_device(tensor);
  const gb_layout *layout = &tensor->view.layout;
  if (device->dry)
    gb_lua_fail_as(L, GB_SKIP, "it needs Python and a GPU, so `gbrun check` cannot try it");
  gb_lua_use(L, tensor, GB_READ_AND_WRITE);
  keep_alive(L, index, tensor);
  gb_log_entry_of(tensor->storage)->retained |= !gb_script_of(L)->calling;
  gb_text_printf(request, "{\"tensor\":[%" PRIuPTR ",\"%s\",%d",
                 (uintptr_t)gb_device_locate(device, tensor->view.data),
                 gb_dtype_names[tensor->view.dtype], device->gpu ? device->info.ordinal : -1);
  for (int d = 0; d < layout->rank; d++)
    gb_text_printf(request, ",%" PRId64 ",%" PRId64, layout->shape[d], layout->strides[d]);
  gb_text_add(request, "]}");
}

static void add_value(lua_State *L, int index, gb_text *request, int depth);

static void add_list(lua_State *L, int table, gb_text *request, int depth) {
  gb_text_add(request, "[");
  for (lua_Integer i = 1; lua_rawgeti(L, table, i) != LUA_TNIL; i++, lua_pop(L, 1)) {
    if (i > 1) gb_text_add(request, ",");
    add_value(L, lua_gettop(L), request, depth + 1);
  }
  lua_pop(L, 1);
  gb_text_add(request, "]");
}

static bool is_list(lua_State *L, int table) {
  lua_Integer keys = 0, present = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) keys++;
  for (; lua_rawgeti(L, table, present + 1) != LUA_TNIL; lua_pop(L, 1)) present++;
  lua_pop(L, 1);
  return keys == present;
}

static void add_table(lua_State *L, int table, gb_text *request, int depth) {
  if (depth > MOST_DEPTH)
    gb_lua_fail(L, "a table for Python holds itself, or is nested deeper than %d", MOST_DEPTH);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  bool kwargs = gb_lua_is_kwargs(L, table);
  if (!kwargs && is_list(L, table)) {
    add_list(L, table, request, depth);
    return;
  }
  const char *separator = "";
  gb_text_printf(request, "{\"%s\":[", kwargs ? "kwargs" : "pairs");
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1), separator = ",") {
    gb_text_add(request, separator);
    add_value(L, lua_gettop(L) - 1, request, depth + 1);
    gb_text_add(request, ",");
    add_value(L, lua_gettop(L), request, depth + 1);
  }
  gb_text_add(request, "]}");
}

static void add_value(lua_State *L, int index, gb_text *request, int depth) {
  const gb_handle *handle = gb_lua_to_handle(L, index);
  if (handle)
    gb_text_printf(request, "{\"handle\":%" PRId64 "}", handle->id);
  else if (gb_lua_is_tensor(L, index))
    add_tensor(L, index, request);
  else if (lua_isnil(L, index) || lua_isboolean(L, index))
    gb_text_add(request, lua_isnil(L, index) ? "null" : lua_toboolean(L, index) ? "true" : "false");
  else if (lua_type(L, index) == LUA_TNUMBER)
    add_number(L, index, request);
  else if (lua_type(L, index) == LUA_TSTRING)
    add_string(L, index, request);
  else if (lua_istable(L, index))
    add_table(L, index, request, depth);
  else
    gb_lua_fail(L, "Python cannot be given a Lua %s", luaL_typename(L, index));
}

void gb_lua_add_python_value(lua_State *L, int index, gb_text *request) {
  add_value(L, index, request, 0);
}

static void give_back(void *python, int64_t id) {
  gb_text_printf(&((gb_interpreter *)python)->released, "%" PRId64 ",", id);
}

static int64_t integer_at(const json_t *list, size_t index) {
  return json_integer_value(json_array_get(list, index));
}

/* From [address, dtype, gpu, id, then each size and its stride]. */
static bool read_view(const json_t *list, gb_view *view, gb_error *err) {
  int64_t shape[GB_MAX_RANK] = {0}, strides[GB_MAX_RANK] = {0};
  int dtype, rank = (int)json_array_size(list) / 2 - 2;
  for (size_t d = 0; d < (size_t)rank && d < GB_MAX_RANK; d++) {
    shape[d] = integer_at(list, 4 + 2 * d);
    strides[d] = integer_at(list, 5 + 2 * d);
  }
  if (!gb_name_choose("dtype", gb_dtype_names, json_string_value(json_array_get(list, 1)), &dtype,
                      err))
    return false;
  *view =
      (gb_view){(char *)(uintptr_t)integer_at(list, 0), dtype}; // NOLINT(performance-no-int-to-ptr)
  return gb_view_of_foreign(view, rank, shape, strides, err) ||
         gb_fail_within(err, "a tensor from Python: ");
}

/* Memory that gbrun has already needs no keeping alive by Python. */
static void push_tensor(lua_State *L, const json_t *list, bool preexists) {
  gb_script *script = gb_script_of(L);
  gb_heap *heap = gb_heap_of(L);
  gb_loan loan = {give_back, script->context->interpreter, integer_at(list, 3)};
  int64_t gpu = integer_at(list, 2);
  gb_device *device = gpu < 0 ? gb_cpu_device() : script->device;
  gb_tensor *tensor = gb_lua_push_tensor(L);
  uint64_t serial = heap->serial;
  gb_view view;
  gb_error failure;
  bool ok =
      (gpu < 0 || (device->timing && device->info.ordinal == gpu) ||
       gb_fail(&failure, "Python returned a tensor on cuda:%d, which is not this case's device",
               (int)gpu)) &&
      read_view(list, &view, &failure);
  if (ok) {
    view.data = gb_device_home_of(device, view.data);
    *tensor = gb_tensor_wrap(heap, device, view, NULL);
  }
  if (ok && tensor->storage->serial >= serial) {
    gb_storage_number(heap, tensor->storage);
    tensor->storage->loan = loan;
    gb_log_entry_of(tensor->storage)->preexists = preexists;
    gb_lua_place_tensor(L, tensor);
    return;
  }
  give_back(loan.lender, loan.id);
  if (!ok) gb_lua_raise(L, &failure);
  GB_TRY(L, gb_reveal(heap, tensor->storage, &err));
}

static void push_bytes(lua_State *L, const char *hex) {
  luaL_Buffer bytes;
  luaL_buffinit(L, &bytes);
  for (; hex[0] && hex[1]; hex += 2)
    luaL_addchar(&bytes, (char)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16));
  luaL_pushresult(&bytes);
}

static void push_pairs(lua_State *L, const json_t *list, int64_t owner) {
  lua_newtable(L);
  for (size_t i = 0; i < json_array_size(list); i += 2) {
    gb_lua_push_python_value(L, json_array_get(list, i), owner);
    gb_lua_push_python_value(L, json_array_get(list, i + 1), owner);
    lua_rawset(L, -3);
  }
}

void gb_lua_push_python_value(lua_State *L, const json_t *value, int64_t owner) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  if (json_is_array(value)) {
    lua_createtable(L, (int)json_array_size(value), 0);
    for (size_t i = 0; i < json_array_size(value); i++) {
      gb_lua_push_python_value(L, json_array_get(value, i), owner);
      lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
  } else if (json_is_null(value)) {
    lua_pushnil(L);
  } else if (json_is_string(value)) {
    lua_pushlstring(L, json_string_value(value), json_string_length(value));
  } else if (!json_is_object(value)) {
    gb_lua_push_json(L, value);
  } else if (json_object_get(value, "tensor")) {
    push_tensor(L, json_object_get(value, "tensor"), gb_json_get_flag(value, "preexists"));
  } else if (json_object_get(value, "handle")) {
    *gb_lua_push_handle(L) = (gb_handle){gb_json_get_integer(value, "handle"),
                                         owner ? owner : gb_json_get_integer(value, "owner")};
  } else if (json_object_get(value, "pairs")) {
    push_pairs(L, json_object_get(value, "pairs"), owner);
  } else if (json_object_get(value, "bytes")) {
    push_bytes(L, gb_json_get_text(value, "bytes"));
  } else {
    lua_pushnumber(L, strtod(gb_json_get_text(value, "float"), NULL));
  }
}
