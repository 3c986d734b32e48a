/* `gbrun explain`: a run that also explains each measurement. */
#include "runtime/cli/verbs.h"

int gb_verb_explain(gb_options *options) {
  options->run.verb = "explain";
  options->run.settings.explain = options->sass ? GB_EXPLAIN_WITH_SASS : GB_EXPLAIN_CAUSES;
  return gb_verb_run(options);
}
