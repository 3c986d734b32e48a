/* What is decided once a benchmark has all its cases. Each decision amends the journal. */
#include "runtime/host/console.h"
#include "runtime/host/run.h"
#include "runtime/suite/tune.h"

typedef struct {
  gb_run *run;
  GB_LIST(gb_journaled) cases; /* without their text */
} suspects;

/* One that has a first median has been measured again already. */
static void find_suspect(void *context, const gb_journaled *c) {
  suspects *found = context;
  json_t *record = gb_json_parse(c->text);
  bool suspect = false;
  gb_baseline_judge(found->run->baseline, record, found->run->device, false);
  GB_JSON_EACH (measurement, record, "measurements")
    suspect |= gb_baseline_is_suspect(measurement) && !json_object_get(measurement, "first_median");
  if (suspect) gb_list_push(&found->cases, *c);
  json_decref(record);
}

/* The other revision's side of a suspected measurement, taken anew. `runs` keeps its cases by id.
 */
static json_t *old_turn(gb_run *run, const json_t *judged, const json_t *suspect, json_t *runs) {
  const json_t *change = json_object_get(suspect, "baseline");
  bool of_group = json_object_get(change, "id");
  const char *id = gb_json_get_text(of_group ? change : judged, "id");
  if (!json_object_get(runs, id)) json_object_set_new(runs, id, gb_old_run(run, id));
  const json_t *old = json_object_get(runs, id);
  json_t *turn = json_copy(of_group ? gb_tuned_measurement(old)
                                    : gb_record_find(old, gb_json_get_text(suspect, "name"),
                                                     gb_json_get_text(suspect, "mode")));
  if (turn) gb_json_set_text(turn, "id", id);
  return turn;
}

/* Only the suspected measurements are replaced, so that each must regress every time. */
static void replace_suspects(gb_run *run, json_t *record, const json_t *judged,
                             const json_t *again) {
  json_t *runs = json_object();
  GB_JSON_EACH (first, judged, "measurements") {
    json_t *second =
        gb_record_find(again, gb_json_get_text(first, "name"), gb_json_get_text(first, "mode"));
    if (!second || !gb_baseline_is_suspect(first)) continue;
    json_object_set(second, "first_median", json_object_get(first, "median"));
    json_object_set(second, "first_median", json_object_get(first, "first_median"));
    json_object_set_new(second, "turn", old_turn(run, judged, first, runs));
    json_array_set(json_object_get(record, "measurements"), first_index, second);
  }
  json_decref(runs);
}

/* A case that fails in any other way when it runs again has that failure. */
static void confirm(gb_run *run, const gb_share *share, const gb_journaled *suspect) {
  json_t *record = gb_journal_read(&run->journal, suspect->at);
  for (int turns = run->options->against ? 2 : 1; turns-- > 0;) {
    json_t *judged = json_deep_copy(record),
           *again = gb_baseline_judge(run->baseline, judged, run->device, false)
                        ? gb_run_one(run, share, suspect->position)
                        : NULL;
    gb_status status = gb_record_status(again);
    bool failed = gb_status_failed(status) && status > gb_record_status(record);
    if (!failed) replace_suspects(run, record, judged, again);
    if (again) gb_journal_amend(&run->journal, suspect->position, failed ? again : record);
    if (failed) turns = 0;
    json_decref(judged);
    json_decref(again);
  }
  json_decref(record);
}

/* A stored baseline was measured in another process, so a second one is asked. */
static void confirm_regressions(gb_run *run, const gb_share *share) {
  suspects found = {run};
  if (run->baseline) gb_journal_each(&run->journal, find_suspect, &found);
  if (found.cases.count && !run->options->against) gb_supervisor_kill(&run->supervisor);
  for (size_t i = 0; i < found.cases.count; i++) confirm(run, share, &found.cases.items[i]);
  free(found.cases.items);
}

static void add_candidate(void *tuning, const gb_journaled *c) {
  json_t *record = c->status == GB_PASS ? gb_json_parse(c->text) : NULL;
  gb_tuning_add(tuning, record, c->position, c->at);
  json_decref(record);
}

