/* gb.tensor, and a tensor's methods and fields. */
#include "bindings/lua/tensor.h"

#include "runtime/core/dtype.h"
#include "runtime/core/names.h"

#include <inttypes.h>

bool gb_lua_is_tensor(lua_State *L, int index) { return luaL_testudata(L, index, "gb.tensor"); }

gb_tensor *gb_lua_tensor(lua_State *L, int index, const char *what) {
  if (!gb_lua_is_tensor(L, index)) gb_lua_wrong_type(L, index, what, "a tensor");
  gb_tensor *tensor = lua_touserdata(L, index);
  if (!gb_tensor_is_live(tensor))
    gb_lua_fail(L,
                tensor->storage && tensor->storage->loan.give_back
                    ? "%s went back to Python when its case ended, or when the function under test "
                      "that got it was called again; to keep it, make it in gb.cache"
                    : "%s was freed when its case ended; to keep a tensor between cases, make it "
                      "in gb.cache",
                what);
  return tensor;
}

static gb_tensor *self(lua_State *L) { return gb_lua_tensor(L, 1, "the tensor"); }

void gb_lua_place_tensor(lua_State *L, const gb_tensor *tensor) {
  const char *where = gb_path_name(gb_lua_where(L));
  char *place = gb_ends_with(where, ": ") ? gb_strndup(where, strlen(where) - 2) : NULL;
  gb_storage_label(&gb_script_of(L)->sequence.naming, tensor->storage, place);
  free(place);
  lua_pop(L, 1);
}

gb_tensor *gb_lua_make_tensor(lua_State *L, const gb_tensor_spec *spec) {
  gb_tensor *tensor = gb_lua_push_tensor(L);
  gb_error first;
  if (!gb_tensor_make(gb_heap_of(L), spec, tensor, &first)) {
    if (first.cause != GB_CAUSE_NO_MEMORY) gb_lua_raise(L, &first);
    lua_gc(L, LUA_GCCOLLECT);
    GB_TRY(L, gb_tensor_make(gb_heap_of(L), spec, tensor, &err));
  }
  if (!spec->internal) gb_lua_place_tensor(L, tensor);
  /* The collector cannot see this memory, so it is told to work as if it could. */
  size_t kibibytes = tensor->storage->block.bytes >> 10;
  if (kibibytes >= 1 << 16) lua_gc(L, LUA_GCSTEP, 1 << 16);
  return tensor;
}

void gb_lua_use(lua_State *L, const gb_tensor *tensor, gb_access how) {
  GB_TRY(L, gb_log_access(gb_log_of(L), gb_heap_of(L), tensor, how, &err));
}

gb_layout gb_lua_layout(lua_State *L, int shape_index, int options) {
  int64_t shape[GB_MAX_RANK], strides[GB_MAX_RANK];
  int rank = gb_lua_integers(L, shape_index, "shape", shape, GB_MAX_RANK);
  bool strided = options && gb_lua_has(L, options, "strides");
  if (strided && gb_lua_integers(L, -1, "strides", strides, GB_MAX_RANK) != rank)
    gb_lua_fail(L, "strides must have %d values, as the shape has", rank);
  lua_pop(L, strided);
  gb_layout layout;
  GB_TRY(L, gb_layout_make(&layout, rank, shape, strided ? strides : NULL, &err));
  return layout;
}

static gb_device *device_option(lua_State *L, int options, gb_device *fallback) {
  if (!gb_lua_has(L, options, "on")) return fallback;
  if (gb_lua_choice(L, -1, "device", GB_NAMES("cpu", "cuda")) == 0) return gb_cpu_device();
  gb_lua_need_gpu(L);
  return gb_script_of(L)->device;
}

static int l_tensor(lua_State *L) {
  gb_lua_options(L, 3, "gb.tensor", GB_NAMES("fill", "strides", "offset", "on", "name"));
  gb_tensor_spec spec = {.dtype = gb_lua_dtype(L, 1), .name = gb_lua_opt_text(L, 3, "name", NULL)};
  spec.layout = gb_lua_layout(L, 2, 3);
  spec.offset = gb_lua_opt_integer(L, 3, "offset", 0);
  spec.has_offset = gb_lua_has(L, 3, "offset");
  spec.device = device_option(L, 3, gb_script_of(L)->device);
  lua_getfield(L, 3, "fill");
  int fill = lua_gettop(L);
  gb_lua_fill(L, gb_lua_make_tensor(L, &spec), fill);
  lua_settop(L, fill + 1);
  return 1;
}

