/* The steps and drifts of a trend that are large enough to report. */
#pragma once

#include "runtime/history/trend.h"

typedef struct {
  bool is_drift;
  size_t from, to;     /* the last value before it, and the first that has all of it */
  double before, size; /* logarithms; a size above 0 is a slowdown */
  bool undone;         /* the series has since come back */
} gb_shift;

typedef GB_LIST(gb_shift) gb_shifts;

/* In the order in which they end. The caller frees the list. */
gb_shifts gb_shifts_of(const gb_trend *trend, const double *values, size_t count, double tolerance);
