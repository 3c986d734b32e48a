#include "runtime/suite/gate.h"

#include "runtime/core/units.h"

/* A case and its earlier self, or the earlier best of its group. */
typedef struct {
  const gb_baseline *baseline;
  const json_t *record, *old;
  gb_gate_verdict *verdict;
} pair;

/* Takes the message. */
static void object(const pair *p, gb_status status, bool is_slowdown, char *message) {
  gb_list_push(&p->verdict->objections, (struct gb_objection){status, is_slowdown, message});
  p->verdict->regressed |= is_slowdown;
}

/* The earlier side counts as it was measured in the same turn as `now`, if it was. */
static gb_change change_of(const pair *p, const json_t *was, const json_t *now) {
  const json_t *turn = json_object_get(now, "turn");
  if (turn && gb_json_has(turn, "id", gb_json_get_text(p->old, "id"))) was = turn;
  gb_change change = gb_change_between(was, now, p->baseline->tolerance);
  gb_note_libraries(&change.differences, p->old, p->record);
  gb_strings_extend(&change.differences, &p->baseline->differences);
  return change;
}

static void object_to_slowdown(const pair *p, const json_t *now, const gb_change *change) {
  const char *best = change->best;
  if (change->kind != GB_REGRESSED) return;
  object(p, GB_MISS, true,
         gb_format(
             "slower than the baseline: %s'%.300s' (%.40s) took %s, from %s%s%.300s (%+.2f %%)",
             best ? "the group's best " : "", gb_json_get_text(now, "name"),
             gb_json_get_text(now, "mode"), gb_seconds_text(gb_json_get_number(now, "median")).text,
             gb_seconds_text(change->median).text, best ? " in " : "", best ? best : "",
             100 * change->share));
}

/* Results that list no checks may call a check proved that could not fail. */
static bool lost_its_proof(const json_t *was, const json_t *now) {
  return gb_json_get_flag(was, "proved") && !gb_json_get_flag(now, "proved") &&
         (json_object_get(was, "checks") || !gb_json_get_flag(now, "doubted"));
}

static bool is_time(const json_t *measurement) {
  return measurement && !gb_json_has(measurement, "stop", "profile") &&
         !gb_json_has(measurement, "stop", "loser");
}

static void judge_measurement(const pair *p, const json_t *now, gb_change *change) {
  const char *name = gb_json_get_text(now, "name"), *mode = gb_json_get_text(now, "mode");
  const json_t *was = gb_record_find(p->old, name, mode);
  if (!is_time(was) || !is_time(now)) return;
  if (!gb_json_has(was, "timer", gb_json_get_text(now, "timer"))) {
    object(p, GB_ERROR, false,
           gb_format("'%.300s' was timed by %.40s in the baseline and by %.40s now; times from "
                     "different timers cannot be compared",
                     name, gb_json_get_text(was, "timer"), gb_json_get_text(now, "timer")));
    return;
  }
  if (lost_its_proof(was, now))
    object(p, GB_MISS, false,
           gb_format("'%.300s' (%.40s) was proved in the baseline, and no longer is", name, mode));
  *change = change_of(p, was, now);
  object_to_slowdown(p, now, change);
}

/* A revision's case that could not run would let any slowdown pass. A tuned point may not have
 * fitted, which matters only if none of its group did. */
static void object_to_no_comparison(const pair *p, gb_status before, bool has_best) {
  bool is_timed = json_array_size(json_object_get(p->record, "measurements")),
       is_unfit = before == GB_SKIP && json_object_get(p->old, "is_tuned") &&
                  (has_best || !json_object_get(p->record, "tune"));
  if (before == GB_SKIP && (!is_timed || is_unfit)) return;
  object(p, is_timed && before < GB_WRONG ? GB_MISS : GB_PASS, false,
         gb_format("not compared, because at %s its status is %s: %.1000s", p->baseline->path,
                   gb_status_names[before], gb_json_get_text(p->old, "message")));
}

static void judge_case(const pair *p, bool has_best) {
  gb_status before = gb_status_before_gate(p->old);
  if (before >= GB_ERROR || (before == GB_SKIP && p->baseline->is_revision)) {
    object_to_no_comparison(p, before, has_best);
    return;
  }
  if (before != GB_SKIP && gb_record_status(p->record) == GB_SKIP &&
      !gb_json_get_flag(p->record, "excused"))
    object(p, GB_MISS, false,
           gb_format("it ran in the baseline, and is now skipped: %.900s",
                     gb_json_get_text(p->record, "message")));
  GB_JSON_EACH (now, p->record, "measurements")
    judge_measurement(p, now, &p->verdict->changes.items[now_index]);
}

static void judge_best(const pair *p, const json_t *now, gb_change *own) {
  const json_t *was = gb_tuned_measurement(p->old);
  const char *id = gb_json_get_text(p->old, "id");
  if (!is_time(was) || !is_time(now) || !gb_json_has(was, "mode", gb_json_get_text(now, "mode")) ||
      !gb_json_has(was, "timer", gb_json_get_text(now, "timer")) ||
      gb_json_has(p->record, "id", id) || own->kind == GB_REGRESSED)
    return;
  gb_change change = change_of(p, was, now);
  if (change.kind != GB_REGRESSED && own->kind != GB_NOT_COMPARED) {
    gb_change_free(&change);
    return;
  }
  gb_strings_note(&change.differences, "the best was %s", id);
  change.best = gb_strdup(id);
  gb_change_free(own);
  *own = change;
  object_to_slowdown(p, now, own);
}

gb_gate_verdict gb_gate_judge(gb_baseline *baseline, const json_t *record, const json_t *device) {
  gb_gate_verdict verdict = {0};
  json_t *old = gb_baseline_read(baseline, record, device),
         *best = gb_baseline_read_best(baseline, record, device);
  verdict.changes.count = json_array_size(json_object_get(record, "measurements"));
  verdict.changes.items = gb_alloc(verdict.changes.count + 1, sizeof(gb_change));
  if (old) judge_case(&(pair){baseline, record, old, &verdict}, best);
  GB_JSON_EACH (now, record, "measurements")
    if (best && now == gb_tuned_measurement(record))
      judge_best(&(pair){baseline, record, best, &verdict}, now, &verdict.changes.items[now_index]);
  json_decref(old);
  json_decref(best);
  return verdict;
}

void gb_gate_verdict_free(gb_gate_verdict *verdict) {
  GB_EACH (change, verdict->changes) gb_change_free(change);
  GB_EACH (objection, verdict->objections) free(objection->message);
  free(verdict->changes.items);
  free(verdict->objections.items);
}
