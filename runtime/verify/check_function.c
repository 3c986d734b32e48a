#include "runtime/verify/check_function.h"

#include "runtime/compare/guards.h"
#include "runtime/verify/leftovers.h"
#include "runtime/verify/vacuity.h"

bool gb_judge_watch(gb_workload *workload, gb_error *err) {
  for (gb_storage *storage = workload->heap->first; storage; storage = storage->next) {
    gb_watch watch = {storage->serial};
    if (storage->internal || !gb_is_bystander(workload, storage)) continue;
    if (!gb_digest(&(gb_tensor){storage, storage->body}, &watch.digest, err)) return false;
    gb_list_push(&workload->watches, watch);
  }
  return true;
}

static int by_falling_serial(const void *a, const void *b) {
  const gb_watch *x = a, *y = b;
  return (x->serial < y->serial) - (x->serial > y->serial);
}

/* NULL for an output, a restored tensor, or one that the call made. */
static gb_watch *watch_of(const gb_workload *workload, const gb_storage *storage) {
  return workload->watches.count
             ? bsearch(&(gb_watch){storage->serial}, workload->watches.items,
                       workload->watches.count, sizeof(gb_watch), by_falling_serial)
             : NULL;
}

/* An output that already held the right answer does not change, so weaker signs count where no
 * tensor shows a stronger one. */
typedef enum { NO_SIGN, WRITABLE, EARLIER_OUTPUT, SURE } output_sign;

static output_sign sign_of(const gb_workload *workload, const gb_storage *storage) {
  if (!storage->read || storage->internal) return NO_SIGN;
  const gb_use *use = gb_use_of(workload, storage);
  bool writable = use && use->writable;
  const gb_watch *watch = watch_of(workload, storage);
  if (!watch || watch->changed || (storage->was_output && writable)) return SURE;
  return storage->was_output ? EARLIER_OUTPUT : writable ? WRITABLE : NO_SIGN;
}

static bool note_changes(const gb_workload *workload, gb_error *err) {
  for (gb_storage *storage = workload->heap->first; storage; storage = storage->next) {
    gb_watch *watch = watch_of(workload, storage);
    uint64_t digest = 0;
    if (watch && !gb_digest(&(gb_tensor){storage, storage->body}, &digest, err)) return false;
    if (watch) watch->changed = digest != watch->digest;
    storage->read = false;
  }
  return true;
}

bool gb_judge_and_learn(gb_workload *workload, gb_error *err) {
  gb_heap *heap = workload->heap;
  uint64_t judging = heap->serial;
  if (!note_changes(workload, err) || !gb_workload_check(workload, false, err)) return false;
  output_sign strongest = WRITABLE;
  for (gb_storage *storage = heap->first; storage; storage = storage->next)
    if (storage->serial < judging && sign_of(workload, storage) > strongest)
      strongest = sign_of(workload, storage);
  gb_tensors outputs = {0};
  bool reads_others = false, wrote_unread = false;
  for (gb_storage *storage = heap->first; storage; storage = storage->next) {
    gb_tensor body = {storage, storage->body};
    const gb_watch *watch = watch_of(workload, storage);
    wrote_unread |= watch && watch->changed && !storage->read;
    if (storage->serial >= judging || storage->internal || !storage->read) continue;
    if (sign_of(workload, storage) != strongest) {
      reads_others = true;
      continue;
    }
    gb_list_push(&outputs, gb_tensor_share(&body));
    if (watch) gb_list_push(workload->judged, gb_tensor_share(&body));
    workload->has_loose_outputs |= storage->serial >= workload->called;
  }
  workload->has_loose_outputs |= !outputs.count || workload->compared_values;
  if (!outputs.count && !heap->dry && (wrote_unread || !workload->compared_values))
    gb_workload_doubt(workload, "the check reads no tensor that the function wrote");
  bool ok = !outputs.count || gb_doubt_judge(workload, &outputs, reads_others, err);
  gb_tensors_free(&outputs);
  return ok;
}
