/* `gbrun merge`. */
#include "runtime/suite/merge.h"

#include "runtime/cli/outputs.h"
#include "runtime/cli/verbs.h"
#include "runtime/suite/gate.h"
#include "runtime/supervisor/provenance.h"

int gb_merge_files(const gb_options *options, const gb_strings *paths, gb_baseline *baseline,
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
  if (baseline && !options->run.has_tolerance && theirs >= 0) baseline->tolerance = theirs;
  ok = ok &&
       (!baseline || options->verb == GB_VERB_SUBMIT || gb_judge_anew(&merged, baseline, &err));
  if (ok) gb_add_command(merged.header, &options->run);
  int code = ok ? gb_present(options, &merged, baseline, saved) : gb_complain(&err);
  for (size_t i = 0; i < paths->count; i++) gb_results_free(&parts[i].results);
  free(parts);
  gb_results_free(&merged);
  return code;
}

int gb_verb_merge(gb_options *options) {
  gb_baseline baseline = {options->baseline, options->tolerance, options->fail_on_missing};
  gb_error err;
  int code =
      baseline.path && !gb_baseline_load(&baseline, &err)
          ? gb_complain(&err)
          : gb_merge_files(options, &options->inputs, baseline.path ? &baseline : NULL, NULL);
  gb_baseline_free(&baseline);
  return code;
}
