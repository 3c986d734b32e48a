#include "runtime/report/report.h"

#include "runtime/core/file_kind.h"

const gb_report gb_reports[GB_REPORT_COUNT] = {
    {"json", "the results file, which every other report is made from", gb_write_json},
    {"csv", "a row for each measurement", gb_write_csv},
    {"md", "Markdown, fit for a pull-request comment", gb_write_markdown},
    {"junit", "JUnit XML", gb_write_junit},
    {"html", "one self-contained page with charts", gb_write_html},
    {"nvbench-json", "nvbench's JSON", gb_write_nvbench},
    {"gbench-json", "Google Benchmark's JSON", gb_write_gbench},
    {"best", "the winners of tuning, as JSON or for a .h as C tables", gb_write_best},
    {"trace", "one call of each measurement, as a timeline for Perfetto", gb_write_trace},
};

bool gb_looks_like_input(const char *path) {
  char *real = realpath(path, NULL);
  bool is_input = gb_file_kind_of(path) == GB_SCRIPT_FILE || (real && gb_file_kind_of(real));
  free(real);
  return is_input;
}

void gb_add_counts(gb_text *text, const gb_counts *counts) {
  static const char *const words[] = {"passed", "skipped", "missed", "error",
                                      "wrong",  "crashed", "hung"};
  if (!counts->all) gb_text_add(text, "no cases");
  const char *separator = "";
  for (int status = 0; status < GB_STATUS_COUNT; status++) {
    if (!counts->of[status]) continue;
    gb_text_printf(text, "%s%lld %s%s", separator, (long long)counts->of[status], words[status],
                   status == GB_ERROR && counts->of[status] > 1 ? "s" : "");
    separator = ", ";
  }
}

void gb_add_device(gb_text *text, const json_t *device) {
  if (gb_json_has(device, "kind", "cpu")) {
    gb_text_printf(text, "the CPU (%s)", gb_json_get_text(device, "name"));
    return;
  }
  gb_text_add(text, gb_json_get_text(device, "name"));
  if (json_object_get(device, "ordinal"))
    gb_text_printf(text, " (cuda:%lld, sm_%lld)", (long long)gb_json_get_integer(device, "ordinal"),
                   (long long)gb_json_get_integer(device, "sm"));
}

const char *gb_verdict_of(const gb_results *results) {
  int code = gb_results_exit_code(results);
  return code > 128 ? "Interrupted" : code == 5 ? "Nothing passed" : code ? "Failed" : "Passed";
}

json_t *gb_usual_measurements(const gb_results *results, const gb_group *group) {
  json_t *usual = json_array();
  GB_EACH_CASE_IN (c, results, group) {
    if (gb_cursor_is_plain(&c) || c.status > GB_MISS) continue;
    GB_JSON_EACH (measurement, gb_cursor_record(&c), "measurements")
      json_array_append_new(usual,
                            json_pack("{ss ss}", "name", gb_json_get_text(measurement, "name"),
                                      "mode", gb_json_get_text(measurement, "mode")));
    if (!json_array_size(usual)) continue;
    gb_cursor_close(&c);
    return usual;
  }
  bool on_cpu =
      gb_json_has(json_array_get(json_object_get(results->header, "devices"), 0), "kind", "cpu");
  json_array_append_new(
      usual, json_pack("{ss ss}", "name", group->bench, "mode", on_cpu ? "host" : "cold"));
  return usual;
}

void gb_notes_add(gb_notes *notes, const char *text, const json_t *record) {
  enum { MOST_DISTINCT = 12, MOST_IDS = 4 };
  if (!notes->texts) notes->texts = json_object();
  if (!json_object_get(notes->texts, text) && json_object_size(notes->texts) < MOST_DISTINCT)
    json_object_set_new(notes->texts, text, json_object());
  json_t *note = json_object_get(notes->texts, text);
  int64_t count = gb_json_get_integer(note, "count");
  notes->others += !note;
  if (note) gb_json_set_integer(note, "count", count + 1);
  if (note && count < MOST_IDS)
    gb_json_push(note, "ids", gb_json_text(gb_json_get_text(record, "id")));
}

void gb_add_noted_cases(gb_text *text, const json_t *note, const gb_group *group) {
  int64_t count = gb_json_get_integer(note, "count"),
          rest = count - (int64_t)json_array_size(json_object_get(note, "ids"));
  if (count == group->counts.all) return;
  GB_JSON_EACH (id, note, "ids")
    gb_text_printf(text, "%s%s", id_index ? ", " : "", json_string_value(id));
  if (rest) gb_text_printf(text, " and %lld more", (long long)rest);
}

static void gather(json_t *distinct, const json_t *owner) {
  GB_JSON_EACH (warning, owner, "warnings")
    if (json_is_string(warning))
      json_object_set_new(distinct, json_string_value(warning), json_true());
}

void gb_notes_add_warnings(gb_notes *notes, const json_t *record) {
  json_t *distinct = json_object();
  gather(distinct, record);
  GB_JSON_EACH (measurement, record, "measurements") gather(distinct, measurement);
  GB_JSON_MEMBERS (text, unused, distinct) gb_notes_add(notes, text, record);
  json_decref(distinct);
}
