#include "kernels/op.h"

#include <inttypes.h>

#define OPERATIONS(X) X(checksum) X(copy) X(matmul) X(noop) X(scale) X(sleep)

#define DECLARE(name) extern const gb_op gb_op_##name;
#define ADDRESS(name) &gb_op_##name,
OPERATIONS(DECLARE)
const gb_op *const gb_ops[] = {OPERATIONS(ADDRESS) NULL};

gb_arg *gb_op_arg(const gb_op *op, gb_op_call *call, gb_arg_type type) {
  for (int i = 0; op->params[i].name; i++)
    if (op->params[i].type == type) return &call->args[i];
  return NULL;
}

static bool find_device(const gb_op *op, gb_op_call *call, gb_error *err) {
  const char *first = NULL;
  for (int i = 0; op->params[i].name; i++) {
    const gb_tensor *tensor = &call->args[i].tensor;
    if (!tensor->storage) continue;
    if (first && gb_tensor_device(tensor) != call->device)
      return gb_fail(err, "%s is on %s, but %s is on %s", first, gb_device_kind(call->device),
                     op->params[i].name, gb_device_kind(gb_tensor_device(tensor)));
    first = op->params[i].name;
    call->device = gb_tensor_device(tensor);
  }
  return true;
}

bool gb_op_prepare(const gb_op *op, gb_op_call *call, size_t *workspace_bytes, gb_error *err) {
  gb_arg *result = gb_op_arg(op, call, GB_ARG_RESULT);
  *workspace_bytes = 0;
  if (!find_device(op, call, err) ||
      (result && !result->given && !op->deduce(call, &result->tensor.view, err)))
    return false;
  if (result && gb_layout_may_overlap(&result->tensor.view.layout))
    return gb_fail(err, "the strides of the result make its elements overlap");
  return !op->plan || op->plan(call, workspace_bytes, err);
}

size_t gb_workspace_room(const gb_tensor *workspace) {
  const gb_view *view = &workspace->view;
  return gb_layout_is_compact(&view->layout) && (uintptr_t)view->data % 4 == 0
             ? (size_t)gb_tensor_bytes(workspace)
             : 0;
}

static bool find_workspace(const gb_op *op, gb_op_call *call, size_t bytes, char **address,
                           gb_error *err) {
  gb_device *device = call->device;
  const gb_arg *given = gb_op_arg(op, call, GB_ARG_WORKSPACE);
  if (!given || !given->given) return gb_device_scratch(device, bytes, address, err);
  const gb_tensor *tensor = &given->tensor;
  *address = tensor->view.data;
  if ((size_t)gb_tensor_bytes(tensor) < bytes)
    return gb_fail(err, "the workspace has %" PRId64 " bytes, and %zu are needed",
                   gb_tensor_bytes(tensor), bytes);
  return bytes <= gb_workspace_room(tensor) ||
         gb_fail(err, "the workspace must be contiguous, at an address that is a multiple of 4");
}

bool gb_op_run(const gb_op *op, gb_op_call *call, size_t workspace_bytes, gb_error *err) {
  char *workspace;
  for (int i = 0; op->params[i].name; i++) {
    gb_view *view = &call->args[i].tensor.view;
    view->data = gb_device_locate(call->device, view->data);
  }
  return find_workspace(op, call, workspace_bytes, &workspace, err) &&
         op->run(call, workspace, err);
}
