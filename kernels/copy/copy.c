/* gb.ops.copy: copies a tensor with a kernel. */
#include "kernels/op.h"

extern const gb_builtin gb_copy_kernels;
enum { SRC, DST };

static bool deduce(const gb_op_call *call, gb_view *result, gb_error *err) {
  const gb_view *src = &call->args[SRC].tensor.view;
  *result = (gb_view){NULL, src->dtype, gb_layout_compacted(&src->layout)};
  return true;
}

static bool plan(const gb_op_call *call, size_t *workspace_bytes, gb_error *err) {
  const gb_tensor *src = &call->args[SRC].tensor, *dst = &call->args[DST].tensor;
  if (src->view.dtype != dst->view.dtype || gb_tensor_count(src) != gb_tensor_count(dst))
    return gb_fail(err, "src is %s and dst is %s, which differ in dtype or size",
                   gb_tensor_describe(src).text, gb_tensor_describe(dst).text);
  return !gb_views_intersect(&src->view, &dst->view) || gb_fail(err, "src and dst overlap");
}

static bool run(const gb_op_call *call, char *workspace, gb_error *err) {
  gb_view src = call->args[SRC].tensor.view, dst = call->args[DST].tensor.view;
  int64_t bytes = gb_tensor_bytes(&call->args[SRC].tensor), vectors = bytes / 16;
  bool compact = gb_layout_is_compact(&src.layout) && gb_layout_is_compact(&dst.layout);
  if (compact && !call->device->gpu) {
    memcpy(dst.data, src.data, (size_t)bytes);
    return true;
  }
  if (!compact || ((uintptr_t)src.data | (uintptr_t)dst.data | (uintptr_t)bytes) % 16)
    return gb_device_sweep(call->device, (gb_sweep){GB_SWEEP_CONVERT, dst, src}, NULL, err);
  gb_launch launch = {.grid = {gb_cdiv(vectors, 256)}, .block = {256}};
  return gb_builtin_launch(call->device, &gb_copy_kernels, "gb_copy", launch,
                           (void *[]){&src.data, &dst.data, &vectors}, err);
}

const gb_op gb_op_copy = {
    "copy", {{"src", GB_ARG_INPUT, true}, {"dst", GB_ARG_RESULT}}, deduce, plan, run};
