/* Where the reports go, and what they may not replace. */
#pragma once

#include "runtime/cli/options.h"

/* A pipe or a device, and no file. Opening a pipe twice would end it for its reader. */
bool gb_is_stream(const char *path);

/* Makes their folders and tries their files, so that nothing is measured in vain. */
bool gb_outputs_prepare(const gb_options *options, gb_error *err);

/* The --json file with a suffix, or NULL if the results go to no file. The caller frees it. */
char *gb_beside_results(const gb_options *options, const char *suffix);
