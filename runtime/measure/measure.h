/* Timing one or more functions: samples in each mode, until the stopping rule is met. */
#pragma once

#include "runtime/measure/summary.h"

typedef struct {
  gb_device *device;
  gb_measure_options options;
  const gb_side *sides; /* more than one makes it a contrast */
  size_t count;
  double tolerance; /* a contrast's, in percent */
  /* If not NULL, it takes the place of the stopping rule, and is asked about each side. */
  bool (*should_stop)(void *context, gb_summary *summary, bool *stop, gb_error *err);
  void *context;
  gb_progress progress;
  /* If not 0, sampling stops as soon as the tuned side is seen to take longer. */
  double to_beat;
  bool explained;                 /* even if its run is not */
  const struct gb_remote *remote; /* if the one side runs elsewhere: see case/remote.h */
  bool gate;                      /* a side that is slower than the first is a miss */
} gb_measurement;

/* Appends a summary for each side in each mode that could serve, mode by mode. */
bool gb_time_sides(const gb_measurement *measurement, gb_summaries *summaries, gb_error *err);

/* The mean time of `calls` calls: between one pair of events, or by the host's clock on the cpu. */
bool gb_time_calls(const gb_workload *workload, int64_t calls, double *seconds, gb_error *err);

/* Before calls of one side alone: has each of the others make way for it. */
bool gb_turn_to(const gb_measurement *m, const gb_side *side, gb_error *err);
