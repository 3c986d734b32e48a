/* `gbrun list`. */
#include "runtime/cli/verbs.h"

/* Only failures are among a list's results, and an empty list is no fault. */
static int conclude(const gb_options *options, gb_results *results, gb_baseline *baseline,
                    bool *saved) {
  *saved = true;
  int code = gb_results_exit_code(results);
  if (code == 5) code = 0;
  GB_JSON_EACH (warning, results->header, "warnings")
    gb_print_note("warning", json_string_value(warning));
  GB_JSON_EACH (problem, results->header, "problems")
    gb_print_note("error", json_string_value(problem));
  return code;
}

static int list(gb_options *options, const gb_script_files *scripts, gb_baseline *baseline) {
  return gb_run_on_one_device(options, scripts, baseline, conclude);
}

int gb_verb_list(gb_options *options) {
  options->run.only_lists = true;
  return gb_with_scripts(options, list);
}
