/* Deciding which of the GPU's activities belong to a sample. */
#pragma once

#include "runtime/measure/sampler.h"

/* The marks made just before and just after the function was called, and when its work was done. */
typedef struct {
  uint32_t from, to, settled;
} gb_marks;

typedef struct {
  size_t count;   /* of activities */
  double seconds; /* from the first start to the last end */
} gb_span;

/* Orders activities as the functions below need them. */
void gb_sort_activities(gb_activities *activities);

/* After a synchronisation: fills the sampler's activities. Work that was issued after one of these
 * samples' calls had returned is `wrong`. */
bool gb_collect_activities(gb_sampler *sampler, const gb_marks *marks, size_t count, gb_error *err);

bool gb_uses_other_streams(const gb_activities *activities, gb_marks marks);

/* Also notes each kernel in the track: its launches in a warm-up, and otherwise its time.
 * The call becomes the track's timeline. */
gb_span gb_attribute(const gb_activities *activities, gb_marks marks, gb_track *track,
                     bool warm_up);

bool gb_no_gpu_work(const gb_track *track, gb_error *err);
