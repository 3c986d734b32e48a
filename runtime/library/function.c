/* A caller's tensors and callbacks, as the engine's. */
#include "runtime/core/dtype.h"
#include "runtime/core/names.h"
#include "runtime/library/library.h"
#include "runtime/verify/returns.h"
#include "runtime/verify/uses.h"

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
static bool wrap(const gb_caller_function *caller, const gbrun_tensor *theirs, const char *role,
                 gb_tensor *tensor, gb_error *err) {
  gb_result place;
  if (!place_of(caller->workload.device, theirs, &place, err))
    return gb_fail_within(err, "%s: ", role);
  *tensor = gb_tensor_wrap(caller->workload.heap, place.device, place.view,
                           theirs->name ? theirs->name : role);
  return true;
}

/* No proof may take it for a wrong answer, or try again, so it counts as a fault. */
bool gb_callback_failed(const gbrun_error *theirs, gbrun_status *stopped, gb_error *err) {
  if (theirs->status == GBRUN_WRONG) return gb_fail_as(err, GB_WRONG, "%s", theirs->message);
  *stopped = theirs->status == GBRUN_OK ? GBRUN_STOPPED : theirs->status;
  return gb_fail_as(err, GB_CRASH, "%s", *theirs->message ? theirs->message : "a callback failed");
}

static bool call_back(const gb_caller_function *caller, gbrun_callback *callback, gb_error *err) {
  gbrun_error theirs;
  theirs.status = GBRUN_OK;
  *theirs.message = '\0';
  if (*caller->stopped) return gb_fail_as(err, GB_CRASH, "a callback failed");
  gb_device_note_foreign_work(caller->workload.device);
  return callback(caller->function->context, &theirs) ||
         gb_callback_failed(&theirs, caller->stopped, err);
}

/* Outside a sample, the function may use any stream and still find its inputs ready. */
static bool call(void *context, int64_t position, gb_error *err) {
  gb_caller_function *caller = context;
  gb_device *device = caller->workload.device;
  if (!device->timed && !device->ops->synchronize(device, err)) return false;
  return caller->called = call_back(caller, caller->function->call, err);
}

static bool setup(void *context, gb_error *err) {
  const gb_caller_function *caller = context;
  return call_back(caller, caller->function->setup, err);
}

static bool judge(void *context, bool repeat, gb_error *err) {
  const gb_caller_function *caller = context;
  gb_device *device = caller->workload.device;
  GB_EACH (item, caller->judged)
    if (!gb_log_access(caller->workload.log, caller->workload.heap, item, GB_INSPECT, err))
      return false;
  return device->ops->synchronize(device, err) && call_back(caller, caller->function->judge, err) &&
         device->ops->synchronize(device, err);
}

static bool fetch(void *context, gb_results_of_call *results, gb_error *err) {
  const gb_caller_function *caller = context;
  const gbrun_tensor *tensors = NULL;
  gbrun_error theirs = {0};
  results->called = caller->called;
  if (!caller->called) return true;
  if (!caller->function->results(caller->function->context, &tensors, &results->count, &theirs))
    return gb_callback_failed(&theirs, caller->stopped, err);
  for (size_t i = 0; i < results->count && i < GB_MAX_RESULTS; i++)
    if (!place_of(caller->workload.device, &tensors[i], &results->items[i], err)) return false;
  return true;
}

static void forget(void *context) {
  gb_caller_function *caller = context;
  if (caller->called) caller->function->forget(caller->function->context);
  caller->called = false;
}

static bool watch_memory(void *context, bool begins, int64_t *peak, gb_error *err) {
  const gbrun_function *function = ((gb_caller_function *)context)->function;
  *peak = function->watch_memory ? function->watch_memory(function->context, begins) : 0;
  return true;
}

static bool recover(void *context) {
  gb_caller_function *caller = context;
  const gbrun_function *function = caller->function;
  if (function->recover && !function->recover(function->context)) return false;
  *caller->stopped = GBRUN_OK;
  return true;
}

bool gb_caller_function_renew(const gb_caller_function *caller, uint64_t seed, gb_error *err) {
  gb_device *device = caller->workload.device;
  gbrun_error theirs = {0};
  gb_device_note_foreign_work(device);
  return device->ops->synchronize(device, err) &&
         (caller->function->renew(caller->function->context, seed, &theirs) ||
          gb_callback_failed(&theirs, caller->stopped, err)) &&
         device->ops->synchronize(device, err);
}

static bool read_bound(const double *given, const char *name, double *bound, gb_error *err) {
  *bound = given ? *given : -1;
  return !given || (*given >= 0 && isfinite(*given)) ||
         gb_fail(err, "%s must be finite and not negative", name);
}

