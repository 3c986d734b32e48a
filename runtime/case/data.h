/* Other data for the tensors that have the default fill, on which a right kernel is right too. */
#pragma once

#include "runtime/verify/access_log.h"

typedef enum {
  GB_PLAIN_DATA,
  GB_LARGE_DATA,
  GB_TINY_DATA,
  GB_CONSTANT_DATA,
  GB_SORTED_DATA,
  GB_SPARSE_DATA,
} gb_variation;
/* NULL-terminated. */
extern const char *const gb_variation_names[];

/* Plain data is uniform in [-1, 1), or over an integer dtype's whole range. */
bool gb_fill_default(const gb_tensor *tensor, gb_variation variation, uint64_t seed, gb_error *err);