static json_t *rematch(gb_run *run, const gb_share *share, const gb_leaders *leaders, size_t count,
                       gb_error *err) {
  if (!gb_run_ready(run, err)) return NULL;
  json_t *command = json_pack("{sO}", "bench", json_object_get(share->about, "number"));
  for (size_t i = 0; i < count; i++)
    gb_json_push(command, "ordinals", json_integer(leaders->items[i].position));
  gb_supervisor_command(&run->supervisor, "measuring the leaders again", "rematch", command);
  json_t *summaries = gb_supervisor_answer(&run->supervisor, err);
  if (gb_interrupted()) gb_run_end(run, NULL);
  return !summaries && err->cause == GB_CAUSE_RESTART ? rematch(run, share, leaders, count, err)
                                                      : summaries;
}

/* Leaders that share state, such as a __constant__, can spoil each other in a rematch. So a failure
 * there is held against those that then fail alone. */
static bool some_fail_alone(gb_run *run, const gb_share *share, const gb_leaders *leaders,
                            size_t count) {
  bool some = false;
  for (size_t i = 0; i < count; i++) {
    json_t *again = gb_run_one(run, share, leaders->items[i].position);
    bool failed = again && gb_status_failed(gb_record_status(again));
    if (failed) gb_journal_amend(&run->journal, leaders->items[i].position, again);
    some |= failed;
    json_decref(again);
  }
  return some;
}

/* Whether the selection leaves the tuned axes alone. */
static bool groups_are_whole(const gb_run *run, const gb_share *share) {
  const gb_selection *selection = &run->options->selection;
  GB_JSON_EACH (axis, share->about, "tune")
    for (size_t i = 0; i < selection->axes.count; i++)
      if (gb_strings_find(&selection->axes.items[i].names, json_string_value(axis)) >= 0)
        return false;
  return !selection->cases.count;
}

/* False if a leader has failed instead, so that others move up. */
static bool mark_best(gb_run *run, const gb_share *share, const gb_leaders *leaders) {
  size_t count = run->options->measure.profile ? 1 : gb_leaders_in_contention(leaders);
  gb_error err;
  json_t *summaries = count > 1 ? rematch(run, share, leaders, count, &err) : NULL;
  if (count > 1 && !summaries && some_fail_alone(run, share, leaders, count)) return false;
  const struct gb_leader *winner = &leaders->items[gb_rematch_winner(summaries)];
  json_t *record = gb_journal_read(&run->journal, winner->at);
  json_object_set_new(record, "best", json_true());
  if (!gb_json_get_flag(share->about, "partial") || groups_are_whole(run, share))
    json_object_set(record, "tune", json_object_get(share->about, "tune"));
  if (count > 1 && !summaries)
    gb_json_note(record, "warnings",
                 "the leaders could not be measured again, so luck may have chosen the best: %s",
                 err.message);
  for (size_t i = 0; i < json_array_size(summaries); i++) {
    const json_t *side = json_array_get(summaries, i);
    gb_json_push(record, "rematch",
                 json_pack("{sO sO sO}", "id", json_object_get(side, "name"), "median",
                           json_object_get(side, "median"), "speedup",
                           json_object_get(side, "speedup")));
  }
  if (!run->ended) gb_journal_amend(&run->journal, winner->position, record);
  json_decref(record);
  json_decref(summaries);
  return true;
}

/* A run that was cut off while settling may have marked a winner already. */
static bool is_decided(const gb_run *run, const gb_leaders *leaders) {
  bool decided = false;
  for (size_t i = 0; i < leaders->count; i++) {
    json_t *record = gb_journal_read(&run->journal, leaders->items[i].at);
    decided |= gb_json_get_flag(record, "best");
    json_decref(record);
  }
  return decided;
}

static bool mark_each_best(gb_run *run, const gb_share *share) {
  gb_tuning tuning = {json_object_get(share->about, "tune")};
  bool marked = true;
  gb_journal_each(&run->journal, add_candidate, &tuning);
  for (size_t i = 0; i < tuning.groups.count && !run->ended; i++)
    if (!is_decided(run, &tuning.groups.items[i]))
      marked &= mark_best(run, share, &tuning.groups.items[i]);
  gb_tuning_free(&tuning);
  return marked;
}

void gb_run_settle(gb_run *run, const gb_share *share) {
  confirm_regressions(run, share);
  if (!json_array_size(json_object_get(share->about, "tune"))) return;
  while (!mark_each_best(run, share) && !ferror(run->journal.file)) continue;
  confirm_regressions(run, share);
}
