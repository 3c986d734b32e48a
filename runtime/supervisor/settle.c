/* What is decided once a benchmark has all its cases. Each decision amends the journal. */
#include "runtime/supervisor/run.h"

/* The middle one of a revision's turns decides, so one that falls a little short is not the end. */
static bool looks_slower(const gb_run *run, const gb_change *change) {
  return change->kind == GB_REGRESSED || (run->options->against && change->is_near);
}

/* One that has a first median has been measured again already. */
static bool is_suspect(const gb_run *run, const gb_journaled *c) {
  json_t *record = gb_json_parse(c->text);
  bool suspect = false;
  gb_gate_verdict verdict = gb_gate_judge(run->baseline, record, run->device);
  GB_JSON_EACH (measurement, record, "measurements")
    suspect |= looks_slower(run, &verdict.changes.items[measurement_index]) &&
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

/* Only the suspected measurements are replaced, so that each must look slower every time. */
static void replace_suspects(gb_run *run, json_t *record, const gb_gate_verdict *verdict,
                             const json_t *again) {
  json_t *runs = json_object();
  GB_JSON_EACH (first, record, "measurements") {
    const gb_change *change = &verdict->changes.items[first_index];
    json_t *second =
        gb_record_find(again, gb_json_get_text(first, "name"), gb_json_get_text(first, "mode"));
    if (!second || !looks_slower(run, change)) continue;
    json_object_set(second, "first_median", json_object_get(first, "median"));
    json_object_set(second, "first_median", json_object_get(first, "first_median"));
    json_object_set_new(second, "turn", old_turn(run, record, first, change, runs));
    json_array_set(json_object_get(record, "measurements"), first_index, second);
  }
  json_decref(runs);
}

enum { MOST_TURNS = 5 };

/* A case as it stood after each turn, the first included. */
typedef struct {
  int count;
  json_t *measurements[MOST_TURNS];
  gb_gate_verdict verdicts[MOST_TURNS];
} turns;

/* Work that looks identical is more likely to have met noise. */
static bool needs_a_turn(const gb_run *run, const turns *t) {
  bool needs = false;
  GB_EACH (change, t->verdicts[t->count - 1].changes)
    needs |= looks_slower(run, change) && t->count < (change->identical       ? MOST_TURNS
                                                      : run->options->against ? 3
                                                                              : 2);
  return needs;
}

static void add_turn(const gb_run *run, turns *t, const json_t *record) {
  t->measurements[t->count] = json_copy(json_object_get(record, "measurements"));
  t->verdicts[t->count++] = gb_gate_judge(run->baseline, record, run->device);
}

static int middle_turn(const turns *t, size_t measurement) {
  for (int turn = 0;; turn++) {
    int below = 0;
    for (int other = 0; other < t->count; other++) {
      double own = t->verdicts[turn].changes.items[measurement].share,
             theirs = t->verdicts[other].changes.items[measurement].share;
      below += theirs < own || (theirs == own && other < turn);
    }
    if (below == t->count / 2 || turn == t->count - 1) return turn;
  }
}

static void keep_middle_turns(const gb_run *run, const turns *t, json_t *record) {
  GB_JSON_EACH (last, record, "measurements") {
    if (!looks_slower(run, &t->verdicts[t->count - 1].changes.items[last_index])) continue;
    json_t *middle = json_array_get(t->measurements[middle_turn(t, last_index)], last_index);
    json_object_set(middle, "first_median", json_object_get(last, "first_median"));
    json_array_set(json_object_get(record, "measurements"), last_index, middle);
  }
}

/* A case that fails in any other way when it runs again has that failure. */
static void confirm(gb_run *run, const gb_share *share, const gb_journaled *suspect) {
  json_t *record = gb_journal_read(&run->journal, suspect->at), *again = NULL;
  turns t = {0};
  bool failed = false;
  for (add_turn(run, &t, record); needs_a_turn(run, &t); add_turn(run, &t, record)) {
    json_decref(again);
    again = gb_run_one(run, share, suspect->position);
    gb_status status = gb_record_status(again);
    failed = again && gb_status_failed(status) && status > gb_record_status(record);
    if (!again || failed) break;
    replace_suspects(run, record, &t.verdicts[t.count - 1], again);
  }
  if (again && !failed && run->options->against) keep_middle_turns(run, &t, record);
  if (failed || t.count > 1)
    gb_journal_amend(&run->journal, suspect->position, failed ? again : record);
  for (int i = 0; i < t.count; i++) {
    json_decref(t.measurements[i]);
    gb_gate_verdict_free(&t.verdicts[i]);
  }
  json_decref(again);
  json_decref(record);
}

/* A process can be a little slow or fast for as long as it lasts, so new ones are asked. */
static void confirm_regressions(gb_run *run, const gb_share *share) {
  if (!run->baseline) return;
  GB_LIST(gb_journaled) suspects = {0}; /* without their text */
  for (gb_journaled c = gb_journal_walk(&run->journal); gb_journal_next(&run->journal, &c);)
    if (is_suspect(run, &c)) gb_list_push(&suspects, c);
  for (int old = 0; old < 2 && suspects.count; old++) gb_supervisor_kill(gb_run_worker(run, old));
  GB_EACH (suspect, suspects) confirm(run, share, suspect);
  free(suspects.items);
}

void gb_run_settle(gb_run *run, const gb_share *share) {
  confirm_regressions(run, share);
  if (!share->bench->tune.count) return;
  gb_run_mark_winners(run, share);
  confirm_regressions(run, share);
}
