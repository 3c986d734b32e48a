/* Cuts a weighted series into the level and sloping lines that explain it at the least cost. */
#pragma once

#include "runtime/core/memory.h"

#include <stdbool.h>

/* A line through the values [from, to). */
typedef struct {
  size_t from, to;
  double centre, level, slope;
  double weight, leverage; /* one over the variances of the level and of the slope; 0 for none */
} gb_segment;

typedef GB_LIST(gb_segment) gb_segments;

/* In units of the weighted sum of squares. */
typedef struct {
  double cut, slope;
} gb_penalties;

static inline double gb_segment_at(const gb_segment *segment, double place) {
  return segment->level + segment->slope * (place - segment->centre);
}

static inline double gb_segment_variance(const gb_segment *segment, double place) {
  double away = place - segment->centre;
  return 1 / segment->weight + (segment->leverage > 0 ? away * away / segment->leverage : 0);
}

/* Replaces `segments` by ones that cover the series. A weight of 0 leaves a value out; at least one
 * is above 0. */
void gb_segments_find(gb_segments *segments, const double *values, const double *weights,
                      size_t count, gb_penalties penalties);
