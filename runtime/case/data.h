/* The data that an instance of a case runs on. */
#pragma once

#include "runtime/verify/access_log.h"

/* For the tensors that have the default fill. A right kernel is right on each. */
typedef enum {
  GB_PLAIN_DATA,
  GB_LARGE_DATA,
  GB_TINY_DATA,
  GB_CONSTANT_DATA,
  GB_SORTED_DATA,
  GB_SPARSE_DATA,
} gb_data_kind;
/* NULL-terminated. */
extern const char *const gb_data_kind_names[];

/* Zeroed, it is the case's own. */
typedef struct {
  gb_data_kind kind;
  uint64_t seed;    /* mixed into the seed of each tensor */
  bool all_sources; /* and into that of the face's other random numbers, such as math.random */
  /* The instance must leave no trace, so the face ends it before any code whose effects it cannot
   * undo. The functions under test are let through. */
  bool harmless;
} gb_data;

/* Plain data is uniform in [-1, 1), or over an integer dtype's whole range. */
bool gb_fill_default(const gb_tensor *tensor, gb_data_kind kind, uint64_t seed, gb_error *err);
