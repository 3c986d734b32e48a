/* gb.ops.noop: launches an empty kernel. */
#include "kernels/op.h"

extern const gb_builtin gb_noop_kernels;

static bool run(const gb_op_call *call, char *workspace, gb_error *err) {
  return !call->device->gpu ||
         gb_builtin_launch(call->device, &gb_noop_kernels, "gb_noop", (gb_launch){0}, NULL, err);
}

const gb_op gb_op_noop = {.name = "noop", .run = run};
