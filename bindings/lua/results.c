/* The `returns` option: what a script's function has to return, and what it did. */
#include "bindings/lua/prove.h"

#include "runtime/core/dtype.h"
#include "runtime/verify/returns.h"

static void expect_one(lua_State *L, gb_workload *workload, gb_tolerance tolerance) {
  int given = lua_gettop(L);
  bool keyed = gb_lua_is_keyed(L, given);
  if (keyed) {
    gb_lua_options(L, given, "returns",
                   GB_NAMES("ref", "rtol", "atol", "scale", "as_good_as", "unordered", "dtype"));
    tolerance = gb_lua_tolerance(L, given, tolerance);
    gb_lua_require(L, given, "ref", "returns");
  }
  gb_dtype plain = lua_isboolean(L, -1) ? GB_BOOL : lua_isinteger(L, -1) ? GB_I64 : GB_F64;
  const gb_tensor *ref = lua_type(L, -1) == LUA_TNUMBER || lua_isboolean(L, -1)
                             ? gb_lua_evaluate(L, -1, plain, &(gb_layout){0}, "the reference")
                             : gb_lua_tensor(L, -1, "each reference of returns");
  gb_dtype dtype = keyed && gb_lua_has(L, given, "dtype") ? gb_lua_dtype(L, -1) : ref->view.dtype;
  if (keyed) gb_lua_tolerance_tensors(L, given, ref, &tolerance);
  GB_TRY(L, gb_workload_expect_result(workload, dtype, ref, tolerance, &err));
  lua_settop(L, given);
}

static bool fetch(void *context, gb_results_of_call *results, gb_error *err) {
  const gb_lua_workload *w = context;
  *results = (gb_results_of_call){w->results.called, w->results.count, w->places};
  return !w->buried || gb_fail(err, "returns takes tensors or one flat list of them, but the "
                                    "function returned a table that has keys or is nested");
}

static void forget(void *context) { gb_lua_drop_results(context); }

void gb_lua_expect_results(lua_State *L, gb_lua_workload *w, gb_tolerance tolerance) {
  int given = lua_gettop(L);
  if (w->judge) gb_lua_fail(L, "returns cannot go with a check that is a function");
  w->workload.fetch = fetch;
  w->workload.forget = forget;
  if (!lua_istable(L, given) || gb_lua_is_keyed(L, given)) {
    expect_one(L, &w->workload, tolerance);
    return;
  }
  int64_t count = gb_lua_list(L, given, "returns");
  if (!count) gb_lua_fail(L, "returns names no reference, so it could not fail");
  if (count > GB_MAX_RESULTS)
    gb_lua_fail(L, "at most %d returned tensors can be proved", GB_MAX_RESULTS);
  for (int64_t i = 1; i <= count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, given, i);
    expect_one(L, &w->workload, tolerance);
  }
}

static gb_dtype dtype_wanted(const gb_workload *workload, size_t number) {
  GB_EACH (expectation, workload->expectations)
    if (expectation->returned && !number--) return expectation->out.view.dtype;
  return GB_F64;
}

/* A Lua number has no dtype of its own, so it takes the one that is wanted if that can hold it. */
static gb_view view_of_scalar(lua_State *L, int index, gb_dtype wanted, uint64_t *cell) {
  bool whole = lua_isinteger(L, index) && !gb_is_float(wanted) && wanted != GB_BOOL &&
               gb_dtype_holds(wanted, lua_tointeger(L, index));
  gb_dtype dtype = lua_isboolean(L, index)                                 ? GB_BOOL
                   : whole || (gb_is_float(wanted) && !gb_is_pair(wanted)) ? wanted
                                                                           : GB_F64;
  *cell = lua_isboolean(L, index) ? (uint64_t)lua_toboolean(L, index)
          : whole                 ? (uint64_t)lua_tointeger(L, index)
                                  : gb_encode(dtype, lua_tonumber(L, index));
  return (gb_view){(char *)cell, dtype};
}

static void keep_result(lua_State *L, gb_lua_workload *w, int index) {
  const gb_tensor *tensor = luaL_testudata(L, index, "gb.tensor");
  bool live = tensor && gb_tensor_is_live(tensor);
  if (!live && lua_type(L, index) != LUA_TNUMBER && !lua_isboolean(L, index)) return;
  size_t number = w->results.count++;
  if (number >= GB_MAX_RESULTS) return;
  if (live) gb_list_push(&w->returned, gb_tensor_share(tensor));
  w->places[number] = live
                          ? (gb_result){gb_tensor_device(tensor), tensor->view}
                          : (gb_result){gb_cpu_device(),
                                        view_of_scalar(L, index, dtype_wanted(&w->workload, number),
                                                       &w->scalars[number])};
}

static bool is_keyed_or_nested(lua_State *L, int index) {
  bool found = false;
  if (!lua_istable(L, index)) return false;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
    found |= !lua_isinteger(L, -2) || lua_istable(L, -1);
  return found;
}

void gb_lua_keep_results(lua_State *L, gb_lua_workload *w, int first) {
  w->results.called = true;
  for (int index = first, last = lua_gettop(L); index <= last; index++) {
    keep_result(L, w, index);
    for (lua_Integer i = 1; lua_istable(L, index) && i <= (lua_Integer)lua_rawlen(L, index);
         i++, lua_pop(L, 1)) {
      lua_rawgeti(L, index, i);
      keep_result(L, w, -1);
    }
  }
  if (w->results.count >= gb_workload_result_count(&w->workload)) return;
  for (int index = first; index <= lua_gettop(L); index++)
    w->buried |= is_keyed_or_nested(L, index);
}

/* The collector would be too late: the next call has to find this one's memory free. */
void gb_lua_drop_results(gb_lua_workload *w) {
  w->results.called = w->buried = false;
  w->results.count = 0;
  while (w->returned.count) gb_tensor_release(&w->returned.items[--w->returned.count]);
  gb_heap_return_loans(w->workload.heap, w->made_from, w->made_to);
}
