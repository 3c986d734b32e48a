/* Reads a results file one case at a time: this file finds where each value ends, and Jansson
 * parses it. */
#include "runtime/suite/results.h"

#include "runtime/core/names.h"

#include <errno.h>
#include <sys/stat.h>

typedef struct {
  FILE *file;
  int next; /* the first character not yet used */
  int64_t line, highest_device;
  gb_text value;
} scanner;

static void advance(scanner *s) {
  s->line += s->next == '\n';
  s->next = getc_unlocked(s->file);
}

static void skip_space(scanner *s) {
  while (s->next == ' ' || s->next == '\n' || s->next == '\r' || s->next == '\t') advance(s);
}

static bool accept(scanner *s, int wanted) {
  skip_space(s);
  if (s->next != wanted) return false;
  advance(s);
  return true;
}

static bool expect(scanner *s, int wanted, gb_error *err) {
  if (accept(s, wanted)) return true;
  if (ferror(s->file)) return gb_fail(err, "%s", strerror(errno));
  return s->next == EOF ? gb_fail(err, "the file is cut short")
                        : gb_fail(err, "this is not JSON: '%c' was expected", wanted);
}

static bool find_value(scanner *s, gb_error *err) {
  bool quoted = false, escaped = false;
  skip_space(s);
  gb_text_truncate(&s->value, 0);
  for (int depth = 0; s->next != EOF; advance(s)) {
    char c = (char)s->next;
    if (!quoted && !depth && (c == ',' || c == ':' || c == ']' || c == '}')) return true;
    if (!quoted) depth += (c == '[' || c == '{') - (c == ']' || c == '}');
    quoted ^= c == '"' && !escaped;
    escaped = quoted && !escaped && c == '\\';
    gb_text_put(&s->value, &c, 1);
    if (depth > GB_MAX_RESULTS_DEPTH)
      return gb_fail(err, "values are nested deeper than the limit of %d", GB_MAX_RESULTS_DEPTH);
    if (s->value.length > GB_MAX_CASE_BYTES)
      return gb_fail(err, "a case is larger than the limit of %d MiB", GB_MAX_CASE_BYTES >> 20);
  }
  return gb_fail(err, "the file is cut short");
}

static json_t *read_value(scanner *s, gb_error *err) {
  if (!find_value(s, err)) return NULL;
  json_error_t why;
  json_t *value = json_loadb(gb_text_get(&s->value), s->value.length, JSON_DECODE_ANY, &why);
  if (!value) gb_fail(err, "this is not JSON: %s", why.text);
  return value;
}

static bool check_case(const json_t *record, gb_error *err) {
  static const char *const texts[] = {"id", "script", "bench", "status"};
  for (size_t i = 0; i < GB_COUNT(texts); i++)
    if (!json_is_string(json_object_get(record, texts[i])))
      return gb_fail(err, "a case has no \"%s\"", texts[i]);
  const json_t *measurements = json_object_get(record, "measurements");
  if (measurements && !json_is_array(measurements))
    return gb_fail(err, "a case's \"measurements\" are not a list");
  GB_JSON_EACH (measurement, record, "measurements")
    if (!(gb_json_get_number(measurement, "median") >= 0))
      return gb_fail(err, "a measurement has no \"median\"");
  int status;
  return gb_name_choose("status", gb_status_names, gb_json_get_text(record, "status"), &status,
                        err);
}

static bool read_cases(scanner *s, gb_results *results, gb_error *err) {
  if (!expect(s, '[', err)) return false;
  if (accept(s, ']')) return true;
  do {
    json_t *record = read_value(s, err);
    bool ok = record && check_case(record, err);
    int64_t device = gb_json_get_integer(record, "device");
    if (device < 0) device = INT64_MAX;
    if (device > s->highest_device) s->highest_device = device;
    if (ok) gb_record_withdraw_proofs(record);
    if (ok) gb_results_add(results, record);
    json_decref(record);
    if (!ok) return false;
  } while (accept(s, ','));
  return expect(s, ']', err);
}

static bool check_format(const json_t *format, gb_error *err) {
  json_int_t number = json_integer_value(format);
  if (number > GB_RESULTS_FORMAT)
    return gb_fail(err, "format %lld is from a later gbrun; this one reads format %d", number,
                   GB_RESULTS_FORMAT);
  return number > 0 || gb_fail(err, "this is no gbrun results file: it has no \"format\" number");
}

static bool read_member(scanner *s, gb_results *results, bool *has_cases, gb_error *err) {
  json_t *key = read_value(s, err), *value = NULL;
  const char *name = json_string_value(key);
  bool ok =
      key && (name || gb_fail(err, "this is not JSON: a key was expected")) && expect(s, ':', err);
  if (ok && strcmp(name, "cases") == 0) {
    ok = *has_cases = read_cases(s, results, err);
  } else if (ok) {
    ok = (value = read_value(s, err)) && (strcmp(name, "format") != 0 || check_format(value, err));
    json_object_set_new(results->header, name, value);
  }
  json_decref(key);
  return ok;
}

bool gb_results_parse(gb_results *results, FILE *file, gb_error *err) {
  if (!gb_results_make(results, err)) return false;
  json_object_clear(results->header);
  scanner s = {file, ' ', 1, -1};
  for (const char *mark = "\xEF\xBB\xBF"; *mark; mark++) accept(&s, (unsigned char)*mark);
  bool has_cases = false, ok = expect(&s, '{', err);
  if (ok && !accept(&s, '}')) {
    do ok = read_member(&s, results, &has_cases, err);
    while (ok && accept(&s, ','));
    ok = ok && expect(&s, '}', err);
  }
  ok = ok && (accept(&s, EOF) || gb_fail(err, "text follows the results"));
  gb_text_free(&s.value);
  if (!ok) return gb_fail_within(err, "line %lld: ", (long long)s.line);
  if (!check_format(json_object_get(results->header, "format"), err)) return false;
  if (!has_cases) return gb_fail(err, "this is no gbrun results file: it has no \"cases\"");
  if (s.highest_device >= (int64_t)json_array_size(json_object_get(results->header, "devices")))
    return gb_fail(err, "a case names a device that is not in \"devices\"");
  return gb_results_check(results, err);
}

bool gb_results_load(gb_results *results, const char *path, gb_error *err) {
  *results = (gb_results){0};
  FILE *file = fopen(path, "rbe");
  if (!file) return gb_fail(err, "cannot read %s: %s", path, strerror(errno));
  struct stat status = {0};
  fstat(fileno(file), &status);
  bool ok = (status.st_size <= GB_MAX_RESULTS_BYTES ||
             gb_fail(err, "the file is larger than the limit of %d GiB",
                     (int)(GB_MAX_RESULTS_BYTES >> 30))) &&
            gb_results_parse(results, file, err);
  fclose(file);
  return ok || gb_fail_within(err, "%s: ", path);
}
