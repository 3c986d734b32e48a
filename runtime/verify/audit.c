#include "runtime/verify/audit.h"

#include "runtime/verify/leftovers.h"
#include "runtime/verify/proof.h"
#include "runtime/verify/returns.h"

/* An integer's poison differs from call to call, so none can be right for long. */
bool gb_audit_poison(const gb_audit *audit, const gb_workload *workload, gb_error *err) {
  const gb_tensor *out;
  if (!gb_fetch_results_to_poison(workload, err)) return false;
  for (size_t i = 0; (out = gb_workload_output(workload, i)); i++) {
    if (gb_is_nowhere(out)) continue;
    const gb_expectation *expectation = workload->judge ? NULL : &workload->expectations.items[i];
    bool ok = !expectation ? gb_poison_blindly(out, GB_BLIND_POISON, err)
              : gb_is_float(out->view.dtype)
                  ? gb_expectation_poison(expectation, err)
                  : gb_poison_blindly(out, GB_BLIND_POISON + (uint64_t)audit->calls, err);
    if (!ok) return false;
  }
  return gb_reset_scratch(workload, err);
}

/* A judge may itself change what it reads. */
static bool check_in_full(gb_audit *audit, gb_workload *workload, uint64_t digest, gb_error *err) {
  uint64_t again = digest;
  workload->diagnosis->muted += audit->failures > 0;
  bool right = gb_workload_check(workload, true, err);
  workload->diagnosis->muted -= audit->failures > 0;
  if (!right) {
    if (err->status == GB_WRONG && !audit->failures)
      audit->explained = gb_blame_late_work(workload, err);
    return false;
  }
  if (workload->device->foreign_work && !workload->judge &&
      !gb_workload_digest(workload, &again, err))
    return false;
  audit->explained |= again != digest && !audit->failures;
  return again == digest || gb_work_escaped("the output was still changing", err);
}

bool gb_audit_check(gb_audit *audit, gb_workload *workload, gb_error *err) {
  uint64_t digest;
  bool read = gb_fetch_results(workload, err) && gb_workload_digest(workload, &digest, err);
  audit->calls++;
  if (read && audit->has_approved && digest == audit->approved) return true;
  if (read && check_in_full(audit, workload, digest, err)) {
    audit->has_approved = !workload->has_loose_outputs;
    audit->approved = digest;
    return true;
  }
  if (err->status != GB_WRONG) return false;
  if (!audit->failures++) audit->first = *err;
  return true;
}

bool gb_audit_conclude(const gb_audit *audit, gb_workload *workload, const char *what,
                       gb_error *err) {
  if (!audit->failures) return true;
  gb_error later;
  *err = audit->first;
  if (audit->explained) return false;
  workload->diagnosis->muted++;
  bool stays_wrong = !gb_workload_prove_once(workload, &later),
       blamed = stays_wrong && gb_blame_overwritten_input(workload, err);
  workload->diagnosis->muted--;
  if (blamed) return false;
  return gb_fail_within(err, "%s in %lld of %lld %s: ",
                        stays_wrong ? "right before timing, wrong after it and" : "wrong",
                        (long long)audit->failures, (long long)audit->calls, what);
}
