/* The best of each tuned group: the rematch of its leaders, and the marks on the winner. */
#include "runtime/supervisor/run.h"

static bool rematch(gb_run *run, const gb_share *share, const gb_leaders *leaders, size_t count,
                    gb_answer *answer, gb_error *err) {
  int64_t ordinals[GB_LEADERS];
  for (size_t i = 0; i < count; i++)
    ordinals[i] = gb_share_ordinal(share, leaders->items[i].position);
  gb_request request = {GB_ASK_REMATCH, .bench = share->bench->number,
                        .ordinals = {ordinals, count}};
  return gb_run_ask(run, false, request, gb_run_await_answer, answer, err);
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
  return other || run->options->settings.dry_sm ? 1 : gb_leaders_in_contention(leaders);
}

/* Whether the selection leaves the tuned axes alone. */
static bool groups_are_whole(const gb_run *run, const gb_share *share) {
  const gb_selection *selection = &run->options->selection;
  GB_EACH (item, share->bench->tune)
    GB_EACH (axis, selection->axes)
      if (gb_strings_find(&axis->names, *item) >= 0) return false;
  return !selection->cases.count;
}

static void add_marks(const gb_run *run, const gb_share *share, double cost, json_t *record) {
  gb_objective objective = share->bench->objective;
  json_t *axes = gb_json_texts(&share->bench->tune),
         *tuned =
             json_pack("{so ss sf}", "axes", axes, "by", objective.name ? objective.name : "median",
                       "value", objective.maximize ? -cost : cost);
  if (objective.maximize) json_object_set_new(tuned, "maximize", json_true());
  json_object_set_new(record, "best", json_true());
  json_object_set_new(record, "tuned", tuned);
  if (!objective.name && (!share->bench->partial || groups_are_whole(run, share)))
    json_object_set_new(record, "tune", gb_json_texts(&share->bench->tune));
}

/* False if a leader has failed instead, so that others move up. */
static bool mark_best(gb_run *run, const gb_share *share, const gb_leaders *leaders) {
  size_t count = count_to_rematch(run, share->bench->objective, leaders);
  gb_answer answer = {0};
  gb_error err;
  bool failed = count > 1 && !rematch(run, share, leaders, count, &answer, &err);
  if (failed && (some_fail_alone(run, share, leaders, count) || one_was_wrong(run, leaders, &err)))
    return false;
  const gb_score *scores = answer.scores;
  const struct gb_leader *winner = &leaders->items[gb_rematch_winner(scores, answer.names.count)];
  json_t *record = gb_journal_read(&run->journal, winner->at);
  add_marks(run, share, winner->cost, record);
  if (failed)
    gb_json_note(record, "warnings",
                 "the leaders could not be measured again, so luck may have chosen the best: %s",
                 err.message);
  for (size_t i = 0; i < answer.names.count; i++)
    gb_json_push(record, "rematch",
                 json_pack("{so so so}", "id", gb_json_text(answer.names.items[i]), "median",
                           gb_json_number(scores[i].median), "speedup",
                           gb_json_number(scores[0].median / scores[i].median)));
  if (!run->ended) gb_journal_amend(&run->journal, winner->position, record);
  json_decref(record);
  gb_message_memory_free(&answer.memory);
  return true;
}

/* A run that was cut off while settling may have marked a winner already. */
static bool is_decided(const gb_run *run, const gb_leaders *leaders) {
  bool decided = false;
  GB_EACH (leader, *leaders) {
    json_t *record = gb_journal_read(&run->journal, leader->at);
    decided |= gb_json_get_flag(record, "best");
    json_decref(record);
  }
  return decided;
}

static bool mark_each_best(gb_run *run, const gb_share *share) {
  json_t *axes = gb_json_texts(&share->bench->tune);
  gb_tuning tuning = {axes, share->bench->objective};
  bool some_passed = false, marked = true;
  for (gb_journaled c = gb_journal_walk(&run->journal); gb_journal_next(&run->journal, &c);) {
    json_t *record = c.status == GB_PASS ? gb_json_parse(c.text) : NULL;
    some_passed |= record != NULL;
    gb_tuning_add(&tuning, record, c.position, c.at);
    json_decref(record);
  }
  if (tuning.objective.name && some_passed && !tuning.groups.count &&
      run->options->settings.dry_sm == 0)
    gb_results_problem(run->results,
                       "%s: nothing can be tuned by '%.200s': no case has such a record, and no "
                       "measurement such a field",
                       share->bench->origin, tuning.objective.name);
  for (size_t i = 0; i < tuning.groups.count && !run->ended; i++)
    if (!is_decided(run, &tuning.groups.items[i]))
      marked &= mark_best(run, share, &tuning.groups.items[i]);
  gb_tuning_free(&tuning);
  json_decref(axes);
  return marked;
}

void gb_run_mark_winners(gb_run *run, const gb_share *share) {
  if (run->options->settings.measure.profile) return;
  while (!mark_each_best(run, share) && !ferror(run->journal.file)) continue;
}
