#include "runtime/suite/gate.h"
#include "runtime/suite/upgrade.h"

static json_t *change_json(const gb_change *change, bool confirmed) {
  const char *const names[] = {"", "unchanged", "improved",
                               confirmed ? "regressed" : "unconfirmed"};
  json_t *json =
      json_pack("{ss so so so so}", "verdict", names[change->kind], "median",
                gb_json_number(change->median), "change", gb_json_number(change->share),
                "change_lo", gb_json_number(change->lo), "change_hi", gb_json_number(change->hi));
  if (change->identical) json_object_set_new(json, "identical", json_true());
  if (change->differences.count)
    json_object_set_new(json, "differences", gb_json_texts(&change->differences));
  if (change->best) gb_json_set_text(json, "id", change->best);
  return json;
}

static void store_objection(json_t *record, const struct gb_objection *objection) {
  if (objection->status == GB_MISS && !json_object_get(record, "ungated"))
    json_object_set_new(record, "ungated",
                        json_pack("{ss ss}", "status", gb_json_get_text(record, "status"),
                                  "message", gb_json_get_text(record, "message")));
  if (objection->status == GB_PASS)
    gb_json_note(record, "warnings", "%s", objection->message);
  else
    gb_record_demote(record, objection->status, objection->message);
}

void gb_gate_store(gb_baseline *baseline, json_t *record, const json_t *device, bool confirmed) {
  gb_gate_verdict verdict = gb_gate_judge(baseline, record, device);
  GB_EACH (objection, verdict.objections)
    if (confirmed || !objection->is_slowdown) store_objection(record, objection);
  GB_JSON_EACH (now, record, "measurements") {
    const gb_change *change = &verdict.changes.items[now_index];
    if (change->kind) json_object_set_new(now, "baseline", change_json(change, confirmed));
    json_object_del(now, "turn");
    json_object_del(now, "fingerprint"); /* it means nothing on another day or driver */
  }
  gb_gate_verdict_free(&verdict);
}

void gb_gate_strip(json_t *record) {
  gb_upgrade_record(record);
  GB_JSON_EACH (measurement, record, "measurements") json_object_del(measurement, "baseline");
  if (gb_record_status(record) != GB_MISS) return;
  json_object_update(record, json_object_get(record, "ungated"));
  json_object_del(record, "ungated");
  if (gb_record_status(record) != GB_MISS) json_object_del(record, "rerun");
}

void gb_gate_strip_header(json_t *header) {
  gb_upgrade_header(header);
  json_t *problems = json_object_get(header, "problems"),
         *own = json_object_get(json_object_get(header, "baseline"), "problem");
  for (size_t i = json_array_size(problems); i-- > 0;)
    if (json_equal(json_array_get(problems, i), own)) json_array_remove(problems, i);
  if (!json_array_size(problems)) json_object_del(header, "problems");
}

bool gb_judge_anew(gb_results *results, gb_baseline *baseline, gb_error *err) {
  gb_gate_strip_header(results->header);
  GB_JSON_EACH (device, results->header, "devices")
    if (!gb_baseline_meet(baseline, results->header, device, err)) return false;
  gb_results old = *results;
  bool ok = gb_results_make(results, err);
  json_object_update(results->header, old.header);
  GB_EACH_CASE (c, &old) {
    json_t *record = gb_cursor_record(&c);
    gb_gate_strip(record);
    gb_gate_store(baseline, record, gb_results_device(&old, record), true);
    if (ok) gb_results_add(results, record);
  }
  gb_results_free(&old);
  return ok;
}
