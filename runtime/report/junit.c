/* JUnit XML: a test suite for each benchmark. A miss or a wrong answer is a failure; an error,
 * crash or hang is an error, and so is a fault of the run as a whole. */
#include "runtime/core/units.h"
#include "runtime/report/report.h"

/* XML 1.0 cannot hold most control characters, U+FFFE or U+FFFF in any form. */
static void write_text(FILE *out, const char *text) {
  for (const char *c = text; *c; c++) {
    bool forbidden = gb_starts_with(c, "\xEF\xBF\xBE") || gb_starts_with(c, "\xEF\xBF\xBF");
    if (forbidden) c += 2;
    if (strchr("<>&\"\t\n\r", *c))
      fprintf(out, "&#%d;", *c);
    else if (forbidden || (unsigned char)*c < ' ')
      fputs("\xEF\xBF\xBD", out);
    else
      fputc(*c, out);
  }
}

static void write_attribute(FILE *out, const char *name, const char *text) {
  fprintf(out, " %s=\"", name);
  write_text(out, text);
  fputc('"', out);
}

static void write_counts(FILE *out, const gb_counts *counts, int64_t more_errors) {
  const int64_t *of = counts->of;
  fprintf(out, " tests=\"%lld\" failures=\"%lld\" errors=\"%lld\"",
          (long long)counts->all + more_errors, (long long)of[GB_MISS] + of[GB_WRONG],
          (long long)of[GB_ERROR] + of[GB_CRASH] + of[GB_HANG] + more_errors);
}

/* The schema counts skips for a suite alone. */
static void write_suite_counts(FILE *out, const gb_counts *counts, int64_t more_errors) {
  write_counts(out, counts, more_errors);
  fprintf(out, " skipped=\"%lld\">\n", (long long)counts->of[GB_SKIP]);
}

static void write_outcome(FILE *out, gb_status status, const char *message, const char *rerun) {
  const char *element = status == GB_SKIP                         ? "skipped"
                        : status == GB_MISS || status == GB_WRONG ? "failure"
                                                                  : "error";
  fprintf(out, "<%s", element);
  if (status != GB_SKIP) write_attribute(out, "type", gb_status_names[status]);
  write_attribute(out, "message", message);
  fputc('>', out);
  write_text(out, message);
  if (*rerun) fputs("\nrerun: ", out);
  write_text(out, rerun);
  fprintf(out, "</%s>", element);
}

static void write_case(FILE *out, const json_t *record, bool several_devices) {
  gb_text name = {0}, times = {0};
  double seconds = 0;
  gb_text_add(&name, gb_json_get_text(record, "id"));
  if (several_devices)
    gb_text_printf(&name, " on device %lld", (long long)gb_json_get_integer(record, "device"));
  GB_JSON_EACH (measurement, record, "measurements") {
    seconds += fmax(0, gb_json_get_number(measurement, "wall_seconds"));
    gb_text_printf(&times, "%s (%s): %s", gb_json_get_text(measurement, "name"),
                   gb_json_get_text(measurement, "mode"),
                   gb_seconds_text(gb_json_get_number(measurement, "median")).text);
    if (json_object_get(measurement, "checks")) gb_text_add(&times, "; checks: ");
    gb_json_add_plain(&times, json_object_get(measurement, "checks"));
    if (json_object_get(measurement, "tolerance_used"))
      gb_text_printf(&times, "; worst error %.2g %% of the tolerance",
                     100 * gb_json_get_number(measurement, "tolerance_used"));
    gb_text_add(&times, "\n");
  }
  fputs("    <testcase", out);
  write_attribute(out, "classname", gb_json_get_text(record, "script"));
  write_attribute(out, "name", name.data);
  fprintf(out, " time=\"%.6f\">", seconds);
  if (gb_record_status(record) != GB_PASS)
    write_outcome(out, gb_record_status(record), gb_json_get_text(record, "message"),
                  gb_json_get_text(record, "rerun"));
  if (times.length) {
    fputs("<system-out>", out);
    write_text(out, times.data);
    fputs("</system-out>", out);
  }
  fputs("</testcase>\n", out);
  gb_text_free(&name);
  gb_text_free(&times);
}

/* What makes the exit code fail without failing a case. */
static void add_fault_of_run(gb_text *fault, const gb_results *results) {
  int code = gb_results_exit_code(results);
  if (code >= 5) gb_text_add(fault, gb_verdict_of(results));
  if (gb_results_fail_on_missing(results))
    gb_text_printf(fault, "%smissing from the baseline's results: %lld", fault->length ? "\n" : "",
                   (long long)gb_json_get_integer(json_object_get(results->header, "baseline"),
                                                  "missing_count"));
  GB_JSON_EACH (problem, results->header, "problems") {
    if (fault->length) gb_text_add(fault, "\n");
    gb_json_add_plain(fault, problem);
  }
}

void gb_write_junit(FILE *out, const gb_results *results, const gb_style *style) {
  gb_text fault = {0};
  add_fault_of_run(&fault, results);
  fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"gbrun\"", out);
  write_counts(out, &results->counts, fault.length > 0);
  fputs(">\n", out);
  GB_EACH (group, results->groups) {
    char *name = gb_format("%s%s%s", group->script, *group->bench ? ": " : "", group->bench);
    fputs("  <testsuite", out);
    write_attribute(out, "name", name);
    free(name);
    write_suite_counts(out, &group->counts, 0);
    GB_EACH_CASE_IN (c, results, group)
      write_case(out, gb_cursor_record(&c),
                 json_array_size(json_object_get(results->header, "devices")) > 1);
    fputs("  </testsuite>\n", out);
  }
  if (fault.length) {
    fputs("  <testsuite name=\"gbrun\"", out);
    write_suite_counts(out, &(gb_counts){0}, 1);
    fputs("    <testcase classname=\"gbrun\" name=\"the run\">", out);
    write_outcome(out, GB_ERROR, fault.data, "");
    fputs("</testcase>\n  </testsuite>\n", out);
  }
  fputs("</testsuites>\n", out);
  gb_text_free(&fault);
}
