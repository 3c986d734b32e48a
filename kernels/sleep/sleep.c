/* gb.ops.sleep: spins for a known time. */
#include "kernels/op.h"

#include "runtime/core/clock.h"

extern const gb_builtin gb_sleep_kernels;

static bool plan(const gb_op_call *call, size_t *workspace_bytes, gb_error *err) {
  double seconds = call->args[0].number;
  return (seconds >= 0 && seconds <= 3600) ||
         gb_fail(err, "seconds is from 0 to 3600, not %g", seconds);
}

static bool run(const gb_op_call *call, char *workspace, gb_error *err) {
  double seconds = call->args[0].number;
  long long nanoseconds = llrint(seconds * 1e9);
  if (call->device->gpu)
    return gb_builtin_launch(call->device, &gb_sleep_kernels, "gb_sleep", (gb_launch){0},
                             (void *[]){&nanoseconds}, err);
  for (double start = gb_now(); gb_now() - start < seconds;) continue;
  return true;
}

const gb_op gb_op_sleep = {"sleep", {{"seconds", GB_ARG_NUMBER, true}}, .plan = plan, .run = run};
