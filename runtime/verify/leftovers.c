#include "runtime/verify/leftovers.h"

static gb_tensor_text name_of(const gb_use *use) {
  return gb_tensor_describe(&(gb_tensor){use->whole.storage, use->whole.storage->body});
}

bool gb_change_leftovers(gb_workload *workload, int attempt, bool *changed, gb_error *err) {
  bool some = false;
  GB_EACH (use, workload->uses)
    some |=
        attempt ? gb_tensor_is_live(&gb_log_entry_of(use->whole.storage)->left) : use->inherited;
  GB_EACH (use, workload->uses) {
    gb_tensor original = gb_original_of(use);
    bool undoes = use->inherited ? original.storage && !attempt &&
                                       !gb_would_be_wild(workload, &use->whole, &original)
                                 : use->changes;
    if (!some || !gb_is_undeclared(workload, use->whole.storage)) continue;
    if (original.storage && undoes && !gb_tensor_copy(workload->heap, &use->whole, &original, err))
      return false;
    if (attempt && !gb_lend_left(use, err)) return false;
    gb_release_copy(workload, &use->before);
    use->changes = 0;
  }
  *changed = some;
  if (some) workload->proof.count = 0;
  return true;
}

typedef struct {
  bool passed;
  int64_t changes; /* to the tensor, by the call */
  gb_error failure;
} trial;

/* Proves the function with one tensor at its original. If that fails, or the function does not
 * write the tensor, it gets back what it held. */
static bool try_from_original(gb_workload *workload, const gb_use *use, bool call, trial *t,
                              gb_error *err) {
  gb_heap *heap = workload->heap;
  gb_tensor original = gb_original_of(use), held;
  gb_accuracy used = workload->proof.accuracy;
  *t = (trial){.passed = true};
  if (!original.storage) return true;
  if (!gb_tensor_duplicate(heap, &use->whole, &held, err)) return err->cause == GB_CAUSE_NO_MEMORY;
  original = gb_tensor_share(&original);
  bool ok = gb_tensor_copy(heap, &use->whole, &original, err);
  workload->diagnosis->muted++;
  t->passed = ok && (call ? gb_workload_prove_once(workload, &t->failure)
                          : gb_workload_check(workload, true, &t->failure));
  workload->diagnosis->muted--;
  if (ok && !t->passed && t->failure.status > GB_WRONG) {
    *err = t->failure;
    ok = false;
  }
  ok = ok && gb_count_differences(&use->whole, &original, &t->changes, err) &&
       ((t->passed && t->changes) || gb_tensor_copy(heap, &use->whole, &held, err));
  if (!t->passed) workload->proof.accuracy = used;
  gb_tensor_release(&original);
  gb_tensor_release(&held);
  return ok;
}

/* What an earlier measurement left may be this one's input, unless this one writes it too. */
bool gb_refuse_leftovers(gb_workload *workload, gb_error *err) {
  GB_EACH (use, workload->uses) {
    gb_tensor original = gb_original_of(use);
    if (!use->inherited || !original.storage) continue;
    bool by_a_side = original.storage->serial >= workload->born;
    if (!by_a_side && (!use->writable || gb_would_be_wild(workload, &use->whole, &original)))
      continue;
    trial t;
    if (!try_from_original(workload, use, true, &t, err)) return false;
    if (t.changes > use->changes) use->changes = t.changes;
    if (t.passed) continue;
    if (by_a_side || t.changes)
      return gb_fail_as(err, GB_WRONG,
                        "it is right only on what %s left in %s, of which it writes %lld elements "
                        "(if that is an input, list it in restore); without that, %s",
                        by_a_side ? "another side" : "an earlier proof", name_of(use).text,
                        (long long)t.changes, t.failure.message);
    if (!gb_workload_prove_once(workload, err)) return false;
  }
  return true;
}

/* A function that is only sometimes wrong passes by luck, with the cure or without it. */
static bool is_cure(gb_workload *workload, const gb_use *use, bool call) {
  enum { TRIALS = 3 };
  trial t;
  for (int i = 0; i < (call ? TRIALS : 1); i++)
    if (!try_from_original(workload, use, call, &t, GB_IGNORED) || !t.passed ||
        (call && t.changes && gb_workload_prove_once(workload, GB_IGNORED)))
      return false;
  return true;
}

/* A first call had its inputs whole, so only a judge that reads one afterwards can be misled. */
bool gb_blame_overwritten_input(gb_workload *workload, gb_error *wrong) {
  bool first = workload->proof.count == 1;
  GB_EACH (use, workload->uses) {
    bool call = !first || use->inherited;
    if (!gb_original_of(use).storage || (!call && !workload->judge) ||
        !is_cure(workload, use, call))
      continue;
    gb_error_prefix(
        wrong, "%s overwrote the input %s%s: ", use->changes ? "it" : "another function",
        name_of(use).text, call ? ", which belongs in restore" : " before the check read it");
    return true;
  }
  return false;
}
