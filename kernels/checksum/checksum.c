/* gb.ops.checksum: a weighted sum of a tensor's 32-bit words, and its last four bytes. */
#include "kernels/checksum/checksum.h"
#include "kernels/op.h"

extern const gb_builtin gb_checksum_kernels;
enum { DATA, RESULT };

static void reference(const uint8_t *data, int64_t size, uint32_t *result) {
  uint32_t sum = 0, word;
  for (int64_t i = 0; i < size / 4; i++) {
    memcpy(&word, data + 4 * i, 4);
    sum += word * (uint32_t)(i + 1);
  }
  result[0] = sum;
  result[1] = gb_checksum_last_bytes(data, size);
}

static bool deduce(const gb_op_call *call, gb_view *result, gb_error *err) {
  *result = (gb_view){NULL, GB_U32, gb_layout_flat(2)};
  return true;
}

static int64_t block_count(const gb_op_call *call) {
  int64_t wanted =
      gb_cdiv(gb_tensor_bytes(&call->args[DATA].tensor), INT64_C(64) * GB_CHECKSUM_THREADS);
  return gb_max(1, gb_min(wanted, INT64_C(4) * call->device->info.sm_count));
}

static bool plan(const gb_op_call *call, size_t *workspace_bytes, gb_error *err) {
  const gb_tensor *data = &call->args[DATA].tensor, *result = &call->args[RESULT].tensor;
  if (!gb_layout_is_compact(&data->view.layout))
    return gb_fail(err, "data must be contiguous, and %s is not", gb_tensor_describe(data).text);
  if (result->view.dtype != GB_U32 || gb_tensor_count(result) != 2 ||
      !gb_layout_is_compact(&result->view.layout))
    return gb_fail(err, "result must be a contiguous u32 [2], not %s",
                   gb_tensor_describe(result).text);
  return true;
}

static bool run(const gb_op_call *call, char *workspace, gb_error *err) {
  char *data = call->args[DATA].tensor.view.data, *result = call->args[RESULT].tensor.view.data;
  int64_t size = gb_tensor_bytes(&call->args[DATA].tensor);
  if (!call->device->gpu) {
    reference((const uint8_t *)data, size, (uint32_t *)result);
    return true;
  }
  gb_launch launch = {.grid = {block_count(call)}, .block = {GB_CHECKSUM_THREADS}};
  return gb_builtin_launch(call->device, &gb_checksum_kernels, "gb_checksum", launch,
                           (void *[]){&data, &size, &result}, err);
}

const gb_op gb_op_checksum = {
    "checksum",
    {{"data", GB_ARG_INPUT, true}, {"result", GB_ARG_RESULT}, {"workspace", GB_ARG_WORKSPACE}},
    deduce,
    plan,
    run};
