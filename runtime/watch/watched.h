/* The files that a watch follows. Their folders are what is watched, as an editor may save by
 * renaming, and a file has changed only if its content has. */
#pragma once

#include "runtime/core/memory.h"
#include "runtime/core/text.h"

typedef struct {
  char *name;     /* as gb_input_hash takes it */
  uint64_t hash;  /* when it was last read */
  uint64_t stamp; /* of its status when it last had that hash; 0 if that is not known */
  int surprises;  /* how often it was read with a change that had not been seen */
  bool own;       /* a script writes it, so it is not followed */
} gb_watched_file;

typedef struct {
  int descriptor; /* can be read when something has happened in a folder */
  GB_LIST(gb_watched_file) files;
} gb_watched;

bool gb_watched_open(gb_watched *watched, gb_error *err);
void gb_watched_close(gb_watched *watched);

/* The file's number. A new one is added, with this hash. */
size_t gb_watched_find(gb_watched *watched, const char *name, uint64_t hash);
/* With `take`, the file's hash is then its present one. */
bool gb_watched_has_changed(gb_watched *watched, size_t file, bool take);

/* Takes what has happened, and waits a moment for a save to end. Appends the names, with no folder,
 * of the files that were saved. */
void gb_watched_settle(gb_watched *watched, gb_strings *saved);
/* Takes what has happened, and does not wait. True if that was a finished save. */
bool gb_watched_take(gb_watched *watched, gb_strings *saved);
