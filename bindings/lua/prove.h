/* A script's function as a workload that the runtime can call and prove. */
#pragma once

#include "bindings/lua/tensor.h"

/* What a function lent to Python the last time that it ran. */
typedef struct {
  bool has_run;
  gb_tensors tensors;
} gb_lent;

enum { GB_MAX_RESULTS = 32 };

typedef struct {
  gb_workload workload;
  gb_script *script;
  int call, setup, judge; /* references in the registry */
  gb_tensors judged;
  gb_lent lent_by_call, lent_by_setup, lent_by_judge;
  /* Of the last call. */
  uint64_t made_from, made_to; /* the serials of its tensors */
  gb_results_of_call results;
  gb_result places[GB_MAX_RESULTS];
  bool buried; /* too few were found, and there are tables that may hold the rest */
  gb_tensors returned;
  uint64_t scalars[GB_MAX_RESULTS];
} gb_lua_workload;

/* Pushes a scoped workload for the function at `function`, with the check, returns, rtol, atol,
 * restore and setup of the table at `options`. References are evaluated now. */
gb_lua_workload *gb_lua_new_workload(lua_State *L, int function, int options);

/* Marks the script as inside a proof or measurement, where it draws other random numbers than
 * outside. Leaving raises `err` unless `ok`. */
void gb_lua_enter_workload(lua_State *L, const char *function);
void gb_lua_leave_workload(lua_State *L, bool ok, const gb_error *err);

/* From the table at `table`. The second adds `scale` and `as_good_as`, which stay on the stack. */
gb_tolerance gb_lua_tolerance(lua_State *L, int table, gb_tolerance outer);
void gb_lua_tolerance_tensors(lua_State *L, int table, const gb_tensor *out,
                              gb_tolerance *tolerance);

/* results.c */

/* From the value on top. */
void gb_lua_expect_results(lua_State *L, gb_lua_workload *w, gb_tolerance tolerance);
/* After a call, whose results are from `first` to the top; and before the next. */
void gb_lua_keep_results(lua_State *L, gb_lua_workload *w, int first);
void gb_lua_drop_results(gb_lua_workload *w);
