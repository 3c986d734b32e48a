/* Temporary folders that do not outlast their owner for good. The owner holds a lock in the folder,
 * so a folder whose lock is free was left by a process that was killed. */
#pragma once

#include "runtime/core/files.h"

/* It starts zeroed. */
typedef struct {
  char *path;
  int lock;
} gb_scratch;

/* Makes a private folder in `parent`. Unless `key` is 0, it has the same name for the same key
 * whenever that name is free. */
bool gb_scratch_make(gb_scratch *scratch, const char *parent, uint64_t key, gb_error *err);
/* It need not have been made. */
void gb_scratch_remove(gb_scratch *scratch);
/* Removes this user's folders in `parent` whose owners are gone. */
void gb_scratch_sweep(const char *parent);
