/* Holding the library's cases against an earlier results file. */
#include "runtime/core/files.h"
#include "runtime/library/library.h"
#include "runtime/report/report.h"
#include "runtime/suite/gate.h"

struct gbrun_baseline {
  gb_baseline own;
  char *path, *report;
};

gbrun_baseline *gbrun_baseline_open(const char *path, double tolerance, gbrun_error *err) {
  gbrun_baseline *baseline = gb_alloc(1, sizeof *baseline);
  gb_error own;
  baseline->path = gb_strdup(path);
  baseline->own = (gb_baseline){baseline->path, tolerance};
  if (((tolerance >= 0 && isfinite(tolerance)) ||
       gb_fail(&own, "the tolerance is a percentage, not %g", tolerance)) &&
      gb_baseline_load(&baseline->own, &own))
    return baseline;
  gbrun_baseline_close(baseline);
  gb_export_error(&own, err);
  return NULL;
}

void gbrun_baseline_close(gbrun_baseline *baseline) {
  if (!baseline) return;
  gb_baseline_free(&baseline->own);
  free(baseline->path);
  free(baseline->report);
  free(baseline);
}

static bool judge(gb_baseline *baseline, gb_results *results, FILE *out) {
  const gb_style quiet = {.quiet = true};
  gb_error err;
  GB_EACH (entry, baseline->index) entry->met = false;
  if (gb_judge_anew(results, baseline, &err)) {
    gb_baseline_summarize(baseline, results);
    gb_baseline_require_a_match(results);
  } else {
    gb_results_problem(results, "%s", err.message);
  }
  GB_EACH (group, results->groups) gb_terminal_group(out, results, group, &quiet);
  gb_terminal_end(out, results, &(gb_style){0});
  return gb_results_exit_code(results) == 0;
}

/* Nothing says whether the caller ran all its cases, so none counts as gone for good. */
static bool update(gb_baseline *baseline, gb_results *results, const char *path, gb_error *err) {
  gb_results updated = {0};
  GB_EACH (entry, baseline->index) entry->has_vanished = false;
  bool ok =
      gb_baseline_update(baseline, results, &updated, err) && gb_store_results(path, &updated, err);
  gb_results_free(&updated);
  return ok;
}

static bool store(gb_baseline *baseline, gb_results *results, const char *path, bool passed,
                  FILE *out, gb_error *err) {
  if (!gb_is_same_file(path, baseline->path)) return gb_store_results(path, results, err);
  if (passed) return update(baseline, results, path, err);
  char *beside = gb_format("%s.new", path);
  fprintf(out, "the run did not pass, so the baseline is kept; its results are in %s\n", beside);
  bool ok = gb_store_results(beside, results, err);
  free(beside);
  return ok;
}

const char *gbrun_compare(gbrun_baseline *baseline, const gbrun_case *cases, size_t count,
                          const char *path, bool *passed, gbrun_error *err) {
  gb_results results;
  gb_error own;
  size_t length;
  free(baseline->report);
  FILE *out = open_memstream(&baseline->report, &length);
  if (!out) abort();
  bool ok = gb_gather_cases(&results, cases, count, &own);
  *passed = ok && judge(&baseline->own, &results, out);
  ok = ok && (!path || store(&baseline->own, &results, path, *passed, out, &own));
  fclose(out);
  gb_results_free(&results);
  if (!ok) gb_export_error(&own, err);
  return ok ? baseline->report : NULL;
}
