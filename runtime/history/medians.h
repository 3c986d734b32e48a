/* The little that a history needs of one results file. */
#pragma once

#include "runtime/core/memory.h"
#include "runtime/core/text.h"

typedef struct {
  size_t device;
  size_t at, length; /* in `names`: the script, id, name, mode and timer, each ended by a NUL */
  double seconds;
} gb_named_median;

/* What a run was asked for. The numbers are hashes, and 0 where the file does not say. */
typedef struct {
  uint64_t defines, folders;
  uint64_t narrowing; /* the options or the shard that left cases out; 0 if none did */
  gb_strings scripts;
} gb_history_request;

typedef struct {
  bool is_history; /* what `gbrun history --json` wrote; it has no medians */
  bool is_shard;
  gb_text commit, started, names;
  gb_strings devices;
  gb_history_request request;
  GB_LIST(gb_named_median) list;
} gb_medians;

/* Leaves out failed cases, those kept from an earlier run, and profiled measurements. Free the
 * medians even after a failure. */
bool gb_medians_read(gb_medians *medians, const char *path, gb_error *err);
void gb_medians_free(gb_medians *medians);
