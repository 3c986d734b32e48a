/* The kernels of one call, by their share of its time. */
#pragma once

#include "runtime/core/json.h"

typedef struct {
  const char *name;
  int64_t launches;
  double seconds, share; /* in one call, and of the time of all its kernels */
  size_t place;          /* in the call, which settles ties */
} gb_kernel_share;

/* It borrows from the measurement, and its owner frees `items`. */
typedef GB_LIST(gb_kernel_share) gb_kernel_shares;

/* Longest first. There are none for a call of one launch, or one that was not traced. */
gb_kernel_shares gb_kernel_shares_of(const json_t *measurement);
/* Appends one's name, shortened to what tells it from the others, and marks it if it is cut after
 * `longest` bytes. */
void gb_add_distinct_name(gb_text *text, const gb_kernel_shares *shares, size_t index, int longest);
