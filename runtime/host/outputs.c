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

bool gb_outputs_prepare(const gb_options *options, gb_error *err) {
  for (size_t i = 0; i < GB_REPORT_COUNT; i++) {
    const char *path = options->outputs[i];
    gb_output output;
    if (!path || is_special(path)) continue;
    if (gb_ends_with(path, ".lua"))
      return gb_fail(err, "--%s takes the file to write, and %s looks like a script",
                     gb_reports[i].option, path);
    bool is_read =
        i != GB_REPORT_JSON && options->baseline && gb_is_same_file(path, options->baseline);
    for (size_t n = 0; n < options->inputs.count; n++)
      is_read |= gb_is_same_file(path, options->inputs.items[n]);
    if (is_read) return gb_fail(err, "--%s would overwrite %s", gb_reports[i].option, path);
    if (!gb_output_open(&output, path, err)) return false;
    gb_output_discard(&output);
  }
  return true;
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

int gb_conclude(const gb_options *options, gb_results *results, gb_baseline *baseline,
                bool *saved) {
  const json_t *header = results->header;
  if (baseline)
    gb_baseline_summarize(baseline, results,
                          !gb_options_select(options) && !json_object_get(header, "shard") &&
                              !json_object_get(header, "cut_short"));
  if (options->verb != GB_REPORT) gb_baseline_require_a_match(results);
  gb_terminal_end(gb_console(), results, &options->style);
  int code = options->verb == GB_REPORT ? 0 : gb_results_exit_code(results), trouble = 0;
  gb_error err;
  for (size_t i = 0; i < GB_REPORT_COUNT; i++)
    if (options->outputs[i] &&
        !gb_output_report(options->outputs[i], &gb_reports[i], results, &options->style, &err))
      trouble = gb_complain(&err);
  if (saved) *saved = !trouble;
  return trouble && (code < trouble || code == 5) ? trouble : code;
}
