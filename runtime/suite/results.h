/* The results of a run: a header in memory, and the cases one a line in a temporary file, so that
 * memory does not grow with their number. Every report is made from this and nothing else. */
#pragma once

#include "runtime/case/record.h"
#include "runtime/core/lines.h"

enum { GB_RESULTS_FORMAT = 1 };

typedef struct {
  int64_t of[GB_STATUS_COUNT], all;
} gb_counts;

static inline bool gb_some_failed(const gb_counts *counts) {
  return counts->all > counts->of[GB_PASS] + counts->of[GB_SKIP];
}

/* The consecutive cases of one benchmark. */
typedef struct {
  char *script, *bench;
  int64_t from, to;
  gb_counts counts;
} gb_group;

typedef struct {
  json_t *header; /* the results file without "cases" */
  FILE *spool;
  int64_t size;
  gb_counts counts;
  GB_LIST(gb_group) groups;
} gb_results;

/* Free the results even after a failure. */
bool gb_results_make(gb_results *results, gb_error *err);
void gb_results_add(gb_results *results, const json_t *record);
/* The same for a record that is already one line of JSON. */
void gb_results_add_text(gb_results *results, const char *script, const char *bench,
                         gb_status status, const char *text);
/* Fails if some case could not be stored. */
bool gb_results_check(const gb_results *results, gb_error *err);
void gb_results_free(gb_results *results);

/* Notes a fault of the run as a whole, which makes the exit code at least 2. */
#define gb_results_problem(results, ...) gb_json_note((results)->header, "problems", __VA_ARGS__)
#define gb_results_warning(results, ...) gb_json_note((results)->header, "warnings", __VA_ARGS__)

/* Whether something of the baseline is missing, and that was to fail the run. */
bool gb_results_fail_on_missing(const gb_results *results);
int gb_results_exit_code(const gb_results *results);
/* The entry in "devices" of the device that a case ran on. */
const json_t *gb_results_device(const gb_results *results, const json_t *record);

/* Walks cases. A record is parsed only if it is asked for. It frees itself at the end. */
typedef struct {
  gb_lines lines;
  gb_status status;
  const char *text;
  json_t *record;
} gb_cursor;

gb_cursor gb_cursor_over(const gb_results *results, int64_t from, int64_t to);
bool gb_cursor_next(gb_cursor *cursor);
/* The cursor owns it until the next case. */
json_t *gb_cursor_record(gb_cursor *cursor);
/* Whether the case passed with nothing to show. */
bool gb_cursor_is_plain(const gb_cursor *cursor);
/* For a walk that stops early. */
void gb_cursor_close(gb_cursor *cursor);

#define GB_EACH_CASE_IN(cursor, results, group)                                \
  for (gb_cursor cursor = gb_cursor_over(results, (group)->from, (group)->to); \
       gb_cursor_next(&(cursor));)
#define GB_EACH_CASE(cursor, results) \
  for (gb_cursor cursor = gb_cursor_over(results, 0, (results)->size); gb_cursor_next(&(cursor));)

/* The record at a cursor's `lines.line_at`. The caller releases it. */
json_t *gb_results_read(const gb_results *results, int64_t at);

/* results_file.c: reading a results file, however it is laid out. Free the results even after a
 * failure. */
#define GB_MAX_RESULTS_BYTES (INT64_C(64) << 30)
enum { GB_MAX_CASE_BYTES = 256 << 20, GB_MAX_RESULTS_DEPTH = 32 };

bool gb_results_load(gb_results *results, const char *path, gb_error *err);
bool gb_results_parse(gb_results *results, FILE *file, gb_error *err);