gb_tensor *gb_lua_make_like(lua_State *L, const gb_view *from, gb_device *device, int options) {
  gb_tensor_spec spec = {device_option(L, options, device), from->dtype,
                         .name = gb_lua_opt_text(L, options, "name", NULL)};
  if (gb_lua_has(L, options, "dtype")) spec.dtype = gb_lua_dtype(L, -1);
  GB_TRY(L, gb_layout_converted(from, spec.dtype, &spec.layout, &err));
  return gb_lua_make_tensor(L, &spec);
}

static int l_clone(lua_State *L) {
  const gb_tensor *tensor = self(L);
  gb_lua_options(L, 2, "clone", GB_NAMES("on", "dtype", "name"));
  gb_lua_use(L, tensor, GB_READ);
  const gb_tensor *copy = gb_lua_make_like(L, &tensor->view, gb_tensor_device(tensor), 2);
  GB_TRY(L, gb_tensor_copy(gb_heap_of(L), copy, tensor, &err));
  return 1;
}

/* One index for each dimension, or a single flat one. */
static int64_t element_offset(lua_State *L, const gb_tensor *tensor, int first) {
  const gb_layout *layout = &tensor->view.layout;
  int given = lua_gettop(L) - first + 1;
  if (given != layout->rank && given != 1)
    gb_lua_fail(L, "%s takes %d indices, not %d", gb_tensor_describe(tensor).text, layout->rank,
                given);
  int64_t flat = 0;
  for (int d = 0; d < given; d++) {
    int64_t index = gb_lua_integer(L, first + d, "an index"),
            size = given == 1 ? gb_tensor_count(tensor) : layout->shape[d];
    if (index < 0 || index >= size)
      gb_lua_fail(L, "index %" PRId64 " is outside %s; indices start at 0", index,
                  gb_tensor_describe(tensor).text);
    flat = flat * size + index;
  }
  return gb_layout_offset(layout, flat);
}

static void push_element(lua_State *L, const gb_tensor *tensor, int64_t at) {
  uint64_t parts[2];
  gb_lua_use(L, tensor, GB_READ);
  GB_TRY(L, gb_tensor_get_parts(tensor, at, parts, &err));
  /* Handed to Lua, poison would pass for true. */
  if (tensor->view.dtype == GB_BOOL && parts[0] > 1 && !gb_heap_of(L)->dry)
    gb_lua_fail_as(L, GB_WRONG,
                   "an element of %s is %d; a bool is 0 or 1 and outputs start as neither, so it "
                   "may not have been written",
                   gb_tensor_describe(tensor).text, (int)parts[0]);
  gb_lua_push_parts(L, tensor->view.dtype, parts);
}

static int l_get(lua_State *L) {
  const gb_tensor *tensor = self(L);
  push_element(L, tensor, element_offset(L, tensor, 2));
  return 1;
}

static int l_set(lua_State *L) {
  const gb_tensor *tensor = self(L);
  uint64_t parts[2];
  gb_lua_parts(L, 2, tensor->view.dtype, "the value", parts);
  gb_lua_use(L, tensor, GB_WRITE);
  for (int i = 0; i < gb_parts_in(tensor->view.dtype); i++) gb_log_number(gb_log_of(L), parts[i]);
  GB_TRY(L, gb_tensor_set(tensor, element_offset(L, tensor, 3), parts, &err));
  return 0;
}

