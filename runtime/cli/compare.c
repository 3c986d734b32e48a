/* `gbrun compare`. */
#include "runtime/cli/outputs.h"
#include "runtime/cli/verbs.h"
#include "runtime/suite/gate.h"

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

int gb_verb_compare(gb_options *options) {
  gb_baseline baseline = {options->inputs.items[0], options->tolerance, options->fail_on_missing};
  gb_results results = {0};
  gb_error err;
  bool ok = gb_baseline_load(&baseline, &err) &&
            gb_results_load(&results, options->inputs.items[1], &err) &&
            gb_results_can_be_compared(&results, options->inputs.items[1], &err) &&
            gb_judge_anew(&results, &baseline, &err);
  int code = ok ? gb_present(options, &results, &baseline, NULL) : gb_complain(&err);
  gb_results_free(&results);
  gb_baseline_free(&baseline);
  return code;
}
