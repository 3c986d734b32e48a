/* What a baseline holds against a case, and taking that back. */
#include "runtime/core/units.h"
#include "runtime/suite/baseline.h"
#include "runtime/suite/change.h"
#include "runtime/suite/upgrade.h"

/* A case and its earlier self, or the earlier best of its group. */
typedef struct {
  const gb_baseline *baseline;
  json_t *record;
  const json_t *old;
  bool gate;
} pair;

static void demote(json_t *record, gb_status status, const char *message) {
  if (!json_object_get(record, "ungated") && status == GB_MISS)
    json_object_set_new(record, "ungated",
                        json_pack("{ss ss}", "status", gb_json_get_text(record, "status"),
                                  "message", gb_json_get_text(record, "message")));
  gb_record_demote(record, status, message);
}

static json_t *change_of(const pair *p, const json_t *was, const json_t *now) {
  json_t *change = gb_change_between(was, now, p->baseline->tolerance);
  gb_change_note_libraries(change, p->old, p->record);
  GB_JSON_EACH (difference, p->baseline->settings, "differences")
    gb_json_push(change, "differences", json_incref(difference));
  return change;
}

/* Takes the reference to `change`. */
static bool apply_change(const pair *p, json_t *now, json_t *change) {
  const char *other = gb_json_get_text(change, "id");
  char message[1024];
  json_object_set_new(now, "baseline", change);
  if (!gb_json_has(change, "verdict", "regressed")) return false;
  snprintf(message, sizeof message,
           "slower than the baseline: %s'%.300s' (%.40s) took %s, from %s%s%.300s (%+.2f %%)",
           *other ? "the group's best " : "", gb_json_get_text(now, "name"),
           gb_json_get_text(now, "mode"), gb_seconds_text(gb_json_get_number(now, "median")).text,
           gb_seconds_text(gb_json_get_number(change, "median")).text, *other ? " in " : "", other,
           100 * gb_json_get_number(change, "change"));
  if (p->gate)
    demote(p->record, GB_MISS, message);
  else
    gb_json_set_text(change, "verdict", "unconfirmed");
  return true;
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

/* The earlier side as it was measured in the same turn as `now`, if it was. */
static const json_t *latest(const json_t *was, const json_t *old, const json_t *now) {
  const json_t *turn = json_object_get(now, "turn");
  return gb_json_has(turn, "id", gb_json_get_text(old, "id")) && turn ? turn : was;
}

static bool judge_measurement(const pair *p, json_t *now) {
  const char *name = gb_json_get_text(now, "name");
  const json_t *was = gb_record_find(p->old, name, gb_json_get_text(now, "mode"));
  char message[1024];
  if (!is_time(was) || !is_time(now)) return false;
  if (!gb_json_has(was, "timer", gb_json_get_text(now, "timer"))) {
    snprintf(message, sizeof message,
             "'%.300s' was timed by %.40s in the baseline and by %.40s now; times from different "
             "timers cannot be compared",
             name, gb_json_get_text(was, "timer"), gb_json_get_text(now, "timer"));
    demote(p->record, GB_ERROR, message);
    return false;
  }
  if (lost_its_proof(was, now)) {
    snprintf(message, sizeof message,
             "'%.300s' (%.40s) was proved in the baseline, and no longer is", name,
             gb_json_get_text(now, "mode"));
    demote(p->record, GB_MISS, message);
  }
  return apply_change(p, now, change_of(p, latest(was, p->old, now), now));
}

static bool judge_case(const pair *p) {
  gb_status before = gb_record_status(p->old);
  char message[1024];
  if (before >= GB_ERROR) {
    gb_json_note(p->record, "warnings", "not compared, because at %s its status is %s: %.1000s",
                 p->baseline->path, gb_status_names[before], gb_json_get_text(p->old, "message"));
    return false;
  }
  if (before != GB_SKIP && gb_record_status(p->record) == GB_SKIP &&
      !gb_json_get_flag(p->record, "excused")) {
    snprintf(message, sizeof message, "it ran in the baseline, and is now skipped: %.900s",
             gb_json_get_text(p->record, "message"));
    demote(p->record, GB_MISS, message);
  }
  bool regressed = false;
  GB_JSON_EACH (now, p->record, "measurements") regressed |= judge_measurement(p, now);
  return regressed;
}

static bool judge_best(const pair *p) {
  const json_t *was = gb_tuned_measurement(p->old);
  json_t *now = gb_tuned_measurement(p->record);
  if (!is_time(was) || !is_time(now) || !gb_json_has(was, "mode", gb_json_get_text(now, "mode")) ||
      !gb_json_has(was, "timer", gb_json_get_text(now, "timer")) ||
      gb_json_has(p->old, "id", gb_json_get_text(p->record, "id")) || gb_baseline_is_suspect(now) ||
      gb_json_has(json_object_get(now, "baseline"), "verdict", "regressed"))
    return false;
  json_t *change = change_of(p, latest(was, p->old, now), now);
  json_object_set(change, "id", json_object_get(p->old, "id"));
  gb_json_note(change, "differences", "the best was %s", gb_json_get_text(p->old, "id"));
  if (gb_json_has(change, "verdict", "regressed") || !json_object_get(now, "baseline"))
    return apply_change(p, now, change);
  json_decref(change);
  return false;
}

bool gb_baseline_judge(gb_baseline *baseline, json_t *record, const json_t *device, bool gate) {
  json_t *old = gb_baseline_read(baseline, record, device),
         *best = gb_baseline_read_best(baseline, record, device);
  bool regressed = old && judge_case(&(pair){baseline, record, old, gate});
  if (best) regressed |= judge_best(&(pair){baseline, record, best, gate});
  GB_JSON_EACH (now, record, "measurements") {
    json_object_del(now, "turn");
    json_object_del(now, "fingerprint"); /* it means nothing on another day or driver */
  }
  json_decref(old);
  json_decref(best);
  return regressed;
}

bool gb_baseline_is_suspect(const json_t *measurement) {
  return gb_json_has(json_object_get(measurement, "baseline"), "verdict", "unconfirmed");
}

void gb_baseline_forget(json_t *record) {
  gb_upgrade_record(record);
  GB_JSON_EACH (measurement, record, "measurements") json_object_del(measurement, "baseline");
  if (gb_record_status(record) != GB_MISS) return;
  json_object_update(record, json_object_get(record, "ungated"));
  json_object_del(record, "ungated");
  if (gb_record_status(record) != GB_MISS) json_object_del(record, "rerun");
}

void gb_baseline_require_a_match(gb_results *results) {
  json_t *header = results->header, *summary = json_object_get(header, "baseline");
  if (!summary || json_object_get(header, "shard") || json_object_get(header, "interrupted"))
    return;
  bool matched = false;
  GB_EACH_CASE (c, results) {
    const json_t *record = matched || gb_cursor_is_plain(&c) ? NULL : gb_cursor_record(&c);
    matched |= json_object_get(record, "ungated") != NULL;
    GB_JSON_EACH (measurement, record, "measurements")
      matched |= json_object_get(measurement, "baseline") != NULL;
  }
  if (matched) return;
  char *problem = gb_format(
      "nothing could be compared: no measurement here has the script, id, name, mode and timer of "
      "one in %s (a script is known by its path below the folder that was run)",
      gb_json_get_text(summary, "file"));
  gb_results_problem(results, "%s", problem);
  gb_json_set_text(summary, "problem", problem);
  free(problem);
}

void gb_baseline_forget_header(json_t *header) {
  gb_upgrade_header(header);
  json_t *problems = json_object_get(header, "problems"),
         *own = json_object_get(json_object_get(header, "baseline"), "problem");
  for (size_t i = json_array_size(problems); i-- > 0;)
    if (json_equal(json_array_get(problems, i), own)) json_array_remove(problems, i);
  if (!json_array_size(problems)) json_object_del(header, "problems");
}
