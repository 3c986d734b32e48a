#include "runtime/verify/vacuity.h"

#include "runtime/verify/returns.h"

static bool is_testable(const gb_workload *workload) {
  return !workload->heap->dry && !*workload->proof.doubt;
}

/* Data that must stay exactly as it was is a real check beside one that must change. */
bool gb_doubt_idle_pass(gb_workload *workload, gb_error *err) {
  if (!is_testable(workload) || !gb_workload_needs_preparing(workload)) return true;
  const gb_tensor *unchanged = NULL;
  bool some_fail = false;
  GB_EACH (expectation, workload->expectations) {
    gb_tally tally;
    if (!gb_expectation_tally(workload->heap, expectation, &expectation->out, &tally, err))
      return false;
    some_fail |= tally.count > 0;
    if (tally.peak == 0) unchanged = &expectation->out;
    if (!tally.count && tally.peak > 0)
      gb_workload_doubt(workload,
                        "%s passes with no call at all: its update is %.2g of the tolerance; use a "
                        "larger step or a smaller tolerance",
                        gb_tensor_describe(&expectation->out).text, tally.peak);
  }
  if (unchanged && !some_fail)
    gb_workload_doubt(workload, "%s passes with no call at all: it starts as its reference",
                      gb_tensor_describe(unchanged).text);
  return true;
}

static bool is_all_zero(const gb_tensor *tensor, bool *zero, gb_error *err) {
  gb_tally tally;
  if (!gb_tensor_sweep(tensor, (gb_sweep){GB_SWEEP_SURVEY, .x = 1}, &tally, err)) return false;
  *zero = !tally.count && !tally.rest;
  return true;
}

/* Zeros are a true answer where the function is meant to clear something. */
static bool doubt_zero_inputs(gb_workload *workload, const gb_tensor *out, gb_error *err) {
  GB_EACH (use, workload->uses) {
    gb_storage *storage = use->whole.storage;
    gb_tensor input = {storage, storage->body};
    bool zero;
    if (!gb_tensor_is_live(&input) || !gb_tensor_count(&input) ||
        gb_workload_has_output(workload, storage))
      continue;
    if (!is_all_zero(&input, &zero, err)) return false;
    if (zero)
      gb_workload_doubt(workload,
                        "the answer for %s is all zeros, as the input %s is, so almost any kernel "
                        "would pass",
                        gb_tensor_describe(out).text, gb_tensor_describe(&input).text);
  }
  return true;
}

/* A lone sum may cancel to within its allowance by luck, but hardly to a thousandth of that. */
static bool doubt_wide_scale(gb_workload *workload, const gb_expectation *expectation,
                             gb_error *err) {
  const gb_tensor *out = &expectation->out;
  gb_layout one = gb_layout_flat(1);
  gb_tensor zeros = {0};
  gb_tally tally;
  bool ok = gb_tensor_make_internal(workload->heap, gb_tensor_device(out), out->view.dtype, &one,
                                    &zeros, err) &&
            gb_tensor_sweep(&zeros, (gb_sweep){GB_SWEEP_SET}, NULL, err);
  zeros.view.layout = (gb_layout){1, {gb_tensor_count(out)}, {0}};
  ok = ok && gb_expectation_tally(workload->heap, expectation, &zeros, &tally, err);
  if (ok && tally.peak <= (gb_tensor_count(out) == 1 ? 1e-3 : 1))
    gb_workload_doubt(workload, "the scale for %s is so large that all zeros would pass",
                      gb_tensor_describe(out).text);
  gb_tensor_release(&zeros);
  return ok;
}

/* A copy of a result is not what the face's function reads. */
static bool doubt_test(gb_workload *workload, size_t index, gb_error *err) {
  const gb_expectation *expectation = &workload->expectations.items[index];
  const gb_tensor *out = &expectation->out;
  gb_tensor right;
  if (expectation->staged.storage || expectation->spared || !gb_tensor_count(out)) return true;
  if (!gb_tensor_duplicate(workload->heap, out, &right, err))
    return err->cause == GB_CAUSE_NO_MEMORY;
  bool ok = gb_tensor_sweep(out, (gb_sweep){GB_SWEEP_SPOIL}, NULL, err);
  if (ok && gb_test_result(workload, index, err))
    gb_workload_doubt(workload, "the check still passes when %s is spoiled",
                      gb_tensor_describe(out).text);
  else
    ok = ok && (err->status == GB_WRONG || workload->recover(workload->context));
  ok = ok && gb_tensor_copy(workload->heap, out, &right, err);
  gb_tensor_release(&right);
  return ok;
}

/* One such output is no sign of anything, as a gradient that is truly zero is all rounding. */
static void doubt_trusted(gb_workload *workload) {
  double least = INFINITY;
  GB_EACH (expectation, workload->expectations)
    least = fmin(least, expectation->trusted.given ? expectation->trusted.error : 0);
  if (least > 0.6)
    gb_workload_doubt(workload,
                      "as_good_as is %.0f %% off the reference, so almost any output would pass",
                      100 * least);
}

