/* A caller's tensors and callbacks, as the engine's. */
#include "runtime/core/dtype.h"
#include "runtime/core/names.h"
#include "runtime/library/library.h"
#include "runtime/verify/returns.h"

gbrun_tensor gbrun_wrap(void *data, const char *dtype, int rank, const int64_t *shape) {
  gbrun_tensor tensor = {data, dtype, rank};
  uint64_t stride = 1;
  for (int d = rank - 1; rank <= GBRUN_MAX_RANK && d >= 0; d--) {
    tensor.shape[d] = shape[d];
    tensor.strides[d] = (int64_t)stride;
    stride *= shape[d] ? (uint64_t)shape[d] : 1;
  }
  return tensor;
}

static bool dtype_of(const char *name, gb_dtype *dtype, gb_error *err) {
  int index = 0;
  bool known = gb_name_choose("dtype", gb_dtype_names, name, &index, err);
  *dtype = index;
  return known;
}

static bool place_of(gb_device *device, const gbrun_tensor *tensor, gb_result *place,
                     gb_error *err) {
  *place = (gb_result){tensor->on_host ? gb_cpu_device() : device, {tensor->data}};
  return (tensor->dtype || gb_fail(err, "a tensor that is needed has no dtype")) &&
         dtype_of(tensor->dtype, &place->view.dtype, err) &&
         gb_view_of_foreign(&place->view, tensor->rank, tensor->shape, tensor->strides, err);
}

/* The caller releases it. `role` names it if nothing else does. */
static bool wrap(const gb_guest *guest, const gbrun_tensor *theirs, const char *role,
                 gb_tensor *tensor, gb_error *err) {
  gb_result place;
  if (!place_of(guest->workload.device, theirs, &place, err))
    return gb_fail_within(err, "%s: ", role);
  *tensor = gb_tensor_wrap(guest->workload.heap, place.device, place.view,
                           theirs->name ? theirs->name : role);
  return true;
}

/* No proof may take it for a wrong answer, or try again, so it counts as a fault. */
bool gb_callback_failed(const gbrun_error *theirs, gbrun_status *stopped, gb_error *err) {
  if (theirs->status == GBRUN_WRONG) return gb_fail_as(err, GB_WRONG, "%s", theirs->message);
  *stopped = theirs->status == GBRUN_OK ? GBRUN_STOPPED : theirs->status;
  return gb_fail_as(err, GB_CRASH, "%s", *theirs->message ? theirs->message : "a callback failed");
}

static bool call_back(const gb_guest *guest, gbrun_callback *callback, gb_error *err) {
  gbrun_error theirs;
  theirs.status = GBRUN_OK;
  *theirs.message = '\0';
  if (*guest->stopped) return gb_fail_as(err, GB_CRASH, "a callback failed");
  gb_device_note_foreign_work(guest->workload.device);
  return callback(guest->function->context, &theirs) ||
         gb_callback_failed(&theirs, guest->stopped, err);
}

/* Outside a sample, the function may use any stream and still find its inputs ready. */
static bool call(void *context, int64_t position, gb_error *err) {
  gb_guest *guest = context;
  gb_device *device = guest->workload.device;
  if (!device->timed && !device->ops->synchronize(device, err)) return false;
  return guest->called = call_back(guest, guest->function->call, err);
}

static bool setup(void *context, gb_error *err) {
  const gb_guest *guest = context;
  return call_back(guest, guest->function->setup, err);
}

static bool judge(void *context, bool repeat, gb_error *err) {
  const gb_guest *guest = context;
  gb_device *device = guest->workload.device;
  for (size_t i = 0; i < guest->judged.count; i++)
    if (!gb_log_access(guest->workload.log, guest->workload.heap, &guest->judged.items[i],
                       GB_INSPECT, err))
      return false;
  return device->ops->synchronize(device, err) && call_back(guest, guest->function->judge, err) &&
         device->ops->synchronize(device, err);
}

