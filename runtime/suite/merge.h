/* Joining the parts of a run. Their cases carry an "order", which is their place in the whole. */
#pragma once

#include "runtime/suite/results.h"

static inline int64_t gb_case_order(size_t script, size_t bench, int64_t ordinal) {
  return (int64_t)script << 38 | (int64_t)bench << 24 | ordinal;
}

typedef struct {
  const char *name; /* for messages */
  gb_results results;
} gb_part;

typedef enum {
  GB_MERGE_SHARDS, /* each of one set of shards, once */
  GB_MERGE_SPREAD, /* a part for each device, which had some of the cases */
  GB_MERGE_COPIES, /* a part for each device, which had all of them */
} gb_merge_kind;

/* With `keep_order` the outcome can be a part in its turn. Free it even after a failure. */
bool gb_merge(const gb_part *parts, size_t count, gb_merge_kind kind, bool keep_order,
              gb_results *merged, gb_error *err);

/* Fails, with the reason, for a part that was interrupted or ended early. */
bool gb_part_is_finished(const gb_results *part, gb_error *err);
