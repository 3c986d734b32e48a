/* Where results came from. */
#pragma once

#include "runtime/supervisor/options.h"
#include "runtime/supervisor/scripts.h"

/* Adds the version, command line, seed, time, host, and the git commit of the script's folder. */
void gb_add_provenance(json_t *header, const gb_run_options *options,
                       const gb_script_files *scripts);
/* The command line alone. */
void gb_add_command(json_t *header, const gb_run_options *options);
/* Appends the options that decide which cases run and what comes of them, as shell words. */
void gb_add_deciding_options(gb_text *words, const gb_run_options *options);