static bool fetch(void *context, gb_results_of_call *results, gb_error *err) {
  const gb_guest *guest = context;
  const gbrun_tensor *tensors = NULL;
  gbrun_error theirs = {0};
  results->called = guest->called;
  if (!guest->called) return true;
  if (!guest->function->results(guest->function->context, &tensors, &results->count, &theirs))
    return gb_callback_failed(&theirs, guest->stopped, err);
  for (size_t i = 0; i < results->count && i < GB_MAX_RESULTS; i++)
    if (!place_of(guest->workload.device, &tensors[i], &results->items[i], err)) return false;
  return true;
}

static void forget(void *context) {
  gb_guest *guest = context;
  if (guest->called) guest->function->forget(guest->function->context);
  guest->called = false;
}

static bool read_bound(const double *given, const char *name, double *bound, gb_error *err) {
  *bound = given ? *given : -1;
  return !given || (*given >= 0 && isfinite(*given)) ||
         gb_fail(err, "%s must be finite and not negative", name);
}

static bool add_check(gb_guest *guest, const gbrun_check *check, gb_error *err) {
  gb_workload *workload = &guest->workload;
  gb_tensor out = {0}, ref = {0}, scale = {0};
  gb_tolerance tolerance = {.unordered = check->unordered,
                            .scale = check->scale.dtype ? &scale : NULL};
  gb_dtype dtype;
  bool ok = read_bound(check->rtol, "rtol", &tolerance.rtol, err) &&
            read_bound(check->atol, "atol", &tolerance.atol, err) &&
            (check->returned || wrap(guest, &check->out, "out", &out, err)) &&
            wrap(guest, &check->ref, "reference", &ref, err) &&
            (!tolerance.scale || wrap(guest, &check->scale, "scale", &scale, err));
  if (ok && check->returned) {
    workload->fetch = fetch;
    workload->forget = guest->function->forget ? forget : NULL;
    ok = (guest->function->results || gb_fail(err, "a returned check needs `results`")) &&
         dtype_of(check->out.dtype ? check->out.dtype : check->ref.dtype, &dtype, err) &&
         gb_workload_expect_result(workload, dtype, &ref, tolerance, err);
  } else if (ok) {
    ok = gb_workload_expect(workload, &out, &ref, tolerance, err);
  }
  gb_tensor_release(&out);
  gb_tensor_release(&ref);
  gb_tensor_release(&scale);
  return ok;
}

static bool add_judged(gb_guest *guest, const gbrun_check *check, gb_error *err) {
  gb_tensor out;
  if (check->returned || check->ref.dtype)
    return gb_fail(err, "a check is a function or has references, not both");
  if (!wrap(guest, &check->out, "out", &out, err)) return false;
  gb_list_push(&guest->judged, out);
  return true;
}

static bool add_restored(gb_guest *guest, const gbrun_tensor *theirs, gb_error *err) {
  gb_tensor tensor = {0};
  bool ok = wrap(guest, theirs, "restored", &tensor, err) &&
            gb_workload_restore(&guest->workload, &tensor, err);
  gb_tensor_release(&tensor);
  return ok;
}

bool gb_guest_make(gb_guest *guest, gb_error *err) {
  const gbrun_function *function = guest->function;
  guest->workload.call = call;
  guest->workload.setup = function->setup ? setup : NULL;
  guest->workload.judge = function->judge ? judge : NULL;
  guest->workload.judged = &guest->judged;
  guest->workload.context = guest;
  gb_workload_begin(&guest->workload);
  if (!function->call) return gb_fail(err, "there is no function to call");
  for (size_t i = 0; i < function->check_count; i++)
    if (!(function->judge ? add_judged : add_check)(guest, &function->checks[i], err)) return false;
  for (size_t i = 0; i < function->restore_count; i++)
    if (!add_restored(guest, &function->restore[i], err)) return false;
  if (function->judge && !function->check_count)
    gb_workload_doubt(&guest->workload,
                      "the check names no output, so none could be poisoned; pair it with one");
  return true;
}

void gb_guest_free(gb_guest *guest) {
  gb_workload_free(&guest->workload);
  gb_tensors_free(&guest->judged);
}
