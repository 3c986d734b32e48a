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
  uint64_t hash;  /* of which they are, with their grids and sizes */
} gb_span;

/* Orders activities as the functions below need them. */
void gb_sort_activities(gb_activities *activities);

/* After a synchronisation: fills the sampler's activities. Work that was issued after one of these
 * samples' calls had returned is `wrong`. */
bool gb_collect_activities(gb_sampler *sampler, const gb_marks *marks, size_t count, gb_error *err);

size_t gb_count_activities(const gb_activities *activities, gb_marks marks);
bool gb_uses_other_streams(const gb_activities *activities, gb_marks marks);

/* Also notes each kernel in the track: its launches in a warm-up, and otherwise its time.
 * The call becomes the track's timeline. */
gb_span gb_attribute(const gb_activities *activities, gb_marks marks, gb_track *track,
                     bool warm_up);

/* Whether the work of the second began before that of the first had ended. */
bool gb_calls_overlap(const gb_activities *activities, gb_marks first, gb_marks second);
/* The usual time for which the GPU stood idle between the first activities, which fitted a held
 * queue. */
double gb_usual_gap(const gb_activities *activities, gb_marks marks);
/* How long it stood idle beyond `gap` between any two. */
double gb_idle_beyond(const gb_activities *activities, gb_marks marks, double gap);

bool gb_no_gpu_work(const gb_track *track, gb_error *err);
