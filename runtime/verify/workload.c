#include "runtime/verify/workload.h"

#include "runtime/device/access.h"
#include "runtime/verify/guards.h"

bool gb_workload_expect(gb_workload *workload, const gb_tensor *out, const gb_tensor *ref,
                        gb_tolerance tolerance, gb_error *err) {
  gb_expectation expectation;
  bool ok = gb_expectation_make(workload->heap, out, ref, tolerance, &expectation, err);
  gb_list_push(&workload->expectations, expectation);
  return ok;
}

bool gb_workload_restore(gb_workload *workload, const gb_tensor *tensor, gb_error *err) {
  gb_tensor saved;
  if (!gb_tensor_snapshot(workload->heap, tensor, gb_tensor_device(tensor), tensor->view.dtype,
                          &saved, err))
    return false;
  gb_list_push(&workload->restored, (gb_restored){gb_tensor_share(tensor), saved});
  return true;
}

bool gb_workload_prepare(const gb_workload *workload, gb_error *err) {
  for (size_t i = 0; i < workload->restored.count; i++) {
    const gb_restored *restored = &workload->restored.items[i];
    if (!gb_tensor_copy(workload->heap, &restored->tensor, &restored->saved, err)) return false;
  }
  return !workload->setup || workload->setup(workload->context, err);
}

/* An output that is a view of a larger tensor has gaps that hold other data, not paint. They are
 * copied before the call and after it, with whatever the call may write masked out. */
static bool copy_view_gaps(const gb_workload *workload, gb_tensors *copies, gb_error *err) {
  gb_tensors writable = {0};
  for (size_t i = 0; i < workload->expectations.count; i++)
    gb_list_push(&writable, workload->expectations.items[i].out);
  for (size_t i = 0; i < workload->restored.count; i++)
    gb_list_push(&writable, workload->restored.items[i].tensor);
  bool ok = true;
  for (size_t i = 0; ok && i < workload->expectations.count; i++) {
    const gb_tensor *out = &workload->expectations.items[i].out;
    gb_tensor copy = {0};
    if (!gb_layout_is_compact(&out->view.layout) &&
        gb_tensor_count(out) < gb_layout_count(&out->storage->body.layout))
      ok = gb_copy_gaps(workload->heap, out, writable.items, writable.count, 0, &copy, err);
    gb_list_push(copies, copy);
  }
  free(writable.items);
  return ok;
}

static bool check_view_gaps(const gb_workload *workload, const gb_tensors *before, gb_error *err) {
  gb_tensors after = {0};
  bool ok = copy_view_gaps(workload, &after, err);
  for (size_t i = 0; ok && i < after.count && i < before->count; i++) {
    gb_tally tally;
    if (!after.items[i].storage) continue;
    ok = gb_tensor_sweep(&after.items[i], (gb_sweep){GB_SWEEP_DIFFER, .b = before->items[i].view},
                         &tally, err) &&
         (!tally.count || gb_report_gaps(&workload->expectations.items[i].out, &tally, err));
  }
  gb_tensors_free(&after);
  return ok;
}

/* A judge does not say beforehand which tensors are outputs. They are found among those that it
 * reads, and the proof is then repeated with them poisoned. */
static bool watch_tensors(const gb_workload *workload, gb_error *err) {
  for (gb_storage *storage = workload->heap->first; storage; storage = storage->next) {
    storage->watched = storage->painted;
    storage->writable = false;
    if (storage->watched && !gb_digest(&(gb_tensor){storage, storage->body}, &storage->digest, err))
      return false;
  }
  for (size_t i = 0; i < workload->judged->count; i++)
    workload->judged->items[i].storage->watched = false;
  for (size_t i = 0; i < workload->restored.count; i++)
    workload->restored.items[i].tensor.storage->watched = false;
  return true;
}

/* An output that already held the right answer does not change, so weaker signs count where no
 * tensor shows a stronger one. */
typedef enum { NO_SIGN, WRITABLE, EARLIER_OUTPUT, SURE } output_sign;

static output_sign sign_of(const gb_storage *storage) {
  if (!storage->read || !storage->painted) return NO_SIGN;
  if (storage->changed || (storage->was_output && storage->writable)) return SURE;
  return storage->was_output ? EARLIER_OUTPUT : storage->writable ? WRITABLE : NO_SIGN;
}

static bool judge_and_learn(const gb_workload *workload, gb_error *err) {
  for (gb_storage *storage = workload->heap->first; storage; storage = storage->next) {
    uint64_t digest = 0;
    if (storage->watched && !gb_digest(&(gb_tensor){storage, storage->body}, &digest, err))
      return false;
    storage->changed = !storage->watched || digest != storage->digest;
    storage->read = false;
  }
  if (!workload->judge(workload->context, err)) return false;
  output_sign strongest = WRITABLE;
  for (gb_storage *storage = workload->heap->first; storage; storage = storage->next)
    if (sign_of(storage) > strongest) strongest = sign_of(storage);
  for (gb_storage *storage = workload->heap->first; storage; storage = storage->next)
    if (storage->watched && sign_of(storage) == strongest)
      gb_list_push(workload->judged, gb_tensor_share(&(gb_tensor){storage, storage->body}));
  return true;
}

/* Restoring comes after, and so undoes the poison of in-place data. */
static bool poison(const gb_workload *workload, gb_error *err) {
  for (size_t i = 0; i < workload->expectations.count; i++) {
    workload->expectations.items[i].out.storage->was_output = true;
    if (!gb_expectation_poison(&workload->expectations.items[i], err)) return false;
  }
  for (size_t i = 0; workload->judge && i < workload->judged->count; i++) {
    workload->judged->items[i].storage->was_output = true;
    if (!gb_poison_blindly(&workload->judged->items[i], GB_BLIND_POISON, err)) return false;
  }
  return true;
}

static bool prove_once(const gb_workload *workload, gb_error *err) {
  gb_device *device = workload->device;
  gb_tensors gaps = {0};
  bool ok = poison(workload, err) && gb_workload_prepare(workload, err) &&
            copy_view_gaps(workload, &gaps, err) &&
            (!workload->judge || watch_tensors(workload, err)) &&
            workload->call(workload->context, GB_CALL_PROOF, err) &&
            device->ops->synchronize(device, err) && gb_check_paint(workload->heap, err) &&
            check_view_gaps(workload, &gaps, err);
  gb_tensors_free(&gaps);
  for (size_t i = 0; ok && i < workload->expectations.count; i++)
    ok = gb_expectation_check(workload->heap, &workload->expectations.items[i], &(double){0}, err);
  return ok && (!workload->judge || judge_and_learn(workload, err));
}

bool gb_workload_prove(const gb_workload *workload, gb_error *err) {
  size_t known = workload->judged->count;
  if (!prove_once(workload, err)) return false;
  if (workload->judged->count == known || prove_once(workload, err)) return true;
  return gb_fail_within(err,
                        "with its outputs poisoned (list in restore any that is also an input): ");
}

void gb_tensors_free(gb_tensors *tensors) {
  for (size_t i = 0; i < tensors->count; i++) gb_tensor_release(&tensors->items[i]);
  gb_list_free(tensors);
}

void gb_workload_free(gb_workload *workload) {
  for (size_t i = 0; i < workload->expectations.count; i++)
    gb_expectation_free(&workload->expectations.items[i]);
  for (size_t i = 0; i < workload->restored.count; i++) {
    gb_tensor_release(&workload->restored.items[i].tensor);
    gb_tensor_release(&workload->restored.items[i].saved);
  }
  gb_list_free(&workload->expectations);
  gb_list_free(&workload->restored);
}
