/* If the script has called one side before a contrast, a workspace already holds what that side
 * writes there. No call changes it then, so it passes for an input until other data shows
 * otherwise.
 */
#include "runtime/case/run.h"
#include "runtime/verify/uses.h"

/* A failure that is worse than a wrong answer is left in `err` too. */
static bool is_right_without(const gb_measurement *m, const gb_side *side, const gb_use *use,
                             const gb_tensor *held, gb_error *err) {
  gb_workload *workload = side->workload;
  gb_accuracy accuracy = workload->proof.accuracy;
  workload->diagnosis->muted++;
  bool right = gb_turn_to(m, side, err) && gb_tensor_copy(workload->heap, &use->whole, held, err) &&
               gb_tensor_sweep(&use->whole, (gb_sweep){GB_SWEEP_SPOIL}, NULL, err) &&
               gb_workload_prove_once(workload, err);
  workload->diagnosis->muted--;
  workload->proof.accuracy = accuracy;
  return right;
}

static bool hold_others_to(const gb_measurement *m, const gb_side *writer, const gb_use *use,
                           const gb_tensor *held, gb_error *err) {
  if (!is_right_without(m, writer, use, held, err))
    return err->status <= GB_WRONG && writer->workload->recover(writer->workload->context);
  for (const gb_side *side = m->sides; side < m->sides + m->count; side++) {
    if (side == writer || !gb_use_of(side->workload, use->whole.storage) ||
        !gb_workload_is_checked(side->workload) || is_right_without(m, side, use, held, err))
      continue;
    if (err->status == GB_WRONG)
      gb_error_prefix(err, "it is right only on what another side left in %s; without that, ",
                      gb_tensor_describe(&use->whole).text);
    return gb_fail_in_side(m->count, side, err);
  }
  return true;
}

bool gb_test_shared_workspaces(const gb_measurement *m, gb_error *err) {
  for (const gb_side *side = m->sides; side < m->sides + m->count; side++) {
    gb_workload *workload = side->workload;
    GB_EACH (use, workload->uses) {
      gb_tensor held = {0};
      if (!use->rewritten || !gb_is_float(use->whole.view.dtype) || !gb_tensor_is_live(&use->whole))
        continue;
      bool ok = gb_copy_if_room(workload, &use->whole, &held, err) &&
                (!held.storage || hold_others_to(m, side, use, &held, err));
      if (held.storage && gb_tensor_is_live(&use->whole))
        ok &= gb_tensor_copy(workload->heap, &use->whole, &held, ok ? err : GB_IGNORED);
      gb_release_copy(workload, &held);
      if (!ok) return false;
    }
  }
  return true;
}