static int l_values(lua_State *L) {
  const gb_tensor *tensor = self(L);
  int64_t count = gb_tensor_count(tensor),
          most = GB_LUA_MEMORY_LIMIT / (gb_is_pair(tensor->view.dtype) ? 256 : 32);
  if (count > most)
    gb_lua_fail(L, "%s is too large for a Lua list: the limit is %" PRId64 " values",
                gb_tensor_describe(tensor).text, most);
  if (tensor->storage->foreign) {
    gb_tensor *copy = gb_lua_push_tensor(L);
    gb_lua_use(L, tensor, GB_READ);
    GB_TRY(L, gb_tensor_snapshot(gb_heap_of(L), tensor, gb_cpu_device(), tensor->view.dtype, copy,
                                 &err));
    tensor = copy;
  }
  lua_createtable(L, (int)count, 0);
  for (int64_t i = 0; i < count; i++) {
    push_element(L, tensor, gb_layout_offset(&tensor->view.layout, i));
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static int l_fill(lua_State *L) {
  lua_settop(L, 2);
  gb_lua_use(L, self(L), GB_WRITE);
  gb_lua_fill(L, self(L), 2);
  lua_settop(L, 1);
  return 1;
}

static int l_copy_from(lua_State *L) {
  const gb_tensor *to = self(L), *from = gb_lua_tensor(L, 2, "the source");
  if (!gb_can_copy(&to->view, &from->view))
    gb_lua_fail(L, "cannot copy %s into %s: their sizes differ%s", gb_tensor_describe(from).text,
                gb_tensor_describe(to).text,
                gb_is_pair(to->view.dtype) != gb_is_pair(from->view.dtype)
                    ? ", where a pair counts as two values"
                    : "");
  gb_lua_use(L, from, GB_READ);
  gb_lua_use(L, to, GB_WRITE);
  GB_TRY(L, gb_tensor_copy(gb_heap_of(L), to, from, &err));
  lua_settop(L, 1);
  return 1;
}

static int l_view(lua_State *L) {
  const gb_tensor *tensor = self(L);
  gb_lua_options(L, 3, "view", GB_NAMES("strides", "offset"));
  gb_layout layout = gb_lua_layout(L, 2, 3);
  int64_t offset = gb_lua_opt_integer(L, 3, "offset", 0);
  GB_TRY(L, gb_tensor_view(tensor, &layout, offset, gb_lua_push_tensor(L), &err));
  return 1;
}

static void push_integers(lua_State *L, const int64_t *values, int count) {
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    lua_pushinteger(L, values[i]);
    lua_rawseti(L, -2, i + 1);
  }
}

static int l_index(lua_State *L) {
  enum { DTYPE, SHAPE, STRIDES, COUNT, BYTES, ON };
  static const char *const fields[] = {"dtype", "shape", "strides", "count", "bytes", "on", NULL};
  static const luaL_Reg methods[] = {
      {"get", l_get},   {"set", l_set},        {"values", l_values},
      {"fill", l_fill}, {"clone", l_clone},    {"copy_from", l_copy_from},
      {"view", l_view}, {"save", gb_lua_save}, {NULL}};
  const gb_tensor *tensor = self(L);
  const gb_layout *layout = &tensor->view.layout;
  if (lua_type(L, 2) == LUA_TNUMBER)
    gb_lua_fail(L, "read a tensor's element with t:get(i), not t[i]");
  switch (gb_name_index(fields, gb_lua_text(L, 2, "a tensor's field"))) {
  case DTYPE: lua_pushstring(L, gb_dtype_names[tensor->view.dtype]); return 1;
  case SHAPE: push_integers(L, layout->shape, layout->rank); return 1;
  case STRIDES: push_integers(L, layout->strides, layout->rank); return 1;
  case COUNT: lua_pushinteger(L, gb_tensor_count(tensor)); return 1;
  case BYTES: lua_pushinteger(L, gb_tensor_bytes(tensor)); return 1;
  case ON: lua_pushstring(L, gb_device_kind(gb_tensor_device(tensor))); return 1;
  default: return gb_lua_method(L, "field of a tensor", methods, fields);
  }
}

static int l_tostring(lua_State *L) {
  const gb_tensor *tensor = lua_touserdata(L, 1);
  lua_pushstring(L, tensor->storage ? gb_tensor_describe(tensor).text : "a freed tensor");
  return 1;
}

static int l_release(lua_State *L) {
  gb_tensor_release(lua_touserdata(L, 1));
  return 0;
}

gb_tensor *gb_lua_push_tensor(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__index", l_index},
                                         {"__tostring", l_tostring},
                                         {"__gc", l_release},
                                         {"__close", l_release},
                                         {NULL}};
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  return gb_lua_new(L, "gb.tensor", sizeof(gb_tensor), metamethods);
}

const luaL_Reg gb_tensor_functions[] = {{"tensor", l_tensor}, {NULL}};