static bool add_check(gb_caller_function *caller, const gbrun_check *check, gb_error *err) {
  gb_workload *workload = &caller->workload;
  gb_tensor out = {0}, ref = {0}, scale = {0}, trusted = {0};
  gb_tolerance tolerance = {.unordered = check->unordered,
                            .scale = check->scale.dtype ? &scale : NULL,
                            .as_good_as = check->as_good_as.dtype ? &trusted : NULL};
  gb_dtype dtype;
  bool ok =
      read_bound(check->rtol, "rtol", &tolerance.rtol, err) &&
      read_bound(check->atol, "atol", &tolerance.atol, err) &&
      (check->returned || wrap(caller, &check->out, "out", &out, err)) &&
      wrap(caller, &check->ref, "reference", &ref, err) &&
      (!tolerance.scale || wrap(caller, &check->scale, "scale", &scale, err)) &&
      (!tolerance.as_good_as || wrap(caller, &check->as_good_as, "as_good_as", &trusted, err));
  if (ok && check->returned) {
    workload->fetch = fetch;
    workload->forget = caller->function->forget ? forget : NULL;
    ok = (caller->function->results || gb_fail(err, "a returned check needs `results`")) &&
         dtype_of(check->out.dtype ? check->out.dtype : check->ref.dtype, &dtype, err) &&
         gb_workload_expect_result(workload, dtype, &ref, tolerance, err);
  } else if (ok) {
    ok = gb_workload_expect(workload, &out, &ref, tolerance, err);
  }
  gb_tensor_release(&out);
  gb_tensor *const given[] = {&ref, &scale, &trusted};
  for (size_t i = 0; i < GB_COUNT(given); i++) {
    if (caller->function->renew && given[i]->storage)
      gb_list_push(&caller->renewed, *given[i]);
    else
      gb_tensor_release(given[i]);
  }
  return ok;
}

static bool add_judged(gb_caller_function *caller, const gbrun_check *check, gb_error *err) {
  gb_tensor out;
  if (check->returned || check->ref.dtype)
    return gb_fail(err, "a check is a function or has references, not both");
  if (!wrap(caller, &check->out, "out", &out, err)) return false;
  gb_list_push(&caller->judged, out);
  return true;
}

static bool add_restored(gb_caller_function *caller, const gbrun_tensor *theirs, gb_error *err) {
  gb_tensor tensor = {0};
  bool ok = wrap(caller, theirs, "restored", &tensor, err) &&
            gb_workload_restore(&caller->workload, &tensor, err);
  gb_tensor_release(&tensor);
  return ok;
}

/* The order of an input's elements does not matter, so it is made to run forwards. */
static bool add_inputs(gb_caller_function *caller, const gbrun_tensor *all, size_t count,
                       bool may_be_cache, gb_error *err) {
  gb_workload *workload = &caller->workload;
  for (const gbrun_tensor *theirs = all; count && theirs < all + count; theirs++) {
    gb_result place;
    if (!place_of(workload->device, theirs, &place, err)) return gb_fail_within(err, "an input: ");
    gb_layout *layout = &place.view.layout;
    if (!gb_layout_count(layout)) {
      gb_list_push(&caller->inputs, (gb_tensor){0});
      continue;
    }
    for (int d = 0; d < layout->rank; d++) {
      int64_t back = gb_min(layout->strides[d], 0) * (layout->shape[d] - 1);
      place.view.data += back * gb_dtype_bytes(place.view.dtype);
      layout->strides[d] = llabs(layout->strides[d]);
    }
    gb_tensor input = gb_tensor_wrap(workload->heap, place.device, place.view,
                                     theirs->name ? theirs->name : "input");
    gb_name_input(workload, &input, may_be_cache);
    gb_list_push(&caller->inputs, input);
  }
  return true;
}

bool gb_caller_function_make(gb_caller_function *caller, gb_error *err) {
  const gbrun_function *function = caller->function;
  caller->workload.call = call;
  caller->workload.setup = function->setup ? setup : NULL;
  caller->workload.judge = function->judge ? judge : NULL;
  caller->workload.recover = recover;
  caller->workload.watch_memory = watch_memory;
  caller->workload.judged = &caller->judged;
  caller->workload.context = caller;
  gb_workload_begin(&caller->workload);
  caller->workload.proof.may_remember = true;
  caller->workload.has_unseen_inputs = function->has_other_inputs;
  if (!function->call) return gb_fail(err, "there is no function to call");
  if (function->renew && !function->input_count && !function->restore_count)
    return gb_fail(err, "`renew` needs the inputs that it fills");
  for (size_t i = 0; i < function->check_count; i++)
    if (!(function->judge ? add_judged : add_check)(caller, &function->checks[i], err))
      return false;
  for (size_t i = 0; i < function->restore_count; i++)
    if (!add_restored(caller, &function->restore[i], err)) return false;
  if (gb_workload_is_checked(&caller->workload) &&
      !(add_inputs(caller, function->inputs, function->input_count, false, err) &&
        add_inputs(caller, function->caches, function->cache_count, true, err)))
    return false;
  if (function->judge && !function->check_count)
    gb_workload_doubt(&caller->workload,
                      "the check names no output, so none could be poisoned; pair it with one");
  return true;
}

void gb_caller_function_drop_moved(gb_caller_function *caller) {
  const gbrun_function *function = caller->function;
  for (size_t i = 0; function->has_moved && i < caller->inputs.count; i++) {
    const gb_tensor *input = &caller->inputs.items[i];
    if (!gb_tensor_is_live(input) || !gb_is_undeclared(&caller->workload, input->storage) ||
        !function->has_moved(function->context, i))
      continue;
    gb_storage_abandon(input->storage);
    caller->workload.has_unseen_inputs = true;
  }
}

void gb_caller_function_free(gb_caller_function *caller) {
  gb_workload_free(&caller->workload);
  gb_tensors_free(&caller->judged);
  gb_tensors_free(&caller->renewed);
  gb_tensors_free(&caller->inputs);
}
