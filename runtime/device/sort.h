/* Sorting a flat view by value, a byte of each element's key at a time. The host and the GPU both
 * compile this file. */
#pragma once

#include "runtime/core/element.h"

enum { GB_SORT_DIGITS = 256, GB_SORT_WARPS = 8, GB_SORT_MAX_SEGMENTS = 4096 };

/* One stable pass over `count` elements. On a GPU each warp takes a segment of `length`. */
typedef struct {
  char *from, *to;
  gb_dtype dtype;
  int byte;
  int64_t count, length, segments;
  uint64_t *places; /* for each digit and segment, and then each digit's total */
} gb_sort_pass;

/* Keys rise as values do, with every NaN last. Pairs have no order. */
GB_SHARED int gb_sort_digit(const gb_sort_pass *pass, uint64_t bits) {
  uint64_t mask = gb_dtype_mask(pass->dtype), sign = mask - (mask >> 1), key = bits;
  if (pass->dtype == GB_E8M0) return (int)bits;
  if (gb_is_float(pass->dtype)) {
    double value = gb_decode(pass->dtype, bits);
    key = value != value ? mask : bits & sign ? ~bits : bits | sign;
  } else if (!gb_is_unsigned(pass->dtype)) {
    key = bits ^ sign;
  }
  return (int)(key >> 8 * pass->byte) & (GB_SORT_DIGITS - 1);
}
