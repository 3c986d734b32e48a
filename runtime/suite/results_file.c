/* Reads a results file, one case at a time. */
#include "runtime/suite/results.h"

#include "runtime/core/names.h"
#include "runtime/suite/scanner.h"

#include <errno.h>
#include <sys/stat.h>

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

static void read_case(gb_scanner *s, gb_results *results, int64_t *highest_device, gb_error *err) {
  json_t *record = gb_scan_value(s);
  int64_t device = gb_json_get_integer(record, "device");
  *highest_device = gb_max(*highest_device, device < 0 ? INT64_MAX : device);
  if (record && !check_case(record, err)) gb_scan_fail(s, err->message);
  if (!s->fault) gb_record_withdraw_proofs(record);
  if (!s->fault) gb_results_add(results, record);
  json_decref(record);
}

static bool check_format(const json_t *format, gb_error *err) {
  json_int_t number = json_integer_value(format);
  if (number > GB_RESULTS_FORMAT)
    return gb_fail(err, "format %lld is from a later gbrun; this one reads format %d", number,
                   GB_RESULTS_FORMAT);
  return number > 0 || gb_fail(err, "this is no gbrun results file: it has no \"format\" number");
}

bool gb_results_parse(gb_results *results, FILE *file, gb_error *err) {
  if (!gb_results_make(results, err)) return false;
  json_object_clear(results->header);
  gb_scanner *s = gb_scan_open(file);
  int64_t highest_device = -1;
  bool has_cases = false;
  gb_error why;
  GB_SCAN_MEMBERS (s) {
    if (strcmp(gb_text_get(&s->key), "cases") == 0) {
      has_cases = true;
      GB_SCAN_ITEMS (s) read_case(s, results, &highest_device, &why);
      continue;
    }
    json_object_set_new(results->header, gb_text_get(&s->key), gb_scan_value(s));
    const json_t *format = json_object_get(results->header, "format");
    if (format && !check_format(format, &why)) gb_scan_fail(s, why.message);
  }
  if (gb_scan_peek(s)) gb_scan_fail(s, "text follows the results");
  bool ok = !s->fault || gb_fail(err, "line %lld: %s", (long long)s->newlines + 1, s->fault);
  gb_scan_close(s);
  if (!ok) return false;
  if (!check_format(json_object_get(results->header, "format"), err)) return false;
  if (!has_cases) return gb_fail(err, "this is no gbrun results file: it has no \"cases\"");
  if (highest_device >= (int64_t)json_array_size(json_object_get(results->header, "devices")))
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
