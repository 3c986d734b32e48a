/* --vary-data: a second instance on each other kind of data, whose steps are proved and not timed.
 */
#include "runtime/case/run.h"
#include "runtime/verify/uses.h"

typedef struct {
  const gb_case_run *run;
  struct answers {
    uint64_t digest; /* on the first kind of data */
    bool differ;     /* on another kind, and because of it */
  } * steps;
} variation;

/* An output's bits may differ from call to call, so the references count where there are any. */
static bool digest_answers(const gb_workload *workload, uint64_t *digest, gb_error *err) {
  uint64_t part = 0;
  bool ok = !workload->judge || gb_workload_digest(workload, &part, err);
  *digest += part;
  for (size_t i = 0; ok && i < workload->expectations.count; i++, *digest += part)
    ok = gb_digest(&workload->expectations.items[i].ref, &part, err);
  return ok;
}

/* Python may draw other inputs each time, from a seed or from none, and those are not varied. */
static bool is_given_the_data(const gb_workload *workload) {
  bool given = !workload->log->has_gaps;
  for (gb_storage *storage = workload->heap->first; storage; storage = storage->next)
    given |= gb_log_entry_of(storage)->is_varied &&
             (gb_only_reads(workload, storage) || gb_workload_restores(workload, storage));
  return given;
}

static bool prove_step(gb_instance *second, const gb_step *step, gb_summaries *summaries,
                       gb_error *err) {
  const variation *v = second->client;
  const gb_measurement *m = &step->measurement;
  const gb_step_outcome *outcome = gb_recall_step(v->run, second, step, summaries, err);
  bool ok = outcome;
  for (size_t i = 0; ok && i < m->count; i++) {
    gb_workload *workload = m->sides[i].workload;
    gb_workload_doubt(workload, "the check was tested in the first instance");
    ok = gb_workload_is_checked(workload) || gb_workload_produce_outputs(workload, false, err);
  }
  uint64_t digest = 0;
  if (!ok || !gb_prove_sides(m, err) ||
      !digest_answers(m->sides[m->count - 1].workload, &digest, err))
    return false;
  struct answers *answers = &v->steps[second->steps];
  if (second->data.kind == GB_LARGE_DATA) answers->digest = digest;
  answers->differ |=
      digest != answers->digest && is_given_the_data(m->sides[m->count - 1].workload);
  return true;
}

/* False unless the case was proved on that data. Only a wrong answer or a fault fails it. */
static bool prove_on(variation *v, gb_data_kind kind, gb_record *record) {
  const gb_case_source *source = v->run->source;
  const char *name = gb_data_kind_names[kind];
  char phase[64];
  snprintf(phase, sizeof phase, "proving on %s data", name);
  gb_instance second;
  gb_error err;
  gb_report_phase(source->progress, phase);
  bool ok = gb_instance_open(&second, source, (gb_data){kind}, &err) &&
            gb_instance_run(&second, prove_step, v, &err);
  gb_instance_close(&second);
  gb_report_phase(source->progress, NULL);
  if (ok) return true;
  gb_error_prefix(&err, err.status >= GB_WRONG ? "on %s data: " : "not proved on %s data: ", name);
  if (err.status >= GB_WRONG)
    gb_record_fail(record, err.status, err.message);
  else
    gb_record_warning(record, "%s", err.message);
  return false;
}

void gb_vary_data(const gb_case_run *run, gb_record *record) {
  variation v = {run, gb_alloc(run->outcomes.count, sizeof *v.steps)};
  bool all = true, varied = false;
  for (gb_data_kind k = GB_LARGE_DATA; gb_data_kind_names[k] && record->status < GB_WRONG; k++)
    all &= prove_on(&v, k, record);
  for (size_t i = 0; all && i < run->outcomes.count; i++) {
    const gb_summaries *summaries = &run->outcomes.items[i].summaries;
    varied |= v.steps[i].differ;
    for (size_t s = 0; v.steps[i].differ && s < summaries->count; s++)
      gb_summary_add_check(summaries->items[s], GB_CHECK_VARIED_DATA);
  }
  if (all && !varied)
    gb_record_warning(record,
                      "the data was not varied: no checked output depends on a tensor "
                      "that gbrun can draw, such as one that `run` makes with the default fill");
  free(v.steps);
}
