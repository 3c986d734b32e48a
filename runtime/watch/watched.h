/* The files that a watch follows. Their folders are what is watched, as an editor may save by
 * renaming, and a file has changed only if its content has. */
#pragma once

#include "runtime/core/memory.h"
#include "runtime/core/text.h"

typedef struct {
  char *name;     /* as gb_input_hash takes it */
  uint64_t hash;  /* when it was last read */
  uint64_t stamp; /* of its status when it last had that hash; 0 if that is not known */
  bool own;       /* a script writes it, so it is not followed */
  /* A program that a script runs may write it unseen. That shows as a change in run after run. */
  bool was_read, has_changed; /* in this run */
  int changing_runs;          /* in a row */
  bool has_stayed;            /* through some whole run that read it */
} gb_watched_file;

typedef struct {
  int descriptor; /* can be read when something has happened in a folder; -1 if there is none */
  bool polls;     /* some changes will not show there, so look at the files now and then */
  GB_LIST(gb_watched_file) files;
} gb_watched;

void gb_watched_open(gb_watched *watched);
void gb_watched_close(gb_watched *watched);

/* The file's number. A new one is added, with this hash. */
size_t gb_watched_find(gb_watched *watched, const char *name, uint64_t hash);
/* With `take`, the file's hash is then its present one. */
bool gb_watched_has_changed(gb_watched *watched, size_t file, bool take);

/* Notes, once a run has come to its end, which files changed during it. */
void gb_watched_end_run(gb_watched *watched);
/* Whether it changes in every run, so that only a change between runs counts. */
static inline bool gb_watched_is_generated(const gb_watched_file *file) {
  return file->changing_runs >= (file->has_stayed ? 20 : 4);
}

/* Takes what has happened, and waits a moment for a save to end. Appends the names, with no folder,
 * of the files that were saved. */
void gb_watched_settle(gb_watched *watched, gb_strings *saved);
/* Takes what has happened, and does not wait. True if that was a finished save. */
bool gb_watched_take(gb_watched *watched, gb_strings *saved);
