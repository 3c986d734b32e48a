/* `gbrun check`: a run on a dry device. */
#include "runtime/cli/verbs.h"

int gb_verb_check(gb_options *options) {
  options->run.verb = "check";
  options->run.settings.dry_sm = options->sm;
  return gb_verb_run(options);
}
