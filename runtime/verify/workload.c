#include "runtime/verify/workload.h"

#include "runtime/core/clock.h"
#include "runtime/verify/check_function.h"
#include "runtime/verify/poison.h"
#include "runtime/verify/put_back.h"
#include "runtime/verify/returns.h"
#include "runtime/verify/vacuity.h"

const char *const gb_check_names[] = {"reference", "function",       "guards",     "timed calls",
                                      "batches",   "changed inputs", "fresh data", "varied data",
                                      "memcheck",  "racecheck",      NULL};

void gb_workload_begin(gb_workload *workload) {
  workload->born = workload->heap->serial;
  workload->mappings = gb_alloc(1, sizeof *workload->mappings);
  workload->proof.accuracy = GB_NO_ACCURACY;
}

bool gb_workload_expect(gb_workload *workload, const gb_tensor *out, const gb_tensor *ref,
                        gb_tolerance tolerance, gb_error *err) {
  gb_expectation expectation;
  bool ok = gb_expectation_make(workload->heap, out, ref, tolerance, &expectation, err);
  if (ref->storage->loan.give_back || gb_log_entry_of(ref->storage)->retained)
    expectation.source = gb_tensor_share(ref);
  expectation.is_own_reference = out->view.data == ref->view.data && gb_tensor_count(out) &&
                                 !tolerance.unordered &&
                                 gb_layout_same_offsets(&out->view.layout, &ref->view.layout);
  gb_list_push(&workload->expectations, expectation);
  return ok;
}

bool gb_workload_share_references(gb_workload *workload, const gb_workload *earlier,
                                  gb_error *err) {
  enum { WORTH_A_LOOK = 64 << 20 };
  for (size_t i = 0; i < workload->expectations.count && i < earlier->expectations.count; i++) {
    gb_expectation *own = &workload->expectations.items[i];
    const gb_tensor *theirs = &earlier->expectations.items[i].ref;
    int64_t differences;
    if (gb_tensor_bytes(theirs) < WORTH_A_LOOK || own->borrowed || !theirs->storage->internal ||
        gb_tensor_device(theirs) != gb_tensor_device(&own->ref) ||
        theirs->view.dtype != own->ref.view.dtype ||
        !gb_layout_same_shape(&theirs->view.layout, &own->ref.view.layout))
      continue;
    if (!gb_count_differences(theirs, &own->ref, &differences, err)) return false;
    if (differences) continue;
    gb_tensor_release(&own->ref);
    own->ref = gb_tensor_share(theirs);
  }
  return true;
}

bool gb_workload_restore(gb_workload *workload, const gb_tensor *tensor, gb_error *err) {
  gb_tensor saved;
  if (!gb_tensor_duplicate(workload->heap, tensor, &saved, err)) return false;
  gb_list_push(&workload->restored, (gb_restored){gb_tensor_share(tensor), saved});
  return true;
}

const gb_tensor *gb_workload_output(const gb_workload *workload, size_t index) {
  if (workload->judge)
    return index < workload->judged->count ? &workload->judged->items[index] : NULL;
  return index < workload->expectations.count ? &workload->expectations.items[index].out : NULL;
}

bool gb_workload_has_output(const gb_workload *workload, const gb_storage *storage) {
  const gb_tensor *out;
  for (size_t i = 0; (out = gb_workload_output(workload, i)); i++)
    if (out->storage == storage) return true;
  return false;
}

bool gb_workload_restores(const gb_workload *workload, const gb_storage *storage) {
  GB_EACH (item, workload->restored)
    if (item->tensor.storage == storage) return true;
  return false;
}

bool gb_is_undeclared(const gb_workload *workload, const gb_storage *storage) {
  return !gb_workload_has_output(workload, storage) && !gb_workload_restores(workload, storage);
}

static bool add_digest(const gb_tensor *tensor, uint64_t *digest, gb_error *err) {
  uint64_t own;
  if (!gb_digest(tensor, &own, err)) return false;
  *digest = gb_random_bits(*digest, own);
  return true;
}

/* What a judge reads may be in-place data, which is restored instead of poisoned. */
bool gb_workload_digest(const gb_workload *workload, uint64_t *digest, gb_error *err) {
  const gb_tensor *out;
  *digest = 0;
  for (size_t i = 0; (out = gb_workload_output(workload, i)); i++)
    if (!gb_is_nowhere(out) && !add_digest(out, digest, err)) return false;
  for (size_t i = 0; workload->judge && i < workload->restored.count; i++)
    if (!add_digest(&workload->restored.items[i].tensor, digest, err)) return false;
  return true;
}

void gb_workload_doubt(gb_workload *workload, const char *format, ...) {
  if (*workload->proof.doubt) return;
  va_list args;
  va_start(args, format);
  vsnprintf(workload->proof.doubt, sizeof workload->proof.doubt, format, args);
  va_end(args);
}

bool gb_workload_prepare(const gb_workload *workload, gb_error *err) {
  if (!gb_put_back(workload, err)) return false;
  GB_EACH (restored, workload->restored)
    if (!gb_tensor_copy(workload->heap, &restored->tensor, &restored->saved, err)) return false;
  return !workload->setup || workload->setup(workload->context, err);
}

/* An output that is a view of a larger tensor has gaps that hold other data, not paint. They are
 * copied before the call and after it, with whatever the call may write masked out. */
