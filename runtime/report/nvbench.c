/* nvbench's JSON, version 1.0.0. Each named measurement of a case is a state. Its tools read the
 * "cold" summaries only, so those hold the first mode measured, which "gbrun/mode" names. */
#include "runtime/measure/tags.h"
#include "runtime/report/report.h"

static const char side_axis[] = "gbrun/measurement";

/* What a benchmark's states have in common: each axis's type, and its values as a set. */
static void note_value(json_t *axes, const char *name, const json_t *value) {
  const char *type = json_is_integer(value) ? "int64" : json_is_real(value) ? "float64" : "string";
  if (!json_object_get(axes, name))
    json_object_set_new(axes, name, json_pack("{ss s{} si}", "type", type, "values", "states", 0));
  json_t *axis = json_object_get(axes, name);
  if (!gb_json_has(axis, "type", type))
    gb_json_set_text(axis, "type",
                     json_is_number(value) && !gb_json_has(axis, "type", "string") ? "float64"
                                                                                   : "string");
  gb_json_set_integer(axis, "states", gb_json_get_integer(axis, "states") + 1);
  gb_text text = {0};
  gb_json_add_plain(&text, value);
  json_object_set(json_object_get(axis, "values"), gb_text_get(&text), (json_t *)value);
  gb_text_free(&text);
}

static bool is_skipped(gb_status status) { return status == GB_SKIP || status >= GB_ERROR; }

/* A case that has no time stands with the `usual` measurements. `after` is no state. */
static const json_t *states_of(gb_cursor *c, const json_t *usual) {
  const json_t *record = gb_cursor_is_plain(c) ? NULL : gb_cursor_record(c);
  bool is_after = !json_object_size(json_object_get(record, "params")) &&
                  gb_ends_with(gb_json_get_text(record, "id"), "/after");
  return is_skipped(c->status) && !is_after ? usual : json_object_get(record, "measurements");
}

static json_t *survey_axes(const gb_results *results, const gb_group *group, const json_t *usual) {
  json_t *axes = json_object();
  int64_t cases = 0;
  GB_EACH_CASE_IN (c, results, group) {
    const json_t *states = states_of(&c, usual);
    if (!json_array_size(states)) continue;
    cases++;
    GB_JSON_MEMBERS (name, value, json_object_get(gb_cursor_record(&c), "params"))
      note_value(axes, name, value);
    for (size_t i = 0; i < json_array_size(states); i++)
      note_value(axes, side_axis, json_object_get(json_array_get(states, i), "name"));
  }
  GB_JSON_MEMBERS (name, value, axes)
    if (gb_json_get_integer(value, "states") < cases) gb_json_set_text(value, "type", "string");
  if (json_object_size(json_object_get(json_object_get(axes, side_axis), "values")) < 2)
    json_object_del(axes, side_axis);
  return axes;
}

static json_t *axes_json(json_t *axes) {
  json_t *list = json_array();
  GB_JSON_MEMBERS (name, axis, axes) {
    json_t *entry = json_pack("{ss sO ss s[]}", "name", name, "type", json_object_get(axis, "type"),
                              "flags", "", "values");
    GB_JSON_MEMBERS (text, value, json_object_get(axis, "values"))
      gb_json_push(
          entry, "values",
          json_pack("{ss ss so}", "input_string", text, "description", "", "value",
                    gb_json_has(axis, "type", "string") ? json_string(text) : json_incref(value)));
    json_array_append_new(list, entry);
  }
  return list;
}

static void add_summary(json_t *state, const char *tag, const char *hint, const char *type,
                        const char *value) {
  gb_json_push(state, "summaries",
               json_pack("{ss ss ss s[{ss ss ss}]}", "tag", tag, "name", tag, "hint", hint, "data",
                         "name", "value", "type", type, "value", value));
}

static void add_summaries(json_t *state, const char *family, const json_t *measurement) {
  for (const gb_nvbench_tag *known = gb_nvbench_tags; known->tag; known++) {
    char tag[64], digits[32];
    double value = gb_json_get_number(measurement, known->field);
    snprintf(tag, sizeof tag, "nv/%s/%s", family, known->tag);
    snprintf(digits, sizeof digits, "%.15g", value);
    if (isfinite(value))
      add_summary(state, tag, known->hint,
                  strcmp(known->hint, "sample_size") == 0 ? "int64" : "float64", digits);
  }
  char clock[32];
  double hz = gb_json_get_number(json_object_get(measurement, "gpu"), "sm_clock_hz");
  snprintf(clock, sizeof clock, "%.15g", hz);
  if (hz > 0 && strcmp(family, "cold") == 0)
    add_summary(state, "nv/cold/sm_clock_rate/mean", "frequency", "float64", clock);
}

