#include "runtime/verify/returns.h"

#include "runtime/core/dtype.h"
#include "runtime/verify/poison.h"

#include <stdio.h>

size_t gb_workload_result_count(const gb_workload *workload) {
  size_t count = 0;
  GB_EACH (expectation, workload->expectations) count += expectation->returned;
  return count;
}

bool gb_workload_expect_result(gb_workload *workload, gb_dtype dtype, const gb_tensor *ref,
                               gb_tolerance tolerance, gb_error *err) {
  size_t number = gb_workload_result_count(workload) + 1;
  gb_view nowhere = {NULL, dtype};
  if (!gb_layout_converted(&ref->view, dtype, &nowhere.layout, err))
    return gb_fail_within(err, "the reference of result %zu: ", number);
  gb_tensor out = gb_tensor_over(workload->heap, workload->device, nowhere, NULL);
  out.storage->internal = out.storage->foreign = true;
  snprintf(out.storage->label.name, sizeof out.storage->label.name,
           number > 1 ? "result %zu" : "the result", number);
  bool ok = gb_workload_expect(workload, &out, ref, tolerance, err);
  workload->expectations.items[workload->expectations.count - 1].returned = true;
  gb_tensor_release(&out);
  return ok;
}

void gb_workload_replace_result(gb_workload *workload, size_t index) {
  gb_expectation *old = &workload->expectations.items[index],
                 newer = workload->expectations.items[--workload->expectations.count];
  newer.out.storage->label = old->out.storage->label;
  gb_expectation_free(old);
  *old = newer;
}

bool gb_test_result(const gb_workload *workload, size_t index, gb_error *err) {
  const gb_tensor *out = &workload->expectations.items[index].out;
  return (workload->device->ops->synchronize(workload->device, err) &&
          workload->test(workload->context, index, err)) ||
         (err->status == GB_WRONG &&
          gb_fail_within(err, "%s: ", gb_storage_name(out->storage).text));
}

static void point_at(gb_expectation *expectation, gb_view view) {
  expectation->out.view = expectation->out.storage->body = view;
}

static bool point_at_copy(gb_heap *heap, gb_expectation *expectation, const gb_tensor *from,
                          gb_error *err) {
  if (!expectation->staged.storage &&
      !gb_tensor_make_internal(heap, gb_tensor_device(&expectation->out), from->view.dtype,
                               &from->view.layout, &expectation->staged, err))
    return false;
  point_at(expectation, expectation->staged.view);
  return gb_tensor_copy(heap, &expectation->staged, from, err);
}

/* A result on the host, such as a sum that was read back, is checked where the reference is. */
static bool take(const gb_workload *workload, gb_expectation *expectation, const gb_result *result,
                 gb_error *err) {
  const gb_view *got = &result->view, *wanted = &expectation->out.view;
  if (got->dtype != wanted->dtype || !gb_layout_same_shape(&got->layout, &wanted->layout))
    return gb_fail_as(
        err, GB_WRONG, "%s is %s %s, not %s %s%s", expectation->out.storage->label.name,
        gb_dtype_names[got->dtype], gb_layout_shape_text(&got->layout).text,
        gb_dtype_names[wanted->dtype], gb_layout_shape_text(&wanted->layout).text,
        gb_dtype_bytes(got->dtype) >= gb_dtype_bytes(wanted->dtype)
            ? ""
            : "; if the reference is wider on purpose, give the result's dtype with it");
  if (result->device == workload->device) {
    point_at(expectation, *got);
    expectation->spared = gb_must_spare(workload, &expectation->out);
    return true;
  }
  gb_tensor there = gb_tensor_over(workload->heap, result->device, *got, NULL);
  expectation->spared = false;
  bool ok = point_at_copy(workload->heap, expectation, &there, err);
  gb_tensor_release(&there);
  return ok;
}

bool gb_fetch_results(const gb_workload *workload, gb_error *err) {
  if (!workload->fetch) return true;
  gb_results_of_call results = {.called = true};
  size_t wanted = gb_workload_result_count(workload), next = 0;
  GB_EACH (item, workload->expectations)
    if (item->returned) item->out.view.data = NULL;
  if (!workload->fetch(workload->context, &results, err)) return false;
  if (!results.called) return true;
  if (results.count != wanted)
    return gb_fail_as(err, GB_WRONG, "the function returned %zu tensor%s, not %zu", results.count,
                      results.count == 1 ? "" : "s", wanted);
  GB_EACH (expectation, workload->expectations)
    if (expectation->returned && !take(workload, expectation, &results.items[next++], err))
      return false;
  return true;
}

bool gb_fetch_results_to_poison(const gb_workload *workload, gb_error *err) {
  return gb_fetch_results(workload, err) || err->status == GB_WRONG;
}

static bool give_up_results(const gb_workload *workload, gb_error *err) {
  if (!workload->fetch || !workload->forget) return true;
  if (!gb_fetch_results_to_poison(workload, err)) return false;
  for (size_t i = 0; i < workload->expectations.count; i++)
    if (workload->expectations.items[i].returned && !gb_poison_output(workload, i, 0, err))
      return false;
  workload->forget(workload->context);
  return true;
}

bool gb_make_way(const gb_workload *workload, const gb_workload *next, bool gives_up,
                 gb_error *err) {
  if (gives_up && !give_up_results(workload, err)) return false;
  GB_EACH (restored, workload->restored)
    if (!gb_workload_restores(next, restored->tensor.storage) &&
        !gb_tensor_copy(workload->heap, &restored->tensor, &restored->saved, err))
      return false;
  return true;
}

bool gb_lend_results(const gb_workload *own, const gb_workload *second, gb_error *err) {
  if (!gb_fetch_results(own, err)) return false;
  for (size_t i = 0; i < own->expectations.count; i++)
    if (own->expectations.items[i].returned &&
        !point_at_copy(own->heap, &second->expectations.items[i], &own->expectations.items[i].out,
                       err))
      return false;
  return true;
}
