/* The forms of `fill`, and references that are written in Lua. */
#include "bindings/lua/tensor.h"

#include "runtime/core/hash.h"

#include <inttypes.h>

static void push_value(lua_State *L, int source, const gb_layout *layout, int64_t flat) {
  int64_t indices[GB_MAX_RANK];
  if (lua_istable(L, source)) {
    lua_rawgeti(L, source, flat + 1);
    return;
  }
  lua_pushvalue(L, source);
  if (!lua_isfunction(L, source)) return;
  gb_layout_indices(layout, flat, indices);
  for (int d = 0; d < layout->rank; d++) lua_pushinteger(L, indices[d]);
  lua_call(L, layout->rank, 1);
}

gb_tensor *gb_lua_evaluate(lua_State *L, int index, gb_dtype dtype, const gb_layout *layout,
                           const char *what) {
  index = lua_absindex(L, index);
  int64_t count = gb_layout_count(layout);
  if (lua_istable(L, index) && gb_lua_list(L, index, what) != count)
    gb_lua_fail(L, "%s lists %" PRId64 " values, but shape %s has %" PRId64, what,
                (int64_t)lua_rawlen(L, index), gb_layout_shape_text(layout).text, count);
  if (!lua_istable(L, index) && !lua_isfunction(L, index) && !gb_lua_is_element(L, index, dtype))
    gb_lua_wrong_type(L, index, what, "a number, a flat list or a function of the indices");
  gb_tensor *host = gb_lua_make_tensor(
      L, &(gb_tensor_spec){gb_cpu_device(), dtype, gb_layout_compacted(layout), .internal = true});
  char each[64];
  snprintf(each, sizeof each, "a value of %s", what);
  for (int64_t i = 0; i < count; i++, lua_pop(L, 1)) {
    push_value(L, index, layout, i);
    uint64_t parts[2];
    gb_lua_parts(L, -1, dtype, each, parts);
    for (int part = 0; part < gb_parts_in(dtype); part++)
      gb_store_bits(gb_part_dtype(dtype), host->view.data, i * gb_parts_in(dtype) + part,
                    parts[part]);
  }
  return host;
}

gb_tensor *gb_lua_evaluate_for(lua_State *L, int index, gb_dtype dtype, const gb_tensor *tensor,
                               const char *what) {
  gb_layout layout = tensor->view.layout;
  gb_tensor *values = gb_lua_evaluate(L, index, dtype, &layout, what);
  if (!gb_tensor_is_live(tensor)) gb_lua_fail(L, "%s closed the tensor that it is for", what);
  return values;
}

/* Leaves the two numbers on the stack. */
static bool read_pair(lua_State *L, int table, const char *key, gb_sweep *sweep) {
  if (!gb_lua_has(L, table, key)) return false;
  if (gb_lua_list(L, -1, key) != 2) gb_lua_fail(L, "%s takes two numbers", key);
  lua_rawgeti(L, -1, 1);
  lua_rawgeti(L, -2, 2);
  sweep->x = gb_lua_number(L, -2, key);
  sweep->y = gb_lua_number(L, -1, key);
  if (!isfinite(sweep->y - sweep->x)) gb_lua_fail(L, "%s takes finite numbers", key);
  return true;
}

static gb_sweep distribution(lua_State *L, int table, gb_dtype dtype) {
  gb_lua_options(L, table, "fill", GB_NAMES("uniform", "normal"));
  gb_sweep sweep = {GB_SWEEP_NORMAL};
  bool normal = read_pair(L, table, "normal", &sweep);
  if (normal == read_pair(L, table, "uniform", &sweep))
    gb_lua_fail(L, "fill takes uniform or normal, not both");
  if (normal && dtype == GB_BOOL) gb_lua_fail(L, "a bool tensor has no normal distribution");
  if (normal && sweep.y < 0) gb_lua_fail(L, "normal takes { mean, sd }, and sd is not negative");
  if (normal) return sweep;
  if (sweep.y < sweep.x) gb_lua_fail(L, "uniform takes { lo, hi }, and lo is not above hi");
  sweep.op = gb_is_float(dtype) ? GB_SWEEP_UNIFORM : GB_SWEEP_INTEGER;
  if (gb_is_float(dtype)) return sweep;
  sweep.bits = gb_lua_bits(L, -2, dtype, "uniform's lo");
  sweep.range =
      ((gb_lua_bits(L, -1, dtype, "uniform's hi") - sweep.bits) & gb_dtype_mask(dtype)) + 1;
  return sweep;
}

void gb_lua_fill(lua_State *L, const gb_tensor *tensor, int index) {
  gb_dtype dtype = tensor->view.dtype;
  uint64_t seed = gb_lua_next_stream(L) ^ gb_data_of(L).seed;
  if (lua_isnil(L, index)) {
    GB_TRY(L, gb_fill_default(tensor, gb_data_of(L).kind, seed, &err));
  } else if (gb_lua_is_element(L, index, dtype)) {
    uint64_t bits = gb_lua_bits(L, index, dtype, "fill");
    gb_log_number(gb_log_of(L), bits);
    GB_TRY(L, gb_tensor_sweep(tensor, (gb_sweep){GB_SWEEP_SET, .bits = bits}, NULL, &err));
    if (gb_is_complex(dtype) && bits) {
      gb_tensor imaginary = {tensor->storage, gb_view_complex_part(&tensor->view, 1)};
      GB_TRY(L, gb_tensor_sweep(&imaginary, (gb_sweep){GB_SWEEP_SET}, NULL, &err));
    }
  } else if (gb_lua_is_keyed(L, index)) {
    gb_sweep sweep = distribution(L, index, dtype);
    sweep.seed = seed;
    GB_TRY(L, gb_log_fill(tensor, sweep, &err));
  } else {
    gb_tensor *host = gb_lua_evaluate_for(L, index, dtype, tensor, "fill");
    if (gb_log_of(L)->recording)
      gb_log_number(gb_log_of(L), gb_hash(0, host->view.data, (size_t)gb_tensor_bytes(host)));
    GB_TRY(L, gb_tensor_copy(gb_heap_of(L), tensor, host, &err));
    gb_tensor_release(host);
  }
}