static json_t *state_of(const json_t *record, const json_t *measurement, json_t *axes) {
  json_int_t device = gb_json_get_integer(record, "device");
  json_t *state = json_pack("{sI si s[] sb}", "device", device, "type_config_index", 0,
                            "axis_values", "is_skipped", is_skipped(gb_record_status(record)));
  const char *id = gb_json_get_text(record, "id"), *side = gb_json_get_text(measurement, "name");
  json_object_set_new(state, "name", json_sprintf("Device=%lld %s %s", device, id, side));
  GB_JSON_MEMBERS (name, axis, axes) {
    gb_text text = {0};
    gb_json_add_plain(&text, strcmp(name, side_axis) == 0
                                 ? json_object_get(measurement, "name")
                                 : json_object_get(json_object_get(record, "params"), name));
    gb_json_push(state, "axis_values",
                 json_pack("{ss sO ss}", "name", name, "type", json_object_get(axis, "type"),
                           "value", gb_text_get(&text)));
    gb_text_free(&text);
  }
  if (is_skipped(gb_record_status(record))) {
    json_object_set_new(state, "summaries", json_null());
    json_object_set_new(state, "skip_reason",
                        json_sprintf("%s: %s", gb_json_get_text(record, "status"),
                                     gb_json_get_text(record, "message")));
    return state;
  }
  add_summary(state, "gbrun/mode", "", "string", gb_json_get_text(measurement, "mode"));
  add_summaries(state, "cold", measurement);
  add_summaries(state, "batch", gb_record_find(record, side, "batch"));
  return state;
}

static bool is_first_of_its_name(const json_t *states, size_t index) {
  const char *name = gb_json_get_text(json_array_get(states, index), "name");
  while (index--)
    if (gb_json_has(json_array_get(states, index), "name", name)) return false;
  return true;
}

static void write_benchmark(FILE *out, const gb_results *results, size_t index) {
  const gb_group *group = &results->groups.items[index];
  json_t *usual = gb_usual_measurements(results, group), *axes = survey_axes(results, group, usual),
         *devices = json_array();
  GB_JSON_EACH (device, results->header, "devices")
    json_array_append_new(devices, json_integer((json_int_t)device_index));
  fprintf(out, "%s{\"index\": %zu", index ? "," : "", index);
  gb_json_write_line(out, ", \"name\":", json_sprintf("%s: %s", group->script, group->bench));
  gb_json_write_line(out, ", \"devices\":", devices);
  gb_json_write_line(out, ", \"axes\":", axes_json(axes));
  fputs(", \"states\": [\n", out);
  const char *separator = "";
  GB_EACH_CASE_IN (c, results, group) {
    const json_t *states = states_of(&c, usual);
    for (size_t i = 0; i < json_array_size(states); i++) {
      if (!is_first_of_its_name(states, i)) continue;
      gb_json_write_line(out, separator,
                         state_of(gb_cursor_record(&c), json_array_get(states, i), axes));
      separator = ",";
    }
  }
  fputs("]}\n", out);
  json_decref(axes);
  json_decref(usual);
}

void gb_write_nvbench(FILE *out, const gb_results *results, const gb_style *style) {
  json_t *devices = json_array();
  GB_JSON_EACH (device, results->header, "devices")
    json_array_append_new(
        devices, json_pack("{sI ss sI sI}", "id", (json_int_t)device_index, "name",
                           gb_json_get_text(device, "name"), "sm_version",
                           (json_int_t)(gb_json_get_integer(device, "sm") % 1000 * 10),
                           "number_of_sms", (json_int_t)gb_json_get_integer(device, "sm_count")));
  gb_json_write_line(out, "{\"meta\":",
                     json_pack("{so s{s{si si si ss}}}", "argv",
                               json_pack("[s]", gb_json_get_text(results->header, "command")),
                               "version", "json", "major", 1, "minor", 0, "patch", 0, "string",
                               "1.0.0"));
  gb_json_write_line(out, ",\"devices\":", devices);
  fputs(",\"benchmarks\": [\n", out);
  for (size_t i = 0; i < results->groups.count; i++) write_benchmark(out, results, i);
  fputs("]}\n", out);
}
