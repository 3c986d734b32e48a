#include "runtime/suite/results.h"

#include "runtime/core/files.h"

#include <errno.h>

bool gb_results_make(gb_results *results, gb_error *err) {
  *results = (gb_results){json_pack("{si}", "format", GB_RESULTS_FORMAT), gb_scratch_file(err)};
  return results->spool;
}

static gb_group *group_for(gb_results *results, const char *script, const char *bench) {
  if (results->groups.count) {
    gb_group *last = &results->groups.items[results->groups.count - 1];
    if (strcmp(last->script, script) == 0 && strcmp(last->bench, bench) == 0) return last;
  }
  gb_list_push(&results->groups, (gb_group){gb_strdup(script), gb_strdup(bench), results->size});
  return &results->groups.items[results->groups.count - 1];
}

/* A line is the status as one digit, then the record. */
void gb_results_add_text(gb_results *results, const char *script, const char *bench,
                         gb_status status, const char *text) {
  gb_group *group = group_for(results, script, bench);
  fprintf(results->spool, "%d%s\n", status, text);
  group->to = results->size += (int64_t)strlen(text) + 2;
  group->counts.of[status]++;
  group->counts.all++;
  results->counts.of[status]++;
  results->counts.all++;
}

void gb_results_add(gb_results *results, const json_t *record) {
  gb_text text = {0};
  gb_json_dump(&text, record);
  gb_results_add_text(results, gb_json_get_text(record, "script"),
                      gb_json_get_text(record, "bench"), gb_record_status(record),
                      gb_text_get(&text));
  gb_text_free(&text);
}

bool gb_results_check(const gb_results *results, gb_error *err) {
  errno = ENOSPC;
  return (fflush(results->spool) == 0 && !ferror(results->spool)) ||
         gb_fail(err, "cannot write a temporary file in %s: %s", gb_scratch_folder(),
                 strerror(errno));
}

void gb_results_free(gb_results *results) {
  GB_EACH (group, results->groups) {
    free(group->script);
    free(group->bench);
  }
  free(results->groups.items);
  json_decref(results->header);
  if (results->spool) fclose(results->spool);
  *results = (gb_results){0};
}

bool gb_results_fail_on_missing(const gb_results *results) {
  const json_t *baseline = json_object_get(results->header, "baseline");
  return gb_json_get_flag(baseline, "fail_on_missing") &&
         gb_json_get_integer(baseline, "missing_count");
}

int gb_results_exit_code(const gb_results *results) {
  const json_t *header = results->header;
  int code = json_object_get(header, "problems") ? 2 : gb_results_fail_on_missing(results),
      signal = (int)gb_json_get_integer(header, "interrupted");
  if (signal > 0 && signal < 128) return 128 + signal;
  for (gb_status status = GB_MISS; status <= GB_HANG; status++)
    if (results->counts.of[status] && gb_status_exit_code(status) > code)
      code = gb_status_exit_code(status);
  bool empty_shard = json_object_get(header, "shard") && !results->counts.all;
  return code || results->counts.of[GB_PASS] || empty_shard ? code : 5;
}

const json_t *gb_results_device(const gb_results *results, const json_t *record) {
  return json_array_get(json_object_get(results->header, "devices"),
                        (size_t)gb_json_get_integer(record, "device"));
}

gb_cursor gb_cursor_over(const gb_results *results, int64_t from, int64_t to) {
  fflush(results->spool);
  return (gb_cursor){gb_lines_of_range(fileno(results->spool), from, to)};
}

void gb_cursor_close(gb_cursor *cursor) {
  json_decref(cursor->record);
  cursor->record = NULL;
  gb_lines_close(&cursor->lines);
}

bool gb_cursor_next(gb_cursor *cursor) {
  json_decref(cursor->record);
  cursor->record = NULL;
  if (!gb_lines_next(&cursor->lines)) {
    gb_cursor_close(cursor);
    return false;
  }
  unsigned digit = (unsigned)(cursor->lines.line[0] - '0');
  cursor->status = digit < GB_STATUS_COUNT ? (gb_status)digit : GB_ERROR;
  cursor->text = cursor->lines.line + 1;
  return true;
}

json_t *gb_cursor_record(gb_cursor *cursor) {
  if (!cursor->record) cursor->record = gb_json_parse(cursor->text);
  return cursor->record;
}

bool gb_cursor_is_plain(const gb_cursor *cursor) {
  return gb_ends_with(
      cursor->text, "\"pass\",\"message\":\"\",\"records\":{},\"expects\":[],\"measurements\":[]}");
}

json_t *gb_results_read(const gb_results *results, int64_t at) {
  gb_cursor cursor = gb_cursor_over(results, at, results->size);
  json_t *record = gb_cursor_next(&cursor) ? json_incref(gb_cursor_record(&cursor)) : NULL;
  gb_cursor_close(&cursor);
  return record;
}
