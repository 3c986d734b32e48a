/* The verbs that work on saved results: report, compare and merge. */
#include "runtime/cli/outputs.h"
#include "runtime/cli/verbs.h"
#include "runtime/suite/gate.h"
#include "runtime/suite/merge.h"
#include "runtime/supervisor/console.h"
#include "runtime/supervisor/provenance.h"

int gb_verb_report(const gb_options *options) {
  gb_results results;
  gb_error err;
  bool ok = gb_results_load(&results, options->inputs.items[0], &err);
  if (ok) gb_print_tables(options, &results);
  int code = ok ? gb_conclude(options, &results, NULL, NULL) : gb_complain(&err);
  gb_results_free(&results);
  return code;
}

/* Replaces the results by the same ones held against the baseline, and against no earlier one. */
static bool judge_anew(gb_results *results, gb_baseline *baseline, gb_error *err) {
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

int gb_verb_compare(const gb_options *options) {
  gb_baseline baseline = {options->inputs.items[0], options->tolerance, options->fail_on_missing};
  gb_results results = {0};
  gb_error err;
  bool ok = gb_baseline_load(&baseline, &err) &&
            gb_results_load(&results, options->inputs.items[1], &err) &&
            gb_results_can_be_compared(&results, options->inputs.items[1], &err) &&
            judge_anew(&results, &baseline, &err);
  if (ok) gb_terminal_begin(gb_console(), &results, &options->style);
  for (size_t i = 0; ok && i < results.groups.count; i++)
    gb_terminal_group(gb_console(), &results, &results.groups.items[i],
                      &(gb_style){.color = options->style.color, .quiet = true});
  int code = ok ? gb_conclude(options, &results, &baseline, NULL) : gb_complain(&err);
  gb_results_free(&results);
  gb_baseline_free(&baseline);
  return code;
}

int gb_verb_merge(const gb_options *options, const gb_strings *paths, gb_baseline *baseline,
                  bool *saved) {
  gb_part *parts = gb_alloc(paths->count, sizeof(gb_part));
  gb_results merged = {0};
  gb_error err;
  bool ok = true;
  for (size_t i = 0; ok && i < paths->count; i++) {
    parts[i].name = paths->items[i];
    ok = gb_results_load(&parts[i].results, paths->items[i], &err);
  }
  ok = ok && gb_merge(parts, paths->count, GB_MERGE_SHARDS, false, &merged, &err);
  double theirs = gb_json_get_number(json_object_get(merged.header, "baseline"), "tolerance");
  if (baseline && !options->has_tolerance && theirs >= 0) baseline->tolerance = theirs;
  ok = ok && (!baseline || options->verb == GB_SUBMIT || judge_anew(&merged, baseline, &err));
  if (ok) gb_add_command(merged.header, options);
  if (ok) gb_print_tables(options, &merged);
  int code = ok ? gb_conclude(options, &merged, baseline, saved) : gb_complain(&err);
  for (size_t i = 0; i < paths->count; i++) gb_results_free(&parts[i].results);
  free(parts);
  gb_results_free(&merged);
  return code;
}
