/* gb.ops.scale: x * scale + bias, reached by one of three routes, so that their cost can be seen.
 */
#include "kernels/op.h"

#include "runtime/core/dtype.h"

extern const gb_builtin gb_scale_kernels;
enum { X, OUT, SCALE, BIAS, BIAS_AFTER, DISPATCH, TIMES };

typedef bool typed_kernel(gb_device *device, const gb_view *x, const gb_view *out, double scale,
                          double bias, bool bias_after, gb_error *err);

/* They are never inlined, so that each route ends in the same call. */
#define KERNELS(dtype, T)                                                                          \
  __attribute__((noinline)) static bool cpu_##dtype(gb_device *device, const gb_view *x,           \
                                                    const gb_view *out, double scale, double bias, \
                                                    bool bias_after, gb_error *err) {              \
    for (int64_t i = 0, count = gb_layout_count(&x->layout); i < count; i++) {                     \
      T value = ((const T *)x->data)[i];                                                           \
      ((T *)out->data)[i] =                                                                        \
          bias_after ? value * (T)scale + (T)bias : (value + (T)bias) * (T)scale;                  \
    }                                                                                              \
    return true;                                                                                   \
  }                                                                                                \
  __attribute__((noinline)) static bool cuda_##dtype(                                              \
      gb_device *device, const gb_view *x, const gb_view *out, double scale, double bias,          \
      bool bias_after, gb_error *err) {                                                            \
    int64_t count = gb_layout_count(&x->layout);                                                   \
    void *params[] = {(void *)&x->data, (void *)&out->data, &count,                                \
                      &(T){(T)scale},   &(T){(T)bias},      &bias_after};                          \
    return gb_builtin_launch(device, &gb_scale_kernels, "gb_scale_" #dtype,                        \
                             (gb_launch){.grid = {gb_cdiv(count, 256)}, .block = {256}}, params,   \
                             err);                                                                 \
  }
KERNELS(f32, float)
KERNELS(f64, double)

/* A registry of kernels by name, device and dtype, as a framework keeps one. */
static typed_kernel *look_up(const char *name, const gb_device *device, gb_dtype dtype) {
  static const struct {
    const char *name, *device;
    gb_dtype dtype;
    typed_kernel *kernel;
  } registry[] = {{"scale", "cuda", GB_F64, cuda_f64},
                  {"scale", "cuda", GB_F32, cuda_f32},
                  {"scale", "cpu", GB_F64, cpu_f64},
                  {"scale", "cpu", GB_F32, cpu_f32}};
  for (size_t i = 0; i < GB_COUNT(registry); i++)
    if (registry[i].dtype == dtype && strcmp(registry[i].device, gb_device_kind(device)) == 0 &&
        strcmp(registry[i].name, name) == 0)
      return registry[i].kernel;
  return NULL;
}

/* The arguments of any kernel, in lists that it unpacks by position. */
typedef struct {
  gb_device *device;
  GB_LIST(gb_view) inputs, outputs;
  GB_LIST(double) attributes;
} kernel_context;

__attribute__((noinline)) static bool
unpack_and_call(typed_kernel *kernel, const kernel_context *context, gb_error *err) {
  const double *attributes = context->attributes.items;
  return kernel(context->device, context->inputs.items, context->outputs.items, attributes[0],
                attributes[1], attributes[2] != 0, err);
}

static bool by_context(const gb_op_call *call, gb_error *err) {
  const gb_arg *args = call->args;
  typed_kernel *kernel = look_up("scale", call->device, args[X].tensor.view.dtype);
  kernel_context context = {call->device};
  gb_list_push(&context.inputs, args[X].tensor.view);
  gb_list_push(&context.outputs, args[OUT].tensor.view);
  gb_list_push(&context.attributes, args[SCALE].number);
  gb_list_push(&context.attributes, args[BIAS].number);
  gb_list_push(&context.attributes, (double)args[BIAS_AFTER].integer);
  bool ok = unpack_and_call(kernel, &context, err);
  free(context.inputs.items);
  free(context.outputs.items);
  free(context.attributes.items);
  return ok;
}

#define ARGUMENTS(call)                                                         \
  (call)->device, &(call)->args[X].tensor.view, &(call)->args[OUT].tensor.view, \
      (call)->args[SCALE].number, (call)->args[BIAS].number, (call)->args[BIAS_AFTER].integer

static bool directly(const gb_op_call *call, gb_error *err) {
  return look_up("scale", call->device, call->args[X].tensor.view.dtype)(ARGUMENTS(call), err);
}

static bool by_switch(const gb_op_call *call, gb_error *err) {
  switch (call->args[X].tensor.view.dtype) {
  case GB_F32:
    return call->device->gpu ? cuda_f32(ARGUMENTS(call), err) : cpu_f32(ARGUMENTS(call), err);
  default:
    return call->device->gpu ? cuda_f64(ARGUMENTS(call), err) : cpu_f64(ARGUMENTS(call), err);
  }
}

static bool deduce(const gb_op_call *call, gb_view *result, gb_error *err) {
  *result = call->args[X].tensor.view;
  result->data = NULL;
  return true;
}

static bool plan(const gb_op_call *call, size_t *workspace_bytes, gb_error *err) {
  const gb_tensor *x = &call->args[X].tensor, *out = &call->args[OUT].tensor;
  if (!look_up("scale", call->device, x->view.dtype))
    return gb_fail(err, "x is f32 or f64, not %s", gb_dtype_names[x->view.dtype]);
  if (x->view.dtype != out->view.dtype || !gb_layout_same_shape(&x->view.layout, &out->view.layout))
    return gb_fail(err, "x is %s and out is %s, which differ in dtype or shape",
                   gb_tensor_describe(x).text, gb_tensor_describe(out).text);
  if (!gb_layout_is_compact(&x->view.layout) || !gb_layout_is_compact(&out->view.layout))
    return gb_fail(err, "x and out must be contiguous");
  return call->args[TIMES].integer >= 1 || gb_fail(err, "times is at least 1");
}

static bool run(const gb_op_call *call, char *workspace, gb_error *err) {
  static bool (*const routes[])(const gb_op_call *, gb_error *) = {directly, by_context, by_switch};
  for (int64_t i = 0; i < call->args[TIMES].integer; i++)
    if (!routes[call->args[DISPATCH].integer](call, err)) return false;
  return true;
}

static const char *const route_names[] = {"direct", "context", "switch", NULL};

const gb_op gb_op_scale = {"scale",
                           {{"x", GB_ARG_INPUT, true},
                            {"out", GB_ARG_RESULT},
                            {"scale", GB_ARG_NUMBER, .fallback = 1},
                            {"bias", GB_ARG_NUMBER},
                            {"bias_after_scale", GB_ARG_FLAG, .fallback = 1},
                            {"dispatch", GB_ARG_CHOICE, .choices = route_names},
                            {"times", GB_ARG_INTEGER, .fallback = 1}},
                           deduce,
                           plan,
                           run};
