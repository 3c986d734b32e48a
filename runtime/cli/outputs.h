/* Writing the reports that the command line asks for. */
#pragma once

#include "runtime/cli/destinations.h"
#include "runtime/suite/baseline.h"

/* Writes one report to a file that appears whole or not at all. */
bool gb_output_report(const char *path, const gb_report *report, const gb_results *results,
                      const gb_style *style, gb_error *err);

/* The terminal's report, but for its end. */
void gb_print_tables(const gb_options *options, const gb_results *results);

/* Sums up against the baseline, which may be NULL, writes every report, ends the terminal's, and
 * returns the exit code. `*saved`, unless NULL, says whether every file was written. */
int gb_conclude(const gb_options *options, gb_results *results, gb_baseline *baseline, bool *saved);
