/* What is decided once a benchmark has all its cases. Each decision amends the journal. */
#include "runtime/supervisor/run.h"

/* One that has a first median has been measured again already. */
static bool is_suspect(const gb_run *run, const gb_journaled *c) {
  json_t *record = gb_json_parse(c->text);
  bool suspect = false;
  gb_gate_verdict verdict = gb_gate_judge(run->baseline, record, run->device);
  GB_JSON_EACH (measurement, record, "measurements")
    suspect |= verdict.changes.items[measurement_index].kind == GB_REGRESSED &&
               !json_object_get(measurement, "first_median");
  gb_gate_verdict_free(&verdict);
  json_decref(record);
  return suspect;
}

/* The other revision's side of a suspected measurement, taken anew. `runs` keeps its cases by id.
 */
static json_t *old_turn(gb_run *run, const json_t *record, const json_t *suspect,
                        const gb_change *change, json_t *runs) {
  const char *id = change->best ? change->best : gb_json_get_text(record, "id");
  if (!json_object_get(runs, id)) json_object_set_new(runs, id, gb_old_run(run, id));
  const json_t *old = json_object_get(runs, id);
  json_t *turn = json_copy(change->best ? gb_tuned_measurement(old)
                                        : gb_record_find(old, gb_json_get_text(suspect, "name"),
                                                         gb_json_get_text(suspect, "mode")));
  if (turn) gb_json_set_text(turn, "id", id);
  return turn;
}

/* Only the suspected measurements are replaced, so that each must regress every time. */
static void replace_suspects(gb_run *run, json_t *record, const gb_gate_verdict *verdict,
                             const json_t *again) {
  json_t *runs = json_object();
  GB_JSON_EACH (first, record, "measurements") {
    const gb_change *change = &verdict->changes.items[first_index];
    json_t *second =
        gb_record_find(again, gb_json_get_text(first, "name"), gb_json_get_text(first, "mode"));
    if (!second || change->kind != GB_REGRESSED) continue;
    json_object_set(second, "first_median", json_object_get(first, "median"));
    json_object_set(second, "first_median", json_object_get(first, "first_median"));
    json_object_set_new(second, "turn", old_turn(run, record, first, change, runs));
    json_array_set(json_object_get(record, "measurements"), first_index, second);
  }
  json_decref(runs);
}

/* A case that fails in any other way when it runs again has that failure. */
static void confirm(gb_run *run, const gb_share *share, const gb_journaled *suspect) {
  json_t *record = gb_journal_read(&run->journal, suspect->at);
  for (int turns = run->options->against ? 2 : 1; turns-- > 0;) {
    gb_gate_verdict verdict = gb_gate_judge(run->baseline, record, run->device);
    json_t *again = verdict.regressed ? gb_run_one(run, share, suspect->position) : NULL;
    gb_status status = gb_record_status(again);
    bool failed = gb_status_failed(status) && status > gb_record_status(record);
    if (!failed) replace_suspects(run, record, &verdict, again);
    if (again) gb_journal_amend(&run->journal, suspect->position, failed ? again : record);
    if (failed) turns = 0;
    gb_gate_verdict_free(&verdict);
    json_decref(again);
  }
  json_decref(record);
}

/* A stored baseline was measured in another process, so a second one is asked. */
static void confirm_regressions(gb_run *run, const gb_share *share) {
  if (!run->baseline) return;
  GB_LIST(gb_journaled) suspects = {0}; /* without their text */
  for (gb_journaled c = gb_journal_walk(&run->journal); gb_journal_next(&run->journal, &c);)
    if (is_suspect(run, &c)) gb_list_push(&suspects, c);
  if (suspects.count && !run->options->against) gb_supervisor_kill(&run->supervisor);
  GB_EACH (suspect, suspects) confirm(run, share, suspect);
  free(suspects.items);
}

void gb_run_settle(gb_run *run, const gb_share *share) {
  confirm_regressions(run, share);
  if (!share->bench->tune.count) return;
  gb_run_mark_winners(run, share);
  confirm_regressions(run, share);
}
