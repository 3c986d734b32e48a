/* A script's function as a workload that the runtime can call and prove. */
#pragma once

#include "bindings/tensor.h"

#include "runtime/verify/workload.h"

typedef struct {
  gb_workload workload;
  gb_script *script;
  int call, setup, judge; /* references in the registry */
  gb_tensors judged;
} gb_lua_workload;

/* Pushes a scoped workload for the function at `function`, with the check, rtol, atol, restore and
 * setup of the table at `options`. References are evaluated now. */
gb_lua_workload *gb_lua_new_workload(lua_State *L, int function, int options);

/* Marks the script as inside a proof or measurement. Leaving raises `err` unless `ok`. */
void gb_lua_enter_workload(lua_State *L, const char *function);
void gb_lua_leave_workload(lua_State *L, bool ok, const gb_error *err);
