#include "runtime/verify/proof.h"

#include "runtime/core/clock.h"
#include "runtime/verify/audit.h"
#include "runtime/verify/hiding.h"
#include "runtime/verify/leftovers.h"
#include "runtime/verify/poison.h"
#include "runtime/verify/returns.h"
#include "runtime/verify/vacuity.h"

bool gb_work_escaped(const char *sign, gb_error *err) {
  return gb_fail_as(err, GB_WRONG,
                    "work escapes the timed span, as it does from a thread that is not joined: %s "
                    "after the function had returned",
                    sign);
}

/* Only a float's impossible value shows what is still poison, and a judge does not look for it. */
static bool may_be_unwritten(const gb_workload *workload, gb_poison poison) {
  gb_tally tally;
  GB_EACH (e, workload->expectations)
    if (!gb_is_float(e->out.view.dtype) || gb_is_nowhere(&e->out) ||
        !gb_expectation_tally(workload->heap, e, &e->out, &tally, GB_IGNORED) || tally.peak > 1e30)
      return true;
  return workload->judge || poison != GB_IMPOSSIBLE;
}

/* Only a library can start a thread. One that has written every element is nearly done. */
bool gb_blame_late_work(gb_workload *workload, gb_poison poison, gb_error *wrong) {
  gb_device *device = workload->device;
  if (!device->foreign_work) return false;
  gb_pause(may_be_unwritten(workload, poison) ? 0.05 : 0.001);
  device->epoch++;
  workload->diagnosis->muted++;
  bool right =
      device->ops->synchronize(device, GB_IGNORED) && gb_workload_check(workload, true, GB_IGNORED);
  workload->diagnosis->muted--;
  return right && !gb_work_escaped("the output became right only", wrong);
}

/* A copy of the first output that is wrong, if there is room for one. */
typedef struct {
  const gb_expectation *expectation;
  gb_tensor copy;
  uint64_t wrong;
} attempt;

static attempt keep_attempt(gb_workload *workload) {
  attempt kept = {0};
  for (size_t i = 0; !kept.wrong && i < workload->expectations.count; i++) {
    const gb_expectation *e = &workload->expectations.items[i];
    gb_tally tally;
    if (!e->unordered && !gb_is_nowhere(&e->out) &&
        gb_expectation_tally(workload->heap, e, &e->out, &tally, GB_IGNORED) && tally.count &&
        gb_tensor_duplicate(workload->heap, &e->out, &kept.copy, GB_IGNORED))
      kept.expectation = e, kept.wrong = tally.count;
  }
  return kept;
}

/* Rounding that differs, as atomics' does, stays within the tolerance. */
static bool differs_from(const attempt *earlier) {
  if (!earlier->wrong || gb_is_nowhere(&earlier->expectation->out)) return false;
  gb_sweep sweep = earlier->expectation->allowance.rule;
  gb_tally tally;
  sweep.b = earlier->copy.view;
  if (!gb_is_float(sweep.b.dtype)) sweep.op = GB_SWEEP_DIFFER;
  return gb_tensor_sweep(&earlier->expectation->out, sweep, &tally, GB_IGNORED) &&
         10 * tally.count >= earlier->wrong;
}

static void say_it_varies(const gb_workload *workload, const attempt *first, gb_error *wrong) {
  bool named = first->expectation && workload->expectations.count > 1;
  char *text = gb_format(
      "%s%sdifferent from call to call, as with a race or memory that is read before it is set",
      named ? gb_storage_name(first->expectation->out.storage).text : "", named ? " is " : "");
  gb_add_pattern(wrong, text);
  free(text);
}

/* Calls it again, and adds how often it is wrong. False if it is wrong every time. */
static bool say_how_often(gb_workload *workload, gb_error *wrong) {
  enum { CALLS = 20, CALLS_IF_ALWAYS = 8 };
  int calls = 1, failures = 1;
  gb_error again = {GB_WRONG};
  attempt first = keep_attempt(workload);
  bool varies = false;
  for (double start = gb_now();
       calls < (varies ? CALLS : CALLS_IF_ALWAYS) && gb_now() - start < 0.1; calls++) {
    failures += !gb_prove_sparing_inputs(workload, &again);
    if (again.status != GB_WRONG) break;
    varies = varies || failures <= calls || differs_from(&first);
  }
  gb_tensor_release(&first.copy);
  if (varies) say_it_varies(workload, &first, wrong);
  if (again.status > GB_WRONG) *wrong = again;
  if (again.status == GB_WRONG && failures < calls)
    gb_error_prefix(wrong, "wrong in %d of %d calls: ", failures, calls);
  return again.status > GB_WRONG || failures < calls;
}

/* Foreign code may hold a reference as an input, without being passed it. */
static void blame_hidden_reference(gb_workload *workload, gb_error *wrong) {
  gb_error again;
  if (!gb_has_hidden_references(workload)) return;
  if (gb_reveal_references(workload, &again) && gb_prove_sparing_inputs(workload, &again))
    gb_error_prefix(wrong, "it is right only if it can read its reference, which strict hides (if "
                           "that is an input too, give a clone as the reference): ");
  else if (again.status > GB_WRONG)
    *wrong = again;
}

/* A stray write stays, so later calls would say nothing more about it. */
static bool find_cause(gb_workload *workload, gb_error *wrong) {
  workload->diagnosis->muted++;
  if (wrong->status == GB_WRONG && workload->guards_held &&
      !gb_blame_late_work(workload, GB_IMPOSSIBLE, wrong) &&
      !gb_blame_overwritten_input(workload, wrong) && !say_how_often(workload, wrong))
    blame_hidden_reference(workload, wrong);
  workload->diagnosis->muted--;
  return false;
}

/* What other functions left may be in its way, or be missing. */
static bool prove_first(gb_workload *workload, gb_error *err) {
  if (gb_workload_prove_once(workload, err)) return true;
  gb_error first = *err;
  for (int attempt = 0; attempt < 2 && err->status == GB_WRONG && workload->guards_held;
       attempt++) {
    bool changed = false;
    if (!gb_change_leftovers(workload, attempt, &changed, err)) return false;
    workload->diagnosis->muted++;
    bool right = changed && gb_workload_prove_once(workload, err);
    workload->diagnosis->muted--;
    if (right) return true;
  }
  if (err->status == GB_WRONG) *err = first;
  return false;
}

bool gb_prove(gb_workload *workload, gb_error *err) {
  size_t known = workload->judged->count;
  if (workload->proof.passed) return true;
  if (!prove_first(workload, err)) return find_cause(workload, err);
  if (!gb_refuse_leftovers(workload, err) || !gb_test_older_results(workload, err)) return false;
  bool learned = workload->judged->count > known;
  if (gb_learn_put_back(workload, err) && (!learned || gb_workload_prove_once(workload, err)))
    return workload->proof.passed =
               gb_refuse_stale_results(workload, err) && gb_doubt_references(workload, err) &&
               (!workload->call_guarded || workload->call_guarded(workload->context, err));
  if (learned)
    gb_error_prefix(err, "with its outputs poisoned (list in restore any that is also an input): ");
  return find_cause(workload, err);
}

bool gb_prove_from_other_poisons(gb_workload *workload, gb_error *err) {
  gb_audit audit = {0};
  while (!audit.failures && gb_untried_poison(workload) != GB_IMPOSSIBLE)
    if (!gb_audit_call(&audit, workload, err)) return false;
  return gb_audit_conclude(&audit, workload, "calls", err);
}

bool gb_prove_again(gb_workload *workload, gb_error *err) {
  return gb_workload_prove_once(workload, err) || find_cause(workload, err);
}
