/* The time of a GPU sample that has run: from its trace or its events, each held against the other.
 */
#pragma once

#include "runtime/measure/attribution.h"

/* What is known of a sample once it is queued. */
typedef struct {
  double host_seconds;
  uint64_t launches;  /* that the access log saw */
  double with_events; /* the host's seconds from the first event to the second */
} gb_issued;

/* Adds it to its track. Its events are number 2 × `slot` and the next. */
bool gb_read_sample(gb_sampler *sampler, size_t slot, gb_marks marks, gb_issued issued,
                    gb_error *err);
/* After a chunk: goes over to the events' times if some side has work that CUPTI misses. */
void gb_choose_timer(gb_sampler *sampler);
/* For a call whose trace is empty: sets `span` if events show that the GPU was busy all the same.
 */
bool gb_look_for_untraced_work(gb_sampler *sampler, gb_track *track, gb_span *span, gb_error *err);
/* Where there is no trace: fails if the events show that a call puts nothing on the stream. */
bool gb_events_see_work(gb_sampler *sampler, gb_track *track, gb_error *err);
