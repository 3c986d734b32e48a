/* How much a series of logarithms scatters, and which of its values are outliers. Both come from
 * neighbouring values, so neither needs to know where the series changes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A value further than this many standard deviations from where it should be is an outlier. */
#define GB_OUTLIER_SIGMAS 3.2

/* Sets each value's standard deviation and returns the usual one, which is at least `least`. */
double gb_noise_of(const double *values, size_t count, double least, double *sigmas);

/* Whether a value is far from both its neighbours, and beyond the medians on both its sides. */
bool gb_is_spike(const double *values, size_t count, size_t at, double sigma);
