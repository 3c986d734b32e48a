/* The revision that a run is held against: its files, and where the run's scripts and settings lead
 * among them. */
#pragma once

#include "runtime/checkout/checkout.h"
#include "runtime/supervisor/options.h"
#include "runtime/supervisor/scripts.h"

typedef struct gb_revision {
  gb_checkout checkout;
  char *folder;             /* what stands for the working folder */
  gb_strings paths;         /* of each of the run's scripts, whether or not it was there */
  gb_script_files vanished; /* scripts that only the revision has in the run's folders */
  gb_strings defines; /* with each value that would lead into the working tree led into the copy */
  char *library_folder; /* the bundled modules, if they are in the repository too; else NULL */
} gb_revision;

/* It also runs the options' `build` there. Close it even after a failure. */
bool gb_revision_open(gb_revision *revision, const gb_run_options *options,
                      const gb_script_files *scripts, gb_error *err);
void gb_revision_close(gb_revision *revision);

/* For a child that is to run the revision's code. */
bool gb_revision_enter(const gb_revision *revision, gb_error *err);
