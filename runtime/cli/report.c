/* `gbrun report`. */
#include "runtime/cli/outputs.h"
#include "runtime/cli/verbs.h"

int gb_verb_report(gb_options *options) {
  gb_results results;
  gb_error err;
  bool ok = gb_results_load(&results, options->inputs.items[0], &err);
  if (ok) gb_print_tables(options, &results);
  int code = ok ? gb_conclude(options, &results, NULL, NULL) : gb_complain(&err);
  gb_results_free(&results);
  return code;
}
