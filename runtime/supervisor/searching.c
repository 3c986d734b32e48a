/* A search, as the supervisor runs it. The worker chooses, as only it can ask `where`; the outcomes
 * are in the journal, so that a new worker or a resumed run can be told them again. */
#include "runtime/core/clock.h"
#include "runtime/supervisor/console.h"
#include "runtime/supervisor/run.h"

#include <math.h>

enum { MOST_WINNERS = 256 };
static const double clearly_slower = 1.5;

typedef struct {
  gb_run *run;
  gb_share *share;
  GB_LIST(int64_t) winners; /* of the groups that are done */
  int64_t group;
  size_t first, end; /* the group's trials */
  size_t told;       /* how many of them ... */
  pid_t listener;    /* ... this worker has heard of */
  double start;
} searching;

static void add_trial(gb_share *share, gb_status status, const json_t *record) {
  const json_t *search = json_object_get(record, "search");
  if (!search) return;
  struct gb_trial trial = {
      gb_json_get_integer(search, "point"), gb_json_get_integer(search, "group"), 0,
      status == GB_PASS ? gb_tuned_cost(gb_objective_of(share->about), record) : NAN,
      gb_json_get_number(search, "seconds")};
  size_t count = share->trials.count;
  if (count && share->trials.items[count - 1].group == trial.group)
    trial.step = share->trials.items[count - 1].step + 1;
  gb_list_push(&share->trials, trial);
}

static void recall_trial(void *share, const gb_journaled *c) {
  json_t *record = gb_json_parse(c->text);
  add_trial(share, c->status, record);
  json_decref(record);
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

/* The ordinals of the next point and of those likely to follow, or NULL. */
static json_t *choose(searching *s, gb_error *err) {
  gb_run *run = s->run;
  if (!gb_run_ready(run, err)) return NULL;
  json_t *command = json_pack("{sO sI si}", "bench", json_object_get(s->share->about, "number"),
                              "group", (json_int_t)s->group, "most", 1 + run->scouts.count);
  if (s->listener != run->supervisor.pid) {
    s->told = 0;
    json_object_set_new(command, "winners", json_array());
    for (size_t i = s->winners.count > MOST_WINNERS ? s->winners.count - MOST_WINNERS : 0;
         i < s->winners.count; i++)
      gb_json_push(command, "winners", json_integer(s->winners.items[i]));
  }
  for (; s->first + s->told < s->end; s->told++) {
    const struct gb_trial *trial = &s->share->trials.items[s->first + s->told];
    gb_json_push(command, "told",
                 json_pack("{sI so}", "point", (json_int_t)trial->ordinal, "cost",
                           gb_json_number(trial->cost)));
  }
  s->listener = run->supervisor.pid;
  gb_supervisor_command(&run->supervisor, "choosing a point", "choose", command);
  json_t *points = gb_supervisor_answer(&run->supervisor, err);
  if (gb_interrupted()) gb_run_end(run, NULL);
  return !points && !run->ended && err->cause == GB_CAUSE_RESTART ? choose(s, err) : points;
}

/* False if there is none left. */
static bool try_a_point(searching *s) {
  gb_run *run = s->run;
  gb_error err;
  json_t *points = choose(s, &err);
  if (!points && !run->ended) gb_run_give_up(run, s->share->about, &err);
  bool found = json_array_size(points);
  const struct gb_trial *best = gb_objective_of(s->share->about).name ? NULL : leader(s);
  gb_share one = {s->share->about, json_integer_value(json_array_get(points, 0)), 1, 1,
                  .to_beat = best ? clearly_slower * best->cost : 0};
  size_t before = s->end;
  gb_ahead_expect(run, s->share->about, points);
  if (found) gb_run_cases(run, &one, 0, 1, take_trial, s);
  if (s->end > before) gb_old_take_turn(run);
  json_decref(points);
  return found;
}

static void search_group(searching *s) {
  const json_t *search = gb_search_of(s->share->about);
  const gb_entry *entry = gb_journal_entry(&s->run->journal);
  size_t points = (size_t)gb_json_get_integer(search, "points"), journaled = s->share->trials.count;
  double seconds = gb_json_get_number(search, "seconds"), spent = 0;
  for (s->first = s->end; s->end < journaled && s->share->trials.items[s->end].group == s->group;
       s->end++)
    spent = fmax(spent, s->share->trials.items[s->end].seconds);
  s->start = gb_now() - spent;
  s->listener = 0;
  bool more = s->end == journaled;
  while (more && !entry->settled && !s->run->ended && s->end - s->first < points &&
         (!seconds || s->end == s->first || gb_now() - s->start < seconds))
    more = try_a_point(s);
  const struct gb_trial *best = leader(s);
  if (s->end == s->first && !entry->settled && !s->run->ended)
    gb_results_warning(s->run->results,
                       "%s: the search of '%s' found no point that `where` keeps in some group; it "
                       "gives up after a million draws",
                       gb_json_get_text(s->share->about, "origin"),
                       gb_json_get_text(s->share->about, "name"));
  if (best) gb_list_push(&s->winners, best->ordinal);
  s->run->progress.total -= (int64_t)(points - (s->end - s->first));
}

void gb_run_search(gb_run *run, gb_share *share) {
  searching s = {run, share};
  int64_t groups = gb_json_get_integer(gb_search_of(share->about), "groups");
  gb_journal_each(&run->journal, recall_trial, share);
  for (s.group = share->first; share->count && s.group < groups && !run->ended;
       s.group += share->stride)
    search_group(&s);
  free(s.winners.items);
}
