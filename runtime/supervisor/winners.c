/* The best of each tuned group: the rematch of its leaders, and the marks on the winner. */
#include "runtime/suite/rematch.h"
#include "runtime/supervisor/console.h"
#include "runtime/supervisor/run.h"

typedef struct {
  gb_tuning tuning;
  bool some_passed;
} candidates;

static void add_candidate(void *context, const gb_journaled *c) {
  candidates *all = context;
  json_t *record = c->status == GB_PASS ? gb_json_parse(c->text) : NULL;
  all->some_passed |= record != NULL;
  gb_tuning_add(&all->tuning, record, c->position, c->at);
  json_decref(record);
}

static json_t *rematch(gb_run *run, const gb_share *share, const gb_leaders *leaders, size_t count,
                       gb_error *err) {
  if (!gb_run_ready(run, err)) return NULL;
  json_t *command = json_pack("{sO}", "bench", json_object_get(share->about, "number"));
  for (size_t i = 0; i < count; i++)
    gb_json_push(command, "ordinals",
                 json_integer(gb_share_ordinal(share, leaders->items[i].position)));
  gb_supervisor_command(&run->supervisor, "measuring the leaders again", "rematch", command);
  json_t *summaries = gb_supervisor_answer(&run->supervisor, err);
  if (gb_interrupted()) gb_run_end(run, NULL);
  return !summaries && err->cause == GB_CAUSE_RESTART ? rematch(run, share, leaders, count, err)
                                                      : summaries;
}

/* A failure that is no wrong answer is held against the leaders that then fail in a whole run. */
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

static bool one_was_wrong(gb_run *run, const gb_leaders *leaders, gb_error *err) {
  if (err->status != GB_WRONG || !err->side) return false;
  const struct gb_leader *leader = &leaders->items[err->side - 1];
  json_t *record = gb_journal_read(&run->journal, leader->at);
  gb_error_prefix(err, "wrong when it was measured again: ");
  gb_record_demote(record, GB_WRONG, err->message);
  json_array_clear(json_object_get(record, "measurements"));
  gb_journal_amend(&run->journal, leader->position, record);
  json_decref(record);
  return true;
}

/* A rematch gives nothing but a measurement of each leader, and speed-ups over the first of them.
 */
static size_t count_to_rematch(const gb_run *run, gb_objective objective,
                               const gb_leaders *leaders) {
  json_t *first = objective.name ? gb_journal_read(&run->journal, leaders->items[0].at) : NULL;
  bool other = first && (json_object_get(json_object_get(first, "records"), objective.name) ||
                         gb_starts_with(objective.name, "speedup"));
  json_decref(first);
  return other || run->options->verb == GB_CHECK ? 1 : gb_leaders_in_contention(leaders);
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
  gb_objective objective = gb_objective_of(share->about);
  size_t count = count_to_rematch(run, objective, leaders);
  gb_error err;
  json_t *summaries = count > 1 ? rematch(run, share, leaders, count, &err) : NULL;
  if (count > 1 && !summaries &&
      (some_fail_alone(run, share, leaders, count) || one_was_wrong(run, leaders, &err)))
    return false;
  gb_score scores[GB_LEADERS];
  for (size_t i = 0; i < json_array_size(summaries); i++)
    scores[i] = (gb_score){gb_json_get_number(json_array_get(summaries, i), "median"),
                           gb_json_get_number(json_array_get(summaries, i), "cost")};
  const struct gb_leader *winner =
      &leaders->items[gb_rematch_winner(scores, json_array_size(summaries))];
  json_t *record = gb_journal_read(&run->journal, winner->at);
  json_object_set_new(record, "best", json_true());
  json_object_set_new(record, "tuned",
                      json_pack("{sO ss sf}", "axes", json_object_get(share->about, "tune"), "by",
                                objective.name ? objective.name : "median", "value",
                                objective.maximize ? -winner->cost : winner->cost));
  if (objective.maximize)
    json_object_set_new(json_object_get(record, "tuned"), "maximize", json_true());
  if (!objective.name &&
      (!gb_json_get_flag(share->about, "partial") || groups_are_whole(run, share)))
    json_object_set(record, "tune", json_object_get(share->about, "tune"));
  if (count > 1 && !summaries)
    gb_json_note(record, "warnings",
                 "the leaders could not be measured again, so luck may have chosen the best: %s",
                 err.message);
  for (size_t i = 0; i < json_array_size(summaries); i++) {
    const json_t *side = json_array_get(summaries, i);
    gb_json_push(record, "rematch",
                 json_pack("{sO sO so}", "id", json_object_get(side, "id"), "median",
                           json_object_get(side, "median"), "speedup",
                           gb_json_number(scores[0].median / scores[i].median)));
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
  candidates all = {{json_object_get(share->about, "tune"), gb_objective_of(share->about)}};
  const gb_tuning *tuning = &all.tuning;
  bool marked = true;
  gb_journal_each(&run->journal, add_candidate, &all);
  if (tuning->objective.name && all.some_passed && !tuning->groups.count &&
      run->options->verb != GB_CHECK)
    gb_results_problem(run->results,
                       "%s: nothing can be tuned by '%.200s': no case has such a record, and no "
                       "measurement such a field",
                       gb_json_get_text(share->about, "origin"), tuning->objective.name);
  for (size_t i = 0; i < tuning->groups.count && !run->ended; i++)
    if (!is_decided(run, &tuning->groups.items[i]))
      marked &= mark_best(run, share, &tuning->groups.items[i]);
  gb_tuning_free(&all.tuning);
  return marked;
}

void gb_run_mark_winners(gb_run *run, const gb_share *share) {
  if (run->options->measure.profile) return;
  while (!mark_each_best(run, share) && !ferror(run->journal.file)) continue;
}