static bool copy_view_gaps(const gb_workload *workload, gb_tensors *copies, gb_error *err) {
  gb_tensors writable = {0};
  GB_EACH (expectation, workload->expectations) gb_list_push(&writable, expectation->out);
  GB_EACH (item, workload->restored) gb_list_push(&writable, item->tensor);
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

static bool check_expectations(gb_workload *workload, gb_error *err) {
  gb_text wrong = {0};
  bool ok = true;
  for (size_t i = 0; ok && i < workload->expectations.count; i++) {
    gb_expectation *expectation = &workload->expectations.items[i];
    if (expectation->tested ? gb_test_result(workload, i, err)
                            : gb_check_output(workload->diagnosis, workload->heap, expectation,
                                              &workload->proof.accuracy, err))
      continue;
    ok = err->status == GB_WRONG;
    gb_text_printf(&wrong, "%s%s", wrong.length ? "\n" : "", err->message);
  }
  if (ok && wrong.length) ok = gb_fail_as(err, GB_WRONG, "%s", wrong.data);
  gb_text_free(&wrong);
  return ok;
}

bool gb_workload_check(gb_workload *workload, bool repeat, gb_error *err) {
  const gb_workload *outer = workload->diagnosis->workload;
  workload->diagnosis->workload = workload;
  bool ok = workload->judge ? workload->judge(workload->context, repeat, err)
                            : check_expectations(workload, err);
  workload->diagnosis->workload = outer;
  return ok;
}

/* What `setup` reads is an input too. */
static bool record_preparation(gb_workload *workload, gb_error *err) {
  gb_recording setup = {gb_note_setup_use, false, workload};
  workload->log->recording = workload->proof.count ? NULL : &setup;
  bool ok = gb_workload_prepare(workload, err);
  if (!workload->proof.count) workload->proof.setup_arguments = setup.hash;
  workload->log->recording = NULL;
  return ok;
}

static bool call_once(gb_workload *workload, int64_t position, gb_error *err) {
  double start = gb_now();
  bool ok = workload->call(workload->context, position, err);
  workload->issue_seconds = gb_now() - start;
  return ok;
}

/* A function that does other things in a later call remembers something of the first. */
static bool record_call(gb_workload *workload, gb_error *err) {
  gb_device *device = workload->device;
  gb_proof *proof = &workload->proof;
  bool first = !proof->count;
  if (first) gb_drop_moved(workload->log);
  if (first && !gb_save_named_inputs(workload, err)) return false;
  workload->called = workload->heap->serial;
  gb_recording call = {gb_note_use, true, workload};
  gb_mark before = gb_log_mark(workload->log);
  workload->log->recording = &call;
  bool ok = call_once(workload, GB_CALL_PROOF, err);
  workload->log->recording = NULL;
  if (first) {
    free(proof->user_code.items);
    proof->user_code = gb_user_code_since(workload->log, before);
    proof->arguments = call.hash;
    proof->touched = call.touched;
  }
  workload->spoilt_constant |= !ok && err->status == GB_WRONG && call.operands;
  gb_drop_moved(workload->log);
  proof->last_arguments = call.hash;
  proof->may_remember |=
      call.ran_stateful || call.hash != proof->arguments || call.touched != proof->touched;
  return ok && device->ops->synchronize(device, err) &&
         (!first || gb_note_changes(workload, err)) && gb_fetch_results(workload, err);
}

/* Restoring comes after the poison, and so undoes that of in-place data. */
bool gb_workload_prove_once(gb_workload *workload, gb_error *err) {
  bool first = !workload->proof.count,
       can_test_idle = workload->proof.count == (workload->fetch ? 1 : 0);
  gb_tensors gaps = {0};
  bool ok = gb_poison_outputs(workload, 0, err) && record_preparation(workload, err) &&
            (!can_test_idle || gb_doubt_idle_pass(workload, err)) &&
            copy_view_gaps(workload, &gaps, err) &&
            (!first || !workload->judge || gb_judge_prepare(workload, err)) &&
            record_call(workload, err) && gb_check_paint(workload->heap, err) &&
            check_view_gaps(workload, &gaps, err);
  gb_tensors_free(&gaps);
  workload->proof.count++;
  workload->guards_held = ok;
  return ok && (first && workload->judge ? gb_judge_and_learn(workload, err)
                                         : gb_workload_check(workload, !first, err));
}

bool gb_workload_produce_outputs(gb_workload *workload, bool by_references, gb_error *err) {
  if (!gb_workload_prepare(workload, err)) return false;
  if (!by_references) return call_once(workload, GB_CALL_PLAIN, err);
  GB_EACH (expectation, workload->expectations)
    if (!expectation->returned &&
        !gb_tensor_copy(workload->heap, &expectation->out, &expectation->ref, err))
      return false;
  return true;
}

void gb_workload_free(gb_workload *workload) {
  GB_EACH (expectation, workload->expectations) gb_expectation_free(expectation);
  GB_EACH (item, workload->restored) {
    gb_tensor_release(&item->tensor);
    gb_tensor_release(&item->saved);
  }
  GB_EACH (use, workload->uses) {
    gb_tensor_release(&use->whole);
    gb_tensor_release(&use->before);
  }
  if (workload->mappings) free(workload->mappings->items);
  free(workload->mappings);
  gb_list_free(&workload->uses);
  gb_list_free(&workload->written_results);
  gb_list_free(&workload->proof.user_code);
  gb_list_free(&workload->candidates);
  gb_list_free(&workload->expectations);
  gb_list_free(&workload->restored);
}
