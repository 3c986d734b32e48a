/* Writing the reports that the command line asks for. */
#pragma once

#include "runtime/cli/destinations.h"
#include "runtime/suite/baseline.h"

/* Sums up against the baseline, which may be NULL, writes every report, ends the terminal's, and
 * returns the exit code. `*saved`, unless NULL, says whether every file was written. */
int gb_conclude(const gb_options *options, gb_results *results, gb_baseline *baseline, bool *saved);
/* The same, after the terminal's tables, for results that were not printed as they came. */
int gb_present(const gb_options *options, gb_results *results, gb_baseline *baseline, bool *saved);
