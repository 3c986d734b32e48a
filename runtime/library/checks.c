/* A caller's checks, as the engine's expectations. */
#include "runtime/core/dtype.h"
#include "runtime/core/names.h"
#include "runtime/library/library.h"
#include "runtime/verify/returns.h"

static bool read_bound(const double *given, const char *name, double *bound, gb_error *err) {
  *bound = given ? *given : -1;
  return !given || (*given >= 0 && isfinite(*given)) ||
         gb_fail(err, "%s must be finite and not negative", name);
}

static void keep_or_release(gb_caller_function *caller, gb_tensor *tensor) {
  if (caller->function->renew && !caller->function->reference && tensor->storage)
    gb_list_push(&caller->renewed, *tensor);
  else
    gb_tensor_release(tensor);
}

/* `dtype` is that of a returned output. What is trusted in a wider one says nothing of it. */
static bool expect(gb_caller_function *caller, const gbrun_check *check, const gb_tensor *ref,
                   gb_dtype dtype, gb_error *err) {
  gb_workload *workload = &caller->workload;
  gb_tensor out = {0}, scale = {0}, trusted = {0};
  gb_tolerance tolerance = {.unordered = check->unordered,
                            .scale = check->scale.dtype ? &scale : NULL,
                            .varied = caller->is_varied || check->test,
                            .as_good_as = check->as_good_as.dtype ? &trusted : NULL,
                            .roundings = check->roundings};
  bool ok = read_bound(check->rtol, "rtol", &tolerance.rtol, err) &&
            read_bound(check->atol, "atol", &tolerance.atol, err) &&
            (check->returned || gb_wrap_theirs(caller, &check->out, "out", &out, err)) &&
            (!tolerance.scale || gb_wrap_theirs(caller, &check->scale, "scale", &scale, err)) &&
            (!tolerance.as_good_as ||
             gb_wrap_theirs(caller, &check->as_good_as, "as_good_as", &trusted, err));
  if (check->returned && !check->out.dtype &&
      gb_dtype_bytes(trusted.view.dtype) > gb_dtype_bytes(dtype))
    tolerance.as_good_as = NULL;
  ok = ok && (check->returned ? gb_workload_expect_result(workload, dtype, ref, tolerance, err)
                              : gb_workload_expect(workload, &out, ref, tolerance, err));
  if (ok) workload->expectations.items[workload->expectations.count - 1].tested = check->test;
  gb_tensor_release(&out);
  keep_or_release(caller, &scale);
  keep_or_release(caller, &trusted);
  return ok;
}

static bool may_stand_for(gb_dtype got, gb_dtype ref) {
  bool are_alike = gb_is_float(got) == gb_is_float(ref) && got != GB_BOOL &&
                   gb_is_complex(got) == gb_is_complex(ref);
  return got == ref || (are_alike && gb_dtype_bytes(got) < gb_dtype_bytes(ref));
}

/* The first result shows the shape of one that is tested, and the dtype of one that was left open.
 * The engine's copy of the reference is the one that the call cannot have changed. */
static bool adapt(gb_caller_function *caller, size_t index, const gb_result *got, gb_error *err) {
  gb_workload *workload = &caller->workload;
  const gbrun_check *check = &caller->checks[index];
  const gb_expectation *old = &workload->expectations.items[index];
  gb_dtype dtype = got->view.dtype;
  gb_tensor ref = {0};
  if (check->test)
    ref = gb_tensor_over(workload->heap, got->device, got->view, NULL);
  else if (check->out.dtype || dtype == old->out.view.dtype ||
           !may_stand_for(dtype, old->ref.view.dtype))
    return true;
  else if (!check->unordered)
    ref = gb_tensor_share(&old->ref);
  else if (!gb_wrap_theirs(caller, &check->ref, "reference", &ref, err))
    return false;
  size_t count = workload->expectations.count;
  bool ok = expect(caller, check, &ref, dtype, err);
  if (workload->expectations.count > count) gb_workload_replace_result(workload, index);
  gb_tensor_release(&ref);
  return ok;
}

static bool adapt_to_first(gb_caller_function *caller, gb_error *err) {
  if (caller->has_returned || caller->results.count != gb_workload_result_count(&caller->workload))
    return true;
  caller->has_returned = true;
  for (size_t i = 0, next = 0; i < caller->function->check_count; i++)
    if (caller->checks[i].returned && !adapt(caller, i, &caller->results.items[next++], err))
      return false;
  return true;
}

