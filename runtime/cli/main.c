#include "runtime/cli/main.h"

#include "runtime/cli/outputs.h"
#include "runtime/cli/verbs.h"
#include "runtime/core/clock.h"
#include "runtime/core/random.h"
#include "runtime/supervisor/console.h"
#include "runtime/supervisor/revision.h"
#include "runtime/supervisor/run.h"

#include <errno.h>
#include <unistd.h>

/* Only failures are among a list's results, and an empty list is no fault. */
static int conclude_list(const gb_results *results) {
  int code = gb_results_exit_code(results);
  if (code == 5) code = 0;
  GB_JSON_EACH (warning, results->header, "warnings")
    gb_say_aside("warning", json_string_value(warning));
  GB_JSON_EACH (problem, results->header, "problems")
    gb_say_aside("error", json_string_value(problem));
  return code;
}

static int run_on_one_device(const gb_options *options, const gb_script_files *scripts,
                             gb_baseline *baseline) {
  char *journal = gb_beside_results(options, ".journal");
  gb_results results = {0};
  gb_run run = {
      options,
      scripts,
      {options->devices.items[0], options->shard, options->shards ? options->shards : 1, journal},
      baseline,
      &results};
  gb_error err;
  bool saved = options->verb == GB_LIST_CASES;
  int code = !gb_run_scripts(&run, &err) ? gb_complain(&err)
             : saved                     ? conclude_list(&results)
                                         : gb_conclude(options, &results, baseline, &saved);
  fflush(gb_console());
  gb_run_close(&run, saved);
  gb_results_free(&results);
  free(journal);
  return code;
}

static int run_scripts(gb_options *options, gb_baseline *baseline) {
  gb_script_files scripts = {0};
  gb_revision revision = {0};
  options->revision = options->against ? &revision : NULL;
  gb_error err;
  bool submits = options->verb == GB_SUBMIT;
  int code;
  if (!gb_find_scripts(&options->inputs, &scripts, &err) ||
      (options->against && !gb_revision_open(&revision, options->against, &scripts, &err)) ||
      (!submits && !gb_expand_devices(options, &err)))
    code = gb_complain(&err);
  else if (submits)
    code = gb_verb_submit(options, baseline);
  else if (options->verb == GB_WATCH)
    code = gb_verb_watch(options, &scripts);
  else if (options->devices.count > 1 && options->verb == GB_RUN)
    code = gb_run_on_devices(options, &scripts, baseline);
  else
    code = run_on_one_device(options, &scripts, baseline);
  gb_revision_close(&revision);
  options->revision = NULL;
  gb_script_files_free(&scripts);
  return code;
}

static int obey(gb_options *options) {
  gb_error err;
  if (options->help) gb_print_help(stdout);
  if (options->version) puts("gbrun " GB_VERSION);
  if (options->help || options->version) return 0;
  if (!gb_outputs_prepare(options, &err)) return gb_complain(&err);
  if (options->verb == GB_DEVICES) return gb_verb_devices();
  if (options->verb == GB_HISTORY) return gb_verb_history(options);
  if (options->verb == GB_REPORT) return gb_verb_report(options);
  if (options->verb == GB_COMPARE) return gb_verb_compare(options);
  const char *name = options->against ? options->against : options->baseline;
  gb_baseline loaded = {name, options->tolerance, options->fail_on_missing},
              *baseline = name ? &loaded : NULL;
  int code = options->baseline && !gb_baseline_load(baseline, &err) ? gb_complain(&err)
             : options->verb == GB_MERGE ? gb_verb_merge(options, &options->inputs, baseline, NULL)
                                         : run_scripts(options, baseline);
  gb_baseline_free(&loaded);
  return code;
}

int gb_main(int argc, char **argv, const gb_script_host *host) {
  gb_options options;
  gb_error err;
  bool parsed = gb_options_parse(&options, argc, argv, &err);
  options.host = host;
  options.run =
      gb_random_bits((uint64_t)getpid(), gb_bits_of_f64(gb_now()) + (uint64_t)time(NULL)) >> 1 | 1;
  gb_console_open(&options);
  int code = parsed ? obey(&options) : gb_complain(&err);
  gb_options_free(&options);
  errno = EPIPE;
  if (fflush(stdout) == 0 && !ferror(stdout)) return code;
  fprintf(stderr, "gbrun: cannot write to standard output: %s\n", strerror(errno));
  return code < 2 || code == 5 ? 2 : code;
}
