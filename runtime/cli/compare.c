/* `gbrun compare`. */
#include "runtime/cli/outputs.h"
#include "runtime/cli/verbs.h"
#include "runtime/suite/gate.h"

int gb_verb_compare(gb_options *options) {
  gb_baseline baseline = {options->inputs.items[0], options->tolerance, options->fail_on_missing};
  gb_results results = {0};
  gb_error err;
  bool ok = gb_baseline_load(&baseline, &err) &&
            gb_results_load(&results, options->inputs.items[1], &err) &&
            gb_results_can_be_compared(&results, options->inputs.items[1], &err) &&
            gb_judge_anew(&results, &baseline, &err);
  int code = ok ? gb_present(options, &results, &baseline, NULL) : gb_complain(&err);
  gb_results_free(&results);
  gb_baseline_free(&baseline);
  return code;
}
