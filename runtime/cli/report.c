/* `gbrun report`. */
#include "runtime/cli/outputs.h"
#include "runtime/cli/verbs.h"

int gb_verb_report(gb_options *options) {
  gb_results results;
  gb_error err;
  bool ok = gb_results_load(&results, options->inputs.items[0], &err);
  int code = ok ? gb_present(options, &results, NULL, NULL) : gb_complain(&err);
  gb_results_free(&results);
  return code;
}
