#include "runtime/host/outputs.h"

#include "runtime/core/files.h"
#include "runtime/host/console.h"

#include <errno.h>
#include <sys/stat.h>

/* Opening a pipe twice would end it for its reader. */
static bool is_special(const char *path) {
  struct stat status;
  return gb_is_standard_output(path) ||
         (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

/* A script may load any such file, and that is known only once it has run. */
static bool looks_like_source(const char *path) {
  static const char *const endings[] = {".lua", ".cu",    ".cuh",    ".c",   ".h",   ".cc",
                                        ".cpp", ".hpp",   ".hh",     ".cxx", ".inc", ".inl",
                                        ".ptx", ".cubin", ".fatbin", ".so",  ".npy"};
  char *real = realpath(path, NULL);
  bool source = gb_ends_with(path, ".lua");
  for (size_t i = 0; real && i < GB_COUNT(endings); i++) source |= gb_ends_with(real, endings[i]);
  free(real);
  return source;
}

static bool check_inputs_are_safe(const gb_options *options, size_t report, gb_error *err) {
  const char *path = options->outputs[report], *option = gb_reports[report].option;
  if (looks_like_source(path))
    return gb_fail(err, "--%s takes the file to write, and %s looks like a script or its input",
                   option, path);
  bool is_read =
      report != GB_REPORT_JSON && options->baseline && gb_is_same_file(path, options->baseline);
  for (size_t n = 0; options->verb != GB_HISTORY && n < options->inputs.count; n++)
    is_read |= gb_is_same_file(path, options->inputs.items[n]);
  return !is_read || gb_fail(err, "--%s would overwrite %s", option, path);
}

static char *place_of(const char *path) {
  return gb_path_resolve(gb_is_standard_output(path) ? "/dev/stdout" : path);
}

/* A journal, and results that may not replace their baseline, are named after the --json file. */
static bool check_not_beside_results(const gb_options *options, const char *path, gb_error *err) {
  char *results = gb_beside_results(options, ""), *place = place_of(path);
  bool ok = true;
  for (int i = 0; results && ok && i < 2; i++) {
    char *name = gb_format("%s%s", results, i ? ".new" : ".journal"), *start = place_of(name);
    bool is_used = !i || (options->baseline && gb_is_same_file(results, options->baseline));
    if (is_used && gb_starts_with(place, start) &&
        !place[strlen(start) + strspn(place + strlen(start), "0123456789")])
      ok = gb_fail(err, "--json %s also writes %s", results, path);
    free(name);
    free(start);
  }
  free(results);
  free(place);
  return ok;
}

/* What goes to a pipe, which /proc names, or to a terminal replaces nothing. */
static bool check_outputs_differ(const gb_options *options, size_t a, size_t b, gb_error *err) {
  char *first = place_of(options->outputs[a]), *second = place_of(options->outputs[b]);
  bool ok = strcmp(first, second) != 0 || is_special(first) || gb_starts_with(first, "/proc/") ||
            gb_fail(err, "--%s and --%s cannot both be written to %s", gb_reports[a].option,
                    gb_reports[b].option, options->outputs[b]);
  free(first);
  free(second);
  return ok;
}

bool gb_outputs_prepare(const gb_options *options, gb_error *err) {
  for (size_t i = 0; i < GB_REPORT_COUNT; i++) {
    const char *path = options->outputs[i];
    gb_output output;
    if (!path || is_special(path)) continue;
    if (!gb_output_open(&output, path, err)) return false;
    gb_output_discard(&output);
    if (!check_inputs_are_safe(options, i, err) || !check_not_beside_results(options, path, err))
      return false;
  }
  for (size_t i = 0; i < GB_REPORT_COUNT; i++)
    for (size_t j = 0; options->outputs[i] && j < i; j++)
      if (options->outputs[j] && !check_outputs_differ(options, j, i, err)) return false;
  return !options->baseline || check_not_beside_results(options, options->baseline, err);
}

char *gb_beside_results(const gb_options *options, const char *suffix) {
  const char *path = options->outputs[GB_REPORT_JSON];
  return path && !is_special(path) ? gb_format("%s%s", path, suffix) : NULL;
}

bool gb_output_report(const char *path, const gb_report *report, const gb_results *results,
                      const gb_style *style, gb_error *err) {
  gb_output output = {stdout};
  if (!gb_results_check(results, err) ||
      (!gb_is_standard_output(path) && !gb_output_open(&output, path, err)))
    return false;
  report->write(output.file, results, style);
  return output.file == stdout || gb_output_commit(&output, err);
}

void gb_print_tables(const gb_options *options, const gb_results *results) {
  gb_terminal_begin(gb_console(), results, &options->style);
  for (size_t i = 0; i < results->groups.count; i++)
    gb_terminal_group(gb_console(), results, &results->groups.items[i], &options->style);
}

static bool was_read(const char *path, const json_t *header) {
  const char *file;
  json_t *hash;
  json_object_foreach (json_object_get(header, "files"), file, hash)
    if (gb_is_same_file(path, file)) return true;
  return false;
}

/* A report that may not replace its file goes beside it. Returns the code of any trouble. */
static int write_report(const gb_options *options, size_t report, const gb_results *results,
                        int code) {
  const char *path = options->outputs[report];
  bool is_input = !is_special(path) && was_read(path, results->header),
       is_baseline = code && !is_special(path) && options->baseline &&
                     gb_is_same_file(path, options->baseline);
  char *target = gb_format("%s%s", path, is_input || is_baseline ? ".new" : "");
  gb_error err;
  bool ok = gb_output_report(target, &gb_reports[report], results, &options->style, &err);
  fflush(gb_console());
  if (ok && is_input)
    ok = gb_fail(&err, "--%s would overwrite %s, which a script read; it went to %s",
                 gb_reports[report].option, path, target);
  if (ok && is_baseline)
    fprintf(stderr, "gbrun: the run did not pass, so the baseline is kept; its results are in %s\n",
            target);
  free(target);
  return ok ? 0 : gb_complain(&err);
}

int gb_conclude(const gb_options *options, gb_results *results, gb_baseline *baseline,
                bool *saved) {
  if (baseline) gb_baseline_summarize(baseline, results);
  if (options->verb != GB_REPORT) gb_baseline_require_a_match(results);
  gb_terminal_end(gb_console(), results, &options->style);
  int code = options->verb == GB_REPORT ? 0 : gb_results_exit_code(results), trouble = 0;
  for (size_t i = 0; i < GB_REPORT_COUNT; i++) {
    int failure = options->outputs[i] ? write_report(options, i, results, code) : 0;
    if (failure) trouble = failure;
  }
  if (saved) *saved = !trouble;
  return trouble && (code < trouble || code == 5) ? trouble : code;
}
