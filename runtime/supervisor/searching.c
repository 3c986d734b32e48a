/* A search, as the supervisor runs it. The worker chooses, as only it can ask `where`; the outcomes
 * are in the journal, so that a new worker or a resumed run can be told them again. */
#include "runtime/core/clock.h"
#include "runtime/supervisor/run.h"

enum { MOST_WINNERS = 256 };
static const double clearly_slower = 1.5;

typedef struct {
  gb_run *run;
  gb_share *share;
  gb_ordinals winners; /* of the groups that are done */
  int64_t group;
  size_t first, end; /* the group's trials */
  size_t told;       /* how many of them the worker has heard of */
  double start;
} searching;

static void add_trial(gb_share *share, gb_status status, const json_t *record) {
  const json_t *search = json_object_get(record, "search");
  if (!search) return;
  struct gb_trial trial = {gb_json_get_integer(search, "point"),
                           gb_json_get_integer(search, "group"), 0,
                           status == GB_PASS ? gb_tuned_cost(share->bench->objective, record) : NAN,
                           gb_json_get_number(search, "seconds")};
  size_t count = share->trials.count;
  if (count && share->trials.items[count - 1].group == trial.group)
    trial.step = share->trials.items[count - 1].step + 1;
  gb_list_push(&share->trials, trial);
}

static void take_trial(void *context, gb_status status, const char *text) {
  searching *s = context;
  json_t *record = gb_json_parse(text);
  gb_text line = {0};
  gb_json_set_number(json_object_get(record, "search"), "seconds", gb_now() - s->start);
  gb_json_dump(&line, record);
  add_trial(s->share, status, record);
  s->end = s->share->trials.count;
  gb_run_journal_case(s->run, status, line.data);
  gb_text_free(&line);
  json_decref(record);
}

/* NULL if the group has none. */
static const struct gb_trial *leader(const searching *s) {
  const struct gb_trial *best = NULL;
  for (size_t i = s->first; i < s->end; i++) {
    const struct gb_trial *trial = &s->share->trials.items[i];
    if (best ? trial->cost < best->cost : !isnan(trial->cost)) best = trial;
  }
  return best;
}

/* The answer has the ordinals of the next point and of those likely to follow. */
static bool choose(searching *s, gb_answer *answer, gb_error *err) {
  gb_request request = {GB_ASK_CHOOSE, s->share->bench->number, (int64_t)s->told,
                        .count = 1 + s->run->precompilers.count, .group = s->group};
  size_t skipped = s->winners.count > MOST_WINNERS ? s->winners.count - MOST_WINNERS : 0;
  if (!s->told && s->winners.count)
    request.ordinals = (gb_ordinals){s->winners.items + skipped, s->winners.count - skipped};
  for (; s->first + s->told < s->end; s->told++) {
    const struct gb_trial *trial = &s->share->trials.items[s->first + s->told];
    gb_list_push(&request.told, (struct gb_point_cost){trial->ordinal, trial->cost});
  }
  bool ok = gb_run_ask(s->run, false, request, gb_run_await_answer, answer, err);
  free(request.told.items);
  if (!ok || !answer->lost) return ok;
  s->told = 0;
  return choose(s, answer, err);
}

/* False if there is none left. */
static bool try_a_point(searching *s) {
  gb_run *run = s->run;
  gb_error err;
  gb_answer answer = {0};
  if (!choose(s, &answer, &err) && !run->ended) gb_run_give_up(run, s->share->bench, &err);
  bool found = answer.ordinals.count;
  const struct gb_trial *best = s->share->bench->objective.name ? NULL : leader(s);
  gb_share one = {s->share->bench, found ? answer.ordinals.items[0] : 0, 1, 1,
                  .to_beat = best ? clearly_slower * best->cost : 0};
  size_t before = s->end;
  gb_ahead_expect(run, s->share->bench, &answer.ordinals);
  if (found) gb_run_cases(run, &one, 0, 1, take_trial, s);
  if (s->end > before) gb_old_take_turn(run);
  gb_message_memory_free(&answer.memory);
  return found;
}

static void search_group(searching *s) {
  const gb_bench_info *bench = s->share->bench;
  const gb_entry *entry = gb_journal_entry(&s->run->journal);
  size_t points = (size_t)(bench->count / bench->groups), journaled = s->share->trials.count;
  double seconds = bench->seconds, spent = 0;
  for (s->first = s->end; s->end < journaled && s->share->trials.items[s->end].group == s->group;
       s->end++)
    spent = fmax(spent, s->share->trials.items[s->end].seconds);
  s->start = gb_now() - spent;
  s->told = 0;
  bool more = s->end == journaled;
  while (more && !entry->settled && !s->run->ended && s->end - s->first < points &&
         (!seconds || s->end == s->first || gb_now() - s->start < seconds))
    more = try_a_point(s);
  const struct gb_trial *best = leader(s);
  if (s->end == s->first && !entry->settled && !s->run->ended)
    gb_results_warning(s->run->results,
                       "%s: the search of '%s' found no point that `where` keeps in some group; it "
                       "gives up after a million draws",
                       bench->origin, bench->name);
  if (best) gb_list_push(&s->winners, best->ordinal);
  s->run->progress.total -= (int64_t)(points - (s->end - s->first));
}

void gb_run_search(gb_run *run, gb_share *share) {
  searching s = {run, share};
  int64_t groups = share->bench->groups;
  for (gb_journaled c = gb_journal_walk(&run->journal); gb_journal_next(&run->journal, &c);) {
    json_t *record = gb_json_parse(c.text);
    add_trial(share, c.status, record);
    json_decref(record);
  }
  for (s.group = share->first; share->count && s.group < groups && !run->ended;
       s.group += share->stride)
    search_group(&s);
  free(s.winners.items);
}
