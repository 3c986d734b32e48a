/* Measuring the leaders of a tuned group again, so that luck does not choose the best. Each is
 * opened, timed and closed on its own, as leaders may share state that gbrun cannot see. */
#pragma once

#include "runtime/case/instance.h"
#include "runtime/suite/tune.h"

/* A leader's means over the rounds. */
typedef struct {
  double median, cost;
} gb_score;

/* The leaders come best first. A failure has the `side` of the one that it is of. */
bool gb_rematch(const gb_case_source *leaders, size_t count, gb_objective objective,
                gb_score *scores, gb_error *err);
size_t gb_rematch_winner(const gb_score *scores, size_t count);
