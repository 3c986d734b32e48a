/* The library's results as a file and as a table. */
#include "runtime/core/files.h"
#include "runtime/library/library.h"
#include "runtime/report/report.h"
#include "runtime/suite/origin.h"

static const char *or_else(const char *text, const char *fallback) {
  return text ? text : fallback;
}

/* A value that reads as a number or a boolean is one. */
static json_t *params_json(const char *const *params) {
  json_t *object = json_object();
  for (; params && params[0] && params[1]; params += 2) {
    json_t *value = gb_json_parse(params[1]);
    if (json_is_number(value) || json_is_boolean(value))
      json_object_set(object, params[0], value);
    else
      gb_json_set_text(object, params[0], params[1]);
    json_decref(value);
  }
  return object;
}

static int device_number(json_t *header, json_t *device) {
  GB_JSON_EACH (known, header, "devices")
    if (json_equal(known, device)) return (int)known_index;
  gb_json_push(header, "devices", json_incref(device));
  return (int)json_array_size(json_object_get(header, "devices")) - 1;
}

/* Its "record", and its "device" if it has a result. */
static json_t *case_json(const gbrun_case *c) {
  if (c->packed) return gb_json_parse(c->packed);
  gb_status status = c->status == GBRUN_OK      ? GB_PASS
                     : c->status == GBRUN_WRONG ? GB_WRONG
                     : c->status == GBRUN_MISS  ? GB_MISS
                     : c->status == GBRUN_FAULT ? GB_CRASH
                                                : GB_ERROR;
  gb_record record = {0};
  gb_error err;
  gb_record_fail(&record, status, or_else(c->message, ""));
  for (size_t i = 0; i < c->result_count; i++)
    if (!gb_record_measurements(&record, &c->results[i]->summaries, &err))
      gb_record_fail(&record, err.status, err.message);
  const char *bench = or_else(c->bench, or_else(c->id, "case"));
  json_t *head = gb_record_head(or_else(c->id, bench), or_else(c->script, ""), bench, 0,
                                params_json(c->params));
  return json_pack("{so sO*}", "record", gb_record_finish(&record, head), "device",
                   c->result_count ? c->results[0]->device : NULL);
}

char *gbrun_pack(const gbrun_case *c) {
  gb_text text = {0};
  json_t *json = case_json(c);
  if (json) gb_json_dump(&text, json);
  json_decref(json);
  return json ? text.data : gb_strdup(c->packed);
}

static bool add_case(gb_results *results, const gbrun_case *c, gb_error *err) {
  json_t *json = case_json(c), *record = json_object_get(json, "record"),
         *device = json_object_get(json, "device");
  bool ok = json_is_object(record) || gb_fail(err, "a packed case is not from gbrun_pack");
  if (ok && device) gb_json_set_integer(record, "device", device_number(results->header, device));
  if (ok) gb_results_add(results, record);
  json_decref(json);
  return ok;
}

bool gb_gather_cases(gb_results *results, const gbrun_case *cases, size_t count, gb_error *err) {
  if (!gb_results_make(results, err)) return false;
  for (size_t i = 0; i < count; i++)
    if (!add_case(results, &cases[i], err)) return false;
  if (!json_object_get(results->header, "devices"))
    gb_json_push(results->header, "devices", gb_device_json("cpu", &gb_cpu_device()->info));
  return gb_results_check(results, err);
}

static bool open_results(gb_output *output, const char *path, gb_error *err) {
  if (gb_looks_like_input(path))
    return gb_fail(err, "%s looks like a script or its input, so results may not replace it", path);
  return gb_output_open(output, path, err);
}

/* Opening a pipe twice would end it for its reader. */
bool gbrun_can_write(const char *path, gbrun_error *err) {
  gb_output output;
  gb_error own;
  if (gb_is_special_file(path)) return true;
  if (!open_results(&output, path, &own)) return gb_export_error(&own, err);
  gb_output_discard(&output);
  return true;
}

bool gb_store_results(const char *path, gb_results *results, gb_error *err) {
  gb_output output;
  if (!results->counts.all && gb_has_content(path))
    return gb_fail(err, "there are no cases, so %s is left as it is", path);
  if (!open_results(&output, path, err)) return false;
  gb_add_origin(results->header, ".");
  gb_write_json(output.file, results, &(gb_style){0});
  return gb_output_commit(&output, err);
}

bool gbrun_write(const char *path, const gbrun_case *cases, size_t count, gbrun_error *err) {
  gb_results results;
  gb_error own;
  bool ok = gb_gather_cases(&results, cases, count, &own) && gb_store_results(path, &results, &own);
  gb_results_free(&results);
  return ok || gb_export_error(&own, err);
}

static char *table_of(const gb_results *results) {
  char *text = NULL;
  size_t length;
  FILE *out = open_memstream(&text, &length);
  if (!out) abort();
  gb_terminal_table(out, results, results->groups.items);
  fclose(out);
  return text;
}

static const char *shown(const gbrun_result *result, char **text, char *(*make)(const gb_results *),
                         gbrun_error *err) {
  if (*text) return *text;
  gb_results results;
  gb_error own;
  gbrun_case alone = {.results = &result, .result_count = 1};
  if (gb_gather_cases(&results, &alone, 1, &own))
    *text = make(&results);
  else
    gb_export_error(&own, err);
  gb_results_free(&results);
  return *text;
}

const char *gbrun_table(gbrun_result *result, gbrun_error *err) {
  return shown(result, &result->table, table_of, err);
}

const char *gbrun_html(gbrun_result *result, gbrun_error *err) {
  return shown(result, &result->html, gb_html_of, err);
}