bool gb_doubt_references(gb_workload *workload, gb_error *err) {
  const gb_tensor *some = NULL;
  bool all_zero = true;
  if (!is_testable(workload) || !workload->expectations.count) return true;
  GB_EACH (expectation, workload->expectations) {
    if (expectation->tested && !doubt_test(workload, expectation_index, err)) return false;
    if (gb_tensor_count(&expectation->out)) some = &expectation->out;
    all_zero &= expectation->allowance.all_zero;
    if (expectation->is_own_reference && !gb_workload_restores(workload, expectation->out.storage))
      gb_workload_doubt(workload, "%s is its own reference",
                        gb_tensor_describe(&expectation->out).text);
    if (expectation->allowance.all_nan)
      gb_workload_doubt(workload, "the reference for %s is all NaN",
                        gb_tensor_describe(&expectation->out).text);
    if (expectation->allowance.scale == GB_SCALE_GIVEN && !expectation->allowance.all_zero &&
        !doubt_wide_scale(workload, expectation, err))
      return false;
  }
  doubt_trusted(workload);
  if (!some)
    gb_workload_doubt(workload, "%s is empty, so nothing was compared",
                      gb_tensor_describe(&workload->expectations.items[0].out).text);
  return !some || !all_zero || doubt_zero_inputs(workload, some, err);
}

/* Runs the judge on `out` as it is now, and then puts `right` back. */
static bool try_judge(gb_workload *workload, const gb_tensor *out, const gb_tensor *right,
                      const char *how, gb_error *err) {
  if (!is_testable(workload)) return gb_tensor_copy(workload->heap, out, right, err);
  if (workload->judge(workload->context, true, err))
    gb_workload_doubt(workload, "the check still passes when %s is %s",
                      gb_tensor_describe(out).text, how);
  else if (err->status > GB_WRONG)
    return false;
  return gb_tensor_copy(workload->heap, out, right, err);
}

static bool spoil_each_way(gb_workload *workload, const gb_tensor *out, bool with_zeros,
                           gb_error *err) {
  gb_heap *heap = workload->heap;
  bool is_float = gb_is_float(out->view.dtype);
  const char *spoilt = is_float                     ? "doubled"
                       : out->view.dtype == GB_BOOL ? "inverted"
                                                    : "off by one";
  gb_tensor right;
  if (!gb_tensor_duplicate(heap, out, &right, err)) return err->cause == GB_CAUSE_NO_MEMORY;
  bool ok = gb_tensor_sweep(out, (gb_sweep){GB_SWEEP_SPOIL}, NULL, err) &&
            try_judge(workload, out, &right, spoilt, err);
  if (ok && is_float)
    ok = gb_poison_blindly(out, 0, err) && try_judge(workload, out, &right, "all NaN", err);
  if (ok && with_zeros)
    ok = gb_tensor_sweep(out, (gb_sweep){GB_SWEEP_SET}, NULL, err) &&
         try_judge(workload, out, &right, "all zeros", err);
  for (size_t i = 0; ok && i < workload->restored.count; i++) {
    const gb_restored *restored = &workload->restored.items[i];
    if (restored->tensor.storage == out->storage)
      ok = gb_tensor_copy(heap, &restored->tensor, &restored->saved, err) &&
           try_judge(workload, out, &right, "left as it was before the call", err);
  }
  gb_tensor_release(&right);
  return ok;
}

static bool doubt_outputs(gb_workload *workload, const gb_tensors *outputs, bool reads_others,
                          gb_error *err) {
  const gb_tensor *some = NULL;
  bool all_zero = true, zero;
  GB_EACH (out, *outputs) {
    if (!gb_tensor_count(out) || !gb_tensor_is_live(out)) continue;
    some = out;
    if (!is_all_zero(out, &zero, err) || !spoil_each_way(workload, out, !zero, err)) return false;
    all_zero &= zero;
  }
  if (!some)
    gb_workload_doubt(workload, "%s is empty, so nothing was compared",
                      gb_tensor_describe(outputs->items).text);
  if (!some || !all_zero) return true;
  if (!doubt_zero_inputs(workload, some, err)) return false;
  if (reads_others)
    gb_workload_doubt(workload, "the check passes %s, which is all zeros",
                      gb_tensor_describe(some).text);
  return true;
}

/* The judge is run once more, so that what it leaves in Lua comes from the real outputs. */
bool gb_doubt_judge(gb_workload *workload, const gb_tensors *outputs, bool reads_others,
                    gb_error *err) {
  if (!is_testable(workload)) return true;
  gb_accuracy used = workload->proof.accuracy;
  workload->diagnosis->muted++;
  bool ok = doubt_outputs(workload, outputs, reads_others, err);
  workload->diagnosis->muted--;
  workload->proof.accuracy = used;
  return ok && workload->judge(workload->context, true, err);
}
