/* The course of a series of logarithms, with its noise and outliers taken away. */
#pragma once

#include "runtime/history/segments.h"

typedef struct {
  gb_segments segments; /* the owner frees them */
  double noise;
  double inflation; /* the factor by which correlated noise raises every variance */
  size_t trailing;  /* how many values at the end are outliers so far */
} gb_trend;

/* There is at least one value. Detail far below `tolerance`, a logarithm too, counts as noise. */
gb_trend gb_trend_of(const double *values, size_t count, double tolerance);
