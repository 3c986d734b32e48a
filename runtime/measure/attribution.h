/* Deciding which of the GPU's activities belong to a sample. */
#pragma once

#include "runtime/measure/sampler.h"

/* The marks made just before and just after the function was called. */
typedef struct {
  uint32_t from, to;
} gb_marks;

typedef struct {
  size_t count;   /* of activities */
  double seconds; /* from the first start to the last end */
  bool other_streams;
} gb_span;

/* Orders activities as gb_attribute needs them. */
void gb_sort_activities(gb_activities *activities);

/* Also notes each kernel in the track: its launches in a warm-up, and otherwise its time. */
gb_span gb_attribute(const gb_activities *activities, gb_marks marks, gb_track *track,
                     bool warm_up);

bool gb_no_gpu_work(const gb_track *track, gb_error *err);
