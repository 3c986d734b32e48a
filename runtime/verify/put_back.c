#include "runtime/verify/put_back.h"

#include "runtime/device/gpu.h"

static double largest_in(const gb_tensor *tensor) {
  gb_tally tally = {0};
  gb_tensor_sweep(tensor, (gb_sweep){GB_SWEEP_SURVEY, .x = 1}, &tally, GB_IGNORED);
  return tally.peak;
}

bool gb_would_be_wild(const gb_workload *workload, const gb_tensor *now, const gb_tensor *instead) {
  if (gb_is_float(now->view.dtype)) return false;
  int64_t longest = 0;
  for (gb_storage *storage = workload->heap->first; storage; storage = storage->next)
    longest = gb_max(longest, gb_layout_count(&storage->body.layout));
  return largest_in(instead) > fmax(largest_in(now), (double)longest);
}

bool gb_is_put_back(const gb_use *use) {
  return gb_original_of(use).storage &&
         (use->changes ? use->put_back : gb_log_entry_of(use->whole.storage)->put_back);
}

bool gb_put_back(const gb_workload *workload, gb_error *err) {
  if (!workload->log->puts_back) return true;
  gb_drop_moved(workload->log);
  GB_EACH (use, workload->uses) {
    gb_tensor original = gb_original_of(use);
    if (gb_is_put_back(use) &&
        !(use->rests && workload->device->sampling && !workload->tries_other_data) &&
        !gb_tensor_copy(workload->heap, &use->whole, &original, err))
      return false;
  }
  return true;
}

/* Learning */

typedef struct {
  gb_use *use;
  gb_tensor left; /* by the first call */
} candidate;
typedef GB_LIST(candidate) candidates;

/* A call that is right leaves `*right` set. Only what is worse than a wrong answer fails. */
static bool try_call(gb_workload *workload, bool *right, gb_error *err) {
  gb_accuracy accuracy = workload->proof.accuracy;
  workload->diagnosis->muted++;
  *right = gb_workload_prove_once(workload, err);
  workload->diagnosis->muted--;
  if (!*right) workload->proof.accuracy = accuracy;
  return *right || (err->status == GB_WRONG && workload->guards_held) ||
         (err->status == GB_ERROR && workload->recover(workload->context));
}

static bool leave_alone(gb_workload *workload, candidate *c, gb_error *err) {
  c->use->put_back = false;
  return !gb_tensor_is_live(&c->use->whole) ||
         gb_tensor_copy(workload->heap, &c->use->whole, &c->left, err);
}

/* A table that only the first call fills is still at its original. */
static bool leave_tables_alone(gb_workload *workload, candidates *all, gb_error *err) {
  GB_EACH (c, *all) {
    gb_tensor original = gb_original_of(c->use);
    int64_t changes = 0;
    if (c->use->put_back && original.storage &&
        !gb_count_differences(&c->use->whole, &original, &changes, err))
      return false;
    if (!changes && !leave_alone(workload, c, err)) return false;
  }
  return true;
}

/* Integers are not put back where that could do harm. Their old values may be wild indices. And if
 * each call is passed other numbers, a barrier may be waiting on a count of all calls. */
static bool is_safe(const gb_workload *workload, const candidate *c, bool keeps_changing) {
  gb_tensor original = gb_original_of(c->use);
  bool may_be_a_barrier = keeps_changing && c->use->changes <= 4096 &&
                          workload->proof.last_arguments != workload->proof.arguments;
  return gb_is_float(original.view.dtype) ||
         !(may_be_a_barrier || gb_would_be_wild(workload, &c->left, &original));
}

/* Copying a large tensor would empty the caches. That is spared where a call makes the same few
 * changes each time, as it does to a KV cache. */
static bool may_rest(const gb_use *use) {
  return gb_tensor_bytes(&use->whole) > 256 << 10 &&
         64 * use->changes < gb_tensor_count(&use->whole);
}

static bool choose(gb_workload *workload, candidates *all, gb_error *err) {
  bool right;
  if (!try_call(workload, &right, err)) return false;
  workload->unbatched = !right;
  workload->log->puts_back = true;
  GB_EACH (c, *all) {
    int64_t changes = 0;
    if (!gb_original_of(c->use).storage) continue;
    if (!gb_count_differences(&c->use->whole, &c->left, &changes, err)) return false;
    c->use->put_back = !right || is_safe(workload, c, changes);
    c->use->rests = right && !changes && may_rest(c->use);
  }
  if (!try_call(workload, &right, err)) return false;
  if (!right && !(leave_tables_alone(workload, all, err) && try_call(workload, &right, err)))
    return false;
  if (right) return true;
  workload->unbatched = false;
  GB_EACH (c, *all)
    if (!leave_alone(workload, c, err)) return false;
  return gb_workload_prove_once(workload, err);
}

bool gb_learn_put_back(gb_workload *workload, gb_error *err) {
  candidates all = {0};
  bool ok = true;
  GB_EACH (use, workload->uses) {
    candidate c = {use};
    if (!ok || !use->changes || !gb_original_of(use).storage) continue;
    ok = gb_tensor_duplicate(workload->heap, &use->whole, &c.left, err) ||
         err->cause == GB_CAUSE_NO_MEMORY;
    if (c.left.storage) gb_list_push(&all, c);
  }
  ok = ok && (!all.count || choose(workload, &all, err));
  GB_EACH (c, all) {
    gb_log_entry_of(c->use->whole.storage)->put_back |= c->use->put_back;
    workload->proof.may_remember |= !c->use->put_back;
    gb_tensor_release(&c->left);
  }
  free(all.items);
  return ok;
}

