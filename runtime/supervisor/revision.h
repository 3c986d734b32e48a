/* The files of a git revision, in a temporary folder. The working tree and its index are only read.
 */
#pragma once

#include "runtime/supervisor/scripts.h"
#include "runtime/worker/protocol.h"

typedef struct gb_revision {
  char *scratch;
  char *top, *root; /* of the working tree, and of its copy */
  char *commit;
  char *new_folder, *old_folder; /* the working folder, and what stands for it in the copy */
  gb_strings paths;              /* of each of the run's scripts, whether or not it was there */
  gb_script_files vanished;      /* scripts that only the revision has in the run's folders */
  gb_strings defines; /* with each value that would lead into the working tree led into the copy */
  char *library_folder; /* the bundled modules, if they are in the repository too; else NULL */
  gb_strings warnings;
} gb_revision;

/* Close it even after a failure. */
bool gb_revision_open(gb_revision *revision, const char *name, const gb_script_files *scripts,
                      const gb_settings *settings, gb_error *err);
void gb_revision_close(gb_revision *revision);

/* What stands for a path in the copy; NULL if it is not in the working tree. The caller frees it.
 */
char *gb_revision_path(const gb_revision *revision, const char *path);
