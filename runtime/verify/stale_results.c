/* Whether a function writes all of what it returns, or relies on what that memory held. */
#include "runtime/verify/returns.h"
#include "runtime/verify/uses.h"

#include <malloc.h>

/* Memory that the call did not make */

static bool is_older(const gb_workload *workload, gb_storage *storage) {
  return !storage->internal &&
         (storage->serial < workload->born || gb_use_of(workload, storage) ||
          !gb_is_undeclared(workload, storage) || gb_log_entry_of(storage)->preexists);
}

bool gb_must_spare(const gb_workload *workload, const gb_tensor *result) {
  GB_EACH (address, workload->written_results)
    if (*address == result->view.data) return false;
  for (gb_storage *storage = workload->heap->first; storage; storage = storage->next)
    if (gb_tensors_may_overlap(&(gb_tensor){storage, storage->body}, result) &&
        is_older(workload, storage))
      return true;
  return !gb_may_overwrite(workload, result);
}

/* A result that was given other values, and what it held. */
typedef struct {
  gb_tensor memory, held;
} altered;
typedef GB_LIST(altered) alterations;

static altered *alteration_at(const alterations *all, const gb_tensor *result) {
  GB_EACH (a, *all)
    if (a->held.storage && a->memory.view.data == result->view.data) return a;
  return NULL;
}

static bool alter(gb_workload *workload, const gb_tensor *result, alterations *all, gb_error *err) {
  if (!gb_may_overwrite(workload, result)) {
    gb_workload_doubt(workload,
                      "%s lies in a file or in read-only memory, so it cannot be poisoned",
                      gb_storage_name(result->storage).text);
    return true;
  }
  altered a = {gb_tensor_over(workload->heap, workload->device, result->view, NULL)};
  a.memory.storage->internal = true;
  bool ok = gb_tensor_duplicate(workload->heap, result, &a.held, err);
  gb_list_push(all, a);
  if (gb_layout_may_overlap(&result->view.layout))
    return ok && gb_tensor_sweep(result, (gb_sweep){GB_SWEEP_SET}, NULL, err);
  return ok && gb_tensor_sweep(result, (gb_sweep){GB_SWEEP_SPOIL}, NULL, err);
}

/* From now on it is an output like any other. */
static void accept_as_output(gb_workload *workload, altered *a) {
  gb_list_push(&workload->written_results, a->memory.view.data);
  gb_tensor_release(&a->held);
  GB_EACH (use, workload->uses) {
    use->holds_result |= gb_tensors_may_overlap(&use->whole, &a->memory);
    if (use->whole.view.data != a->memory.view.data ||
        gb_tensor_count(&use->whole) != gb_tensor_count(&a->memory))
      continue;
    use->changes = 0;
    gb_release_copy(workload, &use->before);
    gb_forget_history(gb_log_entry_of(use->whole.storage));
  }
}

/* After a right call. Sets `*open` if some altered memory has yet to come back. */
static bool look_at_results(gb_workload *workload, alterations *all, bool *open, gb_error *err) {
  GB_EACH (e, workload->expectations) {
    if (!e->returned || !e->spared || !gb_tensor_count(&e->out) ||
        gb_overlaps_declared(workload, &e->out))
      continue;
    altered *a = alteration_at(all, &e->out);
    if (a) accept_as_output(workload, a);
    if (!a && !alter(workload, &e->out, all, err)) return false;
  }
  *open = false;
  GB_EACH (a, *all) *open |= a->held.storage != NULL;
  return true;
}

static bool is_changed_in_place(const gb_workload *workload, const alterations *all) {
  GB_EACH (a, *all)
    GB_EACH (use, workload->uses)
      if (use->changes && gb_tensors_may_overlap(&use->whole, &a->memory)) return true;
  return false;
}

bool gb_test_older_results(gb_workload *workload, gb_error *err) {
  enum { MOST_CALLS = 32 };
  alterations all = {0};
  bool open = false, ok = look_at_results(workload, &all, &open, err);
  bool in_place = is_changed_in_place(workload, &all);
  workload->diagnosis->muted++;
  for (int call = 0; ok && open && call < MOST_CALLS; call++)
    ok = gb_workload_prove_once(workload, err) && look_at_results(workload, &all, &open, err);
  workload->diagnosis->muted--;
  if (ok && open)
    gb_workload_doubt(workload,
                      "it returns memory that it did not make, and was not seen to write");
  GB_EACH (a, all) {
    if (a->held.storage) gb_tensor_copy(workload->heap, &a->memory, &a->held, GB_IGNORED);
    gb_tensor_release(&a->held);
    gb_tensor_release(&a->memory);
  }
  free(all.items);
  if (ok || err->status != GB_WRONG) return ok;
  return in_place ||
         gb_fail_within(
             err, "it returns memory that it does not write, such as an input; it is right at "
                  "first, and wrong once its earlier result was poisoned with other values: ");
}

/* Memory that it made */

typedef struct {
  gb_view view;
  gb_tensor held; /* absent if there was no room */
} earlier_result;

/* Memory that came back still poisoned may be an input, which gets back what it held. */
static bool prove_again(gb_workload *workload, bool *recycled, gb_error *err) {
  size_t count = workload->expectations.count;
  earlier_result *earlier = gb_alloc(count, sizeof *earlier);
  for (size_t i = 0; i < count; i++) {
    const gb_tensor *out = &workload->expectations.items[i].out;
    if (!workload->expectations.items[i].returned || gb_is_nowhere(out) ||
        workload->expectations.items[i].spared)
      continue;
    earlier[i].view = out->view;
    gb_tensor_duplicate(workload->heap, out, &earlier[i].held, GB_IGNORED);
  }
  bool ok = gb_workload_prove_once(workload, err);
  *recycled = true;
  for (size_t i = 0; i < count; i++) {
    const gb_tensor *out = &workload->expectations.items[i].out;
    if (!workload->expectations.items[i].returned) continue;
    bool same = out->view.data == earlier[i].view.data;
    *recycled &= same;
    if (!ok && err->status == GB_WRONG && same && earlier[i].held.storage)
      gb_tensor_copy(workload->heap, out, &earlier[i].held, GB_IGNORED);
    gb_tensor_release(&earlier[i].held);
  }
  free(earlier);
  return ok;
}

bool gb_prove_sparing_inputs(gb_workload *workload, gb_error *err) {
  return prove_again(workload, &(bool){false}, err);
}

/* A large block of the host's is new each time, and so all zeros, unless malloc is told to fill it.
 */
bool gb_refuse_stale_results(gb_workload *workload, gb_error *err) {
  enum { MOST_CALLS = 4, FILL_WITH_ONES = 0x100 };
  bool recycled = !workload->fetch, ok = true;
  for (int call = 0; ok && !recycled && call < MOST_CALLS; call++) {
    if (!call) mallopt(M_PERTURB, FILL_WITH_ONES);
    ok = prove_again(workload, &recycled, err);
    if (!call) mallopt(M_PERTURB, 0);
  }
  return ok ||
         (err->status == GB_WRONG &&
          gb_fail_within(err, "right at first, and wrong once its earlier result was poisoned: "));
}