static bool fetch(void *context, gb_results_of_call *results, gb_error *err) {
  gb_caller_function *caller = context;
  const gbrun_tensor *tensors = NULL;
  gbrun_error theirs = {0};
  results->called = caller->called;
  if (!caller->called) return true;
  if (!caller->function->results(caller->function->context, &tensors, &results->count, &theirs))
    return gb_callback_failed(&theirs, caller->stopped, err);
  caller->results.count = 0;
  for (size_t i = 0; i < results->count; i++) {
    gb_result place;
    if (!gb_place_of(caller->workload.device, &tensors[i], &place, err)) return false;
    gb_list_push(&caller->results, place);
  }
  results->items = caller->results.items;
  return adapt_to_first(caller, err);
}

static void forget(void *context) {
  gb_caller_function *caller = context;
  if (caller->called) caller->function->forget(caller->function->context);
  caller->called = false;
}

static bool test(void *context, size_t index, gb_error *err) {
  const gb_caller_function *caller = context;
  return gb_call_back(caller, caller->checks[index].test, caller->checks[index].test_context, err);
}

/* Until the first result, a returned output is taken to be like what it is held to. */
static bool dtype_for(const gb_caller_function *caller, size_t index, gb_dtype *dtype,
                      gb_error *err) {
  const gbrun_check *check = &caller->checks[index];
  const char *name = check->out.dtype ? check->out.dtype : check->as_good_as.dtype;
  int found = (int)*dtype;
  if (caller->first)
    found = (int)caller->first->workload.expectations.items[index].out.view.dtype;
  else if (name && !gb_name_choose("dtype", gb_dtype_names, name, &found, err))
    return false;
  *dtype = (gb_dtype)found;
  return true;
}

static bool add_check(gb_caller_function *caller, size_t index, gb_error *err) {
  static const gbrun_tensor nothing = {NULL, "u8", 1};
  const gbrun_check *check = &caller->checks[index];
  gb_workload *workload = &caller->workload;
  gb_tensor ref = {0};
  if (check->test && !check->returned) return gb_fail(err, "`test` is for a returned output");
  if (check->returned && !caller->function->results)
    return gb_fail(err, "a returned check needs `results`");
  if (!gb_wrap_theirs(caller, check->test ? &nothing : &check->ref, "reference", &ref, err))
    return false;
  gb_dtype dtype = ref.view.dtype;
  bool ok = dtype_for(caller, index, &dtype, err) && expect(caller, check, &ref, dtype, err);
  keep_or_release(caller, &ref);
  if (!ok || !check->returned) return ok;
  workload->fetch = fetch;
  workload->forget = caller->function->forget ? forget : NULL;
  gb_label *label = &workload->expectations.items[index].out.storage->label;
  if (check->out.name) snprintf(label->name, sizeof label->name, "%s", check->out.name);
  return true;
}

static bool judge(void *context, bool repeat, gb_error *err) {
  const gb_caller_function *caller = context;
  gb_device *device = caller->workload.device;
  GB_EACH (item, caller->judged)
    if (!gb_log_access(caller->workload.log, caller->workload.heap, item, GB_INSPECT, err))
      return false;
  return device->ops->synchronize(device, err) &&
         gb_call_back(caller, caller->function->judge, caller->function->context, err) &&
         device->ops->synchronize(device, err);
}

static bool add_judged(gb_caller_function *caller, size_t index, gb_error *err) {
  const gbrun_check *check = &caller->checks[index];
  gb_tensor out;
  if (check->returned || check->ref.dtype)
    return gb_fail(err, "a check is a function or has references, not both");
  if (!gb_wrap_theirs(caller, &check->out, "out", &out, err)) return false;
  gb_list_push(&caller->judged, out);
  return true;
}

bool gb_add_checks(gb_caller_function *caller, gb_error *err) {
  const gbrun_function *function = caller->function;
  caller->workload.judge = function->judge ? judge : NULL;
  caller->workload.test = test;
  for (size_t i = 0; i < function->check_count; i++)
    if (!(function->judge ? add_judged : add_check)(caller, i, err)) return false;
  return true;
}
