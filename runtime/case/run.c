#include "runtime/case/run.h"

static bool leaves_only_references(const gb_workload *workload) {
  bool only = workload->expectations.count;
  GB_EACH (use, workload->uses) only &= !use->changes;
  GB_EACH (item, workload->restored) only &= gb_workload_has_output(workload, item->tensor.storage);
  return only;
}

static void apply_gate(gb_record *record, const gb_summary *summary, const char *origin) {
  const gb_contrast *contrast = &summary->contrast;
  bool slower = contrast->verdict == GB_SLOWER;
  if (!slower && contrast->verdict != GB_UNCLEAR) return;
  char *text = gb_format("%s'%s' %s than '%s': its speed-up is %.4f (%.4f to %.4f)", origin,
                         summary->name, slower ? "is slower" : "may be slower or faster",
                         summary->versus, contrast->speedup, contrast->lo, contrast->hi);
  if (slower)
    gb_record_fail(record, GB_MISS, text);
  else
    gb_record_warning(record, "%s", text);
  free(text);
}

static bool prove(gb_record *record, const gb_step *step, gb_error *err) {
  const char *doubt = step->measurement.sides->workload->proof.doubt;
  if (!gb_prove_sides(&step->measurement, err)) return false;
  if (*doubt) gb_record_warning(record, "%snot proved: %s", step->origin, doubt);
  return true;
}

bool gb_measure_apart(const gb_measurement *m, gb_case_run run, gb_summaries *summaries,
                      gb_error *err) {
  if (!gb_measure(m, &run, summaries, err)) return false;
  if (!m->options.vary_data) return true;
  gb_record record = {0};
  gb_list_push(&run.outcomes, (gb_step_outcome){*summaries, m->count, true});
  gb_vary_data(&run, &record);
  GB_JSON_EACH (warning, record.fields, "warnings")
    gb_strings_note(&summaries->items[0]->conditions.warnings, "%s", json_string_value(warning));
  bool ok = record.status == GB_PASS || gb_fail_as(err, record.status, "%s", record.message.data);
  if (!ok) gb_summaries_free(summaries);
  gb_record_discard(&record);
  free(run.outcomes.items);
  return ok;
}

static bool measure(const gb_case_run *run, gb_record *record, const gb_step *step,
                    gb_summaries *summaries, gb_error *err) {
  gb_measurement m = step->measurement;
  if (!record->measurements.count) m.to_beat = run->to_beat;
  gb_case_run apart = {step->apart, run->explain, run->fingerprints};
  if (!(step->apart ? gb_measure_apart(&m, apart, summaries, err)
                    : gb_measure(&m, run, summaries, err))) {
    if (err->status == GB_WRONG) gb_summaries_extend(&record->right_sides, summaries);
    return false;
  }
  if (run->source->heap->dry) return true;
  for (size_t i = 0; m.gate && !m.options.profile && i < summaries->count; i++)
    apply_gate(record, summaries->items[i], step->origin);
  return gb_record_measurements(record, summaries, err);
}

static bool take_step(gb_instance *instance, const gb_step *step, gb_summaries *summaries,
                      gb_error *err) {
  gb_case_run *run = instance->client;
  const gb_measurement *m = &step->measurement;
  bool ok = step->timed ? measure(run, &instance->record, step, summaries, err)
                        : prove(&instance->record, step, err);
  gb_step_outcome outcome = {{0}, ok ? m->count : 0, step->timed, true};
  for (size_t i = 0; i < m->count; i++)
    outcome.leaves_only_references &= leaves_only_references(m->sides[i].workload);
  gb_summaries_extend(&outcome.summaries, summaries);
  gb_list_push(&run->outcomes, outcome);
  run->varies |= m->options.vary_data && !step->apart && !run->source->ops->runs_once;
  return ok;
}

gb_record gb_run_case(gb_case_run run) {
  gb_instance first;
  gb_error err;
  bool ok = gb_instance_open(&first, run.source, (gb_data){0}, &err) &&
            gb_instance_run(&first, take_step, &run, &err);
  gb_record record = first.record;
  first.record = (gb_record){0};
  gb_instance_close(&first);
  if (!ok) gb_record_fail(&record, err.status, err.message);
  if (ok && run.varies && !run.source->heap->dry) gb_vary_data(&run, &record);
  GB_EACH (outcome, run.outcomes) gb_summaries_free(&outcome->summaries);
  free(run.outcomes.items);
  return record;
}

const gb_step_outcome *gb_recall_step(const gb_case_run *run, const gb_instance *second,
                                      const gb_step *step, gb_summaries *summaries, gb_error *err) {
  const gb_step_outcome *outcome =
      second->steps < run->outcomes.count ? &run->outcomes.items[second->steps] : NULL;
  if (!outcome || outcome->timed != step->timed || outcome->sides != step->measurement.count) {
    gb_fail(err, "on other data, the case proves or measures other things");
    return NULL;
  }
  gb_summaries_extend(summaries, &outcome->summaries);
  return outcome;
}
