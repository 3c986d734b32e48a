/* Making sure that the old side has run old code: it had all that the new side used, and read
 * nothing of the new side's. */
#include "runtime/core/mappings.h"
#include "runtime/suite/inputs.h"
#include "runtime/supervisor/revision.h"
#include "runtime/supervisor/run.h"

/* With no view, a path can still lead the old side into the working tree. */
static void check_old_read(gb_run *run, const char *name) {
  char *given = gb_path_join(run->options->revision->folder, name), *path = gb_input_file(given),
       *own = gb_checkout_path(&run->options->revision->checkout, path),
       *own_name = own && gb_is_file(own) && !gb_is_same_file(own, path)
                       ? gb_format("%s%s", own, given + strlen(path))
                       : NULL;
  if (own_name && gb_input_hash(own_name) != gb_input_hash(given))
    gb_results_problem(run->results,
                       "the scripts of %s read %s from the working tree, where it has changed. "
                       "This system allows no mount namespace "
                       "to put the old file in its place, so name it by a path from the script",
                       run->options->against, name);
  free(own_name);
  free(own);
  free(path);
  free(given);
}

static void check_new_read(gb_run *run, const char *name) {
  const gb_checkout *checkout = &run->options->revision->checkout;
  char *lacking = gb_checkout_lacking(checkout, name);
  if (lacking) gb_strings_note(&run->against.untracked, "%s", name);
  if (gb_path_below(name, checkout->scratch.path))
    gb_results_problem(run->results,
                       "your own scripts load %s from the copy of %s, so --build has installed the "
                       "old code in place of yours; install yours again",
                       gb_path_name(name), run->options->against);
  free(lacking);
}

void gb_old_note_file(gb_run *run, bool old, const char *name) {
  if (!run->options->revision) return;
  if (!old) check_new_read(run, name);
  if (old && !run->options->revision->checkout.view) check_old_read(run, name);
}

void gb_old_note_libraries(gb_run *run, bool old) {
  gb_strings libraries = {0};
  gb_mapped_code(gb_run_worker(run, old)->pid, &libraries);
  GB_EACH (path, libraries)
    if (gb_path_below(*path, run->options->revision->checkout.top) &&
        strcmp(*path, run->options->settings.program) != 0)
      gb_old_note_file(run, old, *path);
  gb_strings_free(&libraries);
}

/* The old script may have built it for itself by now. */
void gb_old_require_code(gb_run *run) {
  const gb_run_options *options = run->options;
  GB_EACH (path, run->against.untracked) {
    char *lacking = gb_checkout_lacking(&options->revision->checkout, *path);
    if (lacking)
      gb_results_problem(
          run->results,
          "%s is code that git does not track, so its version at %s cannot be had; %s", lacking,
          options->against,
          options->build ? "--build did not make it in the copy"
                         : "give --build COMMAND to make it in the copy of that revision");
    free(lacking);
  }
}
