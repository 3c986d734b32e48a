/* Stopping rules: each is a function of the samples so far. The engine applies min_samples and the
 * timeout around them. */
#pragma once

#include "runtime/core/stats.h"
#include "runtime/measure/options.h"

typedef struct {
  const double *times;
  size_t count;
  size_t seen; /* how many the rule had when it was last asked */
  double tick; /* the least difference that the timer can be trusted to show */
} gb_samples;

typedef struct gb_stop_rule {
  const char *name;
  bool (*is_met)(const gb_measure_options *options, const gb_samples *samples);
  double patience; /* seconds after which it gives up on a noisy function; 0 for never */
  bool exact;      /* it wants target_samples and no more */
  bool interval;   /* it judges the confidence interval, so a contrast's own may stand in */
} gb_stop_rule;

const gb_stop_rule *gb_stop_rule_named(const char *name, gb_error *err);
