/* The sides of a request. */
#include "runtime/library/library.h"

bool gb_request_add(gb_request *request, gb_caller_function caller, gb_error *err) {
  const gbrun_function *function = caller.function;
  gb_request_state *shared = request->shared;
  gb_side *sides = request->sides;
  size_t place = request->measurement.count++;
  gb_workload *workload = &request->callers[place].workload;
  caller.workload =
      (gb_workload){&shared->heap, &shared->log, shared->diagnosis, request->measurement.device};
  caller.stopped = &shared->stopped;
  request->callers[place] = caller;
  sides[place] = (gb_side){function->name ? function->name : "function",
                           workload,
                           function->flops,
                           function->bytes,
                           function->items,
                           function->sync};
  for (size_t i = 0; i < place; i++)
    if (strcmp(sides[i].name, sides[place].name) == 0)
      return gb_fail(err, "two sides are named '%.100s'", sides[i].name);
  double least = fmin(function->flops, fmin(function->bytes, function->items));
  if (least < 0 || !isfinite(function->flops + function->bytes + function->items))
    return gb_fail(err, "flops, bytes and items must be finite and not negative");
  return gb_caller_function_make(&request->callers[place], err) &&
         (!place || gb_workload_share_references(workload, sides->workload, err));
}

void gb_request_free_sides(gb_request *request) {
  for (size_t i = 0; i < request->measurement.count; i++)
    gb_caller_function_free(&request->callers[i]);
}
