/* Statistics of a series of samples, in the order they were taken. Every series has at least one.
 */
#pragma once

#include "runtime/core/memory.h"

typedef GB_LIST(double) gb_series;

typedef struct {
  double median, mean, stdev, min, max, q1, q3;
  double ci_lo, ci_hi; /* the 95 % interval of the median */
} gb_stats;

typedef struct {
  double centre, half_width;
} gb_interval;

gb_stats gb_stats_of(const double *values, size_t count);
double gb_median(const double *values, size_t count);
/* `fraction` is from 0 to 1. */
double gb_quantile(const double *values, size_t count, double fraction);

/* Neighbouring samples are correlated, so a 95 % interval comes from the spread between six to
 * twelve consecutive batches of them, not between single samples. */
gb_interval gb_median_interval(const double *values, size_t count);

/* The same for the mean of the middle half. It resists outliers as the median does, and also
 * resolves a difference smaller than the timer's tick. */
gb_interval gb_midmean_interval(const double *values, size_t count);

/* The samples come in groups, which begin at `starts`. This is the standard deviation between
 * those, less what the noise within them explains, over the median. */
double gb_spread_between(const gb_series *samples, const size_t *starts, size_t groups);

/* How far the median would move if `share` of the samples went from one side of it to the other. */
double gb_median_reach(const gb_series *samples, double share);

/* The step of the clock that read these intervals, each to about a nanosecond. It is `finest`
 * unless they show a coarser one beyond chance. */
double gb_common_step(const gb_series *intervals, double finest);
