/* What each part of the scripts has needed, and so which parts a change makes due to run again. A
 * part is a benchmark, or with a NULL name the loading of a script. Files are known by number. */
#pragma once

#include "runtime/suite/script.h"

typedef struct {
  size_t script;
  char *bench;
  GB_LIST(struct gb_need {
    size_t file;
    gb_touch how;
  })
  needs;
  gb_text errors; /* the first few of its last run */
  bool due;
} gb_part_needs;

/* It starts zeroed, with everything due. A script's parts are in the order in which they run. */
typedef struct {
  GB_LIST(gb_part_needs) parts;
  size_t running;
} gb_needs;

/* A script has to be loaded if any part of it is due. */
bool gb_needs_is_due(const gb_needs *needs, size_t script, const char *bench);
bool gb_needs_any_due(const gb_needs *needs);
void gb_needs_begin(gb_needs *needs, size_t script, const char *bench);
/* These three are about the part that began last. */
void gb_needs_add(gb_needs *needs, size_t file, gb_touch how);
void gb_needs_add_error(gb_needs *needs, const char *message);
void gb_needs_cut_short(gb_needs *needs);

void gb_needs_changed(gb_needs *needs, size_t file);
/* A file that could not be found or loaded may be named in an error alone. True if one does. */
bool gb_needs_saved(gb_needs *needs, const char *name);
void gb_needs_free(gb_needs *needs);