/* Other data */

static bool copy_all(gb_heap *heap, bool to_originals, gb_error *err) {
  for (gb_storage *storage = heap->first; storage; storage = storage->next) {
    const gb_log_entry *entry = gb_log_entry_of(storage);
    gb_tensor both[] = {gb_elements_of(storage), entry->original};
    if (entry->put_back && gb_tensor_is_live(&entry->original) &&
        !gb_tensor_copy(heap, &both[to_originals], &both[!to_originals], err))
      return false;
  }
  return true;
}

bool gb_put_all_back(gb_heap *heap, gb_error *err) { return copy_all(heap, false, err); }
bool gb_renew_originals(gb_heap *heap, gb_error *err) { return copy_all(heap, true, err); }

/* The end of a measurement */

/* Exchanges the tensor's contents with those of `from`, and moves that copy to `to`. */
static bool exchange(const gb_use *use, gb_tensor *from, gb_tensor *to, gb_error *err) {
  gb_tensor_release(to);
  *to = *from;
  *from = (gb_tensor){0};
  return gb_tensor_sweep(&use->whole, (gb_sweep){GB_SWEEP_SWAP, .b = to->view}, NULL, err);
}

bool gb_lend_left(const gb_use *use, gb_error *err) {
  gb_log_entry *entry = gb_log_entry_of(use->whole.storage);
  if (!gb_tensor_is_live(&entry->left)) return true;
  entry->lent_left = true;
  return exchange(use, &entry->left, &entry->original, err);
}

bool gb_lend_indices(const gb_workload *workload, const gb_use *use, gb_error *err) {
  const gb_tensor *left = &gb_log_entry_of(use->whole.storage)->left;
  return !gb_tensor_is_live(left) || !gb_would_be_wild(workload, left, &use->whole) ||
         gb_overlaps_declared(workload, &use->whole) || gb_lend_left(use, err);
}

static bool is_an_output(gb_workload *const *sides, size_t count, const gb_tensor *tensor) {
  const gb_tensor *out;
  for (size_t i = 0; i < count; i++)
    for (size_t j = 0; (out = gb_workload_output(sides[i], j)); j++)
      if (!out->storage->internal && gb_tensors_may_overlap(out, tensor)) return true;
  return false;
}

/* The function may keep a note that it has filled such a tensor, and would be wrong from then on.
 */
static bool is_left_alone(gb_workload *const *sides, size_t count, const gb_use *use) {
  for (size_t i = 0; i < count; i++) {
    const gb_use *theirs = gb_use_of(sides[i], use->whole.storage);
    if (theirs && theirs->changes && !theirs->put_back && sides[i]->proof.passed) return true;
  }
  return false;
}

/* Memory that has not changed is not written, as it may be read-only or a file's. */
static bool bring_back(gb_heap *heap, const gb_tensor *tensor, const gb_tensor *copy,
                       gb_error *err) {
  int64_t changes;
  return !gb_tensor_is_live(tensor) || !gb_tensor_is_live(copy) ||
         (gb_count_differences(tensor, copy, &changes, err) &&
          (!changes || gb_tensor_copy(heap, tensor, copy, err)));
}

bool gb_undo_changes(const gb_workload *workload, gb_error *err) {
  gb_drop_moved(workload->log);
  GB_EACH (use, workload->uses) {
    gb_tensor original = gb_original_of(use);
    if (gb_is_undeclared(workload, use->whole.storage) &&
        !bring_back(workload->heap, &use->whole, use->changes ? &original : &use->before, err))
      return false;
  }
  GB_EACH (restored, workload->restored)
    if (!bring_back(workload->heap, &restored->tensor, &restored->saved, err)) return false;
  return true;
}

/* Tensors of a caller's may overlap, so those are copied, and not exchanged. */
static bool leave_use_as_found(const gb_workload *workload, const gb_use *use, gb_error *err) {
  gb_log_entry *entry = gb_log_entry_of(use->whole.storage);
  gb_tensor original = gb_original_of(use);
  if (!original.storage || (original.storage->serial < workload->born && !entry->lent_left))
    return bring_back(workload->heap, &use->whole, &use->before, err);
  if (use->whole.storage->foreign && !use->whole.storage->loan.give_back)
    return bring_back(workload->heap, &use->whole, &original, err);
  original.storage->lifetime = GB_FOR_CASE;
  return exchange(use, &entry->original, &entry->left, err);
}

bool gb_leave_as_found(gb_workload *const *sides, size_t count, bool ended_well, gb_error *err) {
  bool ok = true;
  gb_drop_moved(sides[0]->log);
  for (size_t i = count; i--;) {
    if (!gb_workload_is_checked(sides[i])) continue;
    GB_EACH (use, sides[i]->uses)
      if (!use->holds_result && !is_left_alone(sides, count, use) &&
          !is_an_output(sides, count, &use->whole))
        ok = ok && leave_use_as_found(sides[0], use, err);
    GB_EACH (restored, sides[i]->restored)
      if (!ended_well || !(restored->judged || is_an_output(sides, count, &restored->tensor)))
        ok = ok && bring_back(sides[i]->heap, &restored->tensor, &restored->saved, err);
  }
  return ok;
}

void gb_stop_putting_back(const gb_workload *any) {
  gb_heap *heap = any->heap;
  any->log->puts_back = false;
  for (gb_storage *storage = heap->first; storage; storage = storage->next)
    gb_log_entry_of(storage)->put_back = gb_log_entry_of(storage)->lent_left = false;
}
