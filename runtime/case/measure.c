/* The order of a whole measurement. */
#include "runtime/case/run.h"
#include "runtime/verify/fingerprint.h"
#include "runtime/verify/hiding.h"
#include "runtime/verify/proof.h"

static bool prove_sides(const gb_measurement *m, bool (*prove)(gb_workload *, gb_error *),
                        const char *when, gb_error *err) {
  for (size_t i = 0; i < m->count; i++) {
    const gb_side *side = &m->sides[i];
    if (!gb_workload_is_checked(side->workload) || prove(side->workload, err)) continue;
    if (err->status == GB_WRONG) gb_error_prefix(err, "%s", when);
    return gb_fail_in_side(m->count, side, err);
  }
  return true;
}

bool gb_prove_sides(const gb_measurement *m, gb_error *err) {
  return prove_sides(m, gb_prove, "", err);
}

static bool take_fingerprints(const gb_measurement *m, uint64_t *fingerprints, gb_error *err) {
  for (size_t i = 0; i < m->count; i++)
    if (!gb_fingerprint(m->sides[i].workload, &fingerprints[i], err))
      return gb_fail_in_side(m->count, &m->sides[i], err);
  return true;
}

/* Only the first mode is explained. */
static bool explain(const gb_measurement *m, gb_explain_level level, const gb_summaries *summaries,
                    gb_error *err) {
  for (size_t i = 0; level && i < m->count; i++) {
    gb_report_progress(m->progress);
    if (!gb_explain(summaries->items[i], &m->sides[i], level, err)) return false;
  }
  return true;
}

static bool prove_and_time(const gb_measurement *m, const gb_case_run *run, gb_summaries *summaries,
                           gb_error *err) {
  bool timed = !m->options.profile;
  uint64_t fingerprints[GB_MAX_SIDES] = {0};
  if (!prove_sides(m, timed ? gb_prove_for_timing : gb_prove, "", err) ||
      (run && run->fingerprints && !take_fingerprints(m, fingerprints, err)) ||
      !gb_time_sides(m, summaries, err) ||
      (run && timed && !explain(m, run->explain, summaries, err)) ||
      (run && timed && m->options.strict && !gb_hold_to_fresh_data(run, m, summaries, err)) ||
      !gb_check_paint(m->sides[0].workload->heap, err) ||
      (timed && !prove_sides(m, gb_prove, "right before timing, wrong after it: ", err)))
    return false;
  for (size_t i = 0; i < summaries->count; i++) {
    gb_summary *summary = summaries->items[i];
    const gb_workload *workload = m->sides[i % m->count].workload;
    uint64_t call = fingerprints[i % m->count];
    gb_summary_add_proof(summary, workload, timed);
    /* Where the stream is not held, the script's own code is timed too. */
    if (call) summary->fingerprint = call + (summary->held ? 0 : workload->log->sources);
  }
  return true;
}

bool gb_measure(const gb_measurement *m, const gb_case_run *run, gb_summaries *summaries,
                gb_error *err) {
  gb_measurement own = *m;
  own.options.profile |= m->device->dry;
  bool ok = true;
  gb_error late;
  gb_report_phase(m->progress, "measuring");
  for (size_t i = 0; ok && m->options.strict && i < m->count; i++)
    ok = gb_hide_references(m->sides[i].workload, err);
  ok = ok && prove_and_time(&own, run, summaries, err);
  for (size_t i = 0; i < m->count; i++)
    ok &= gb_reveal_references(m->sides[i].workload, ok ? err : &late);
  gb_report_phase(m->progress, NULL);
  return ok;
}
