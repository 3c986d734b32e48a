/* The best few cases for each combination of the axes that are not tuned. */
#pragma once

#include "runtime/core/json.h"

enum { GB_LEADERS = 3 };

/* Best first. `position` and `at` are the caller's names for a case. */
typedef struct {
  struct gb_leader {
    double cost;
    int64_t position, at;
  } items[GB_LEADERS];
  size_t count;
} gb_leaders;

/* A record of the case, or a field or counter of its tuned measurement. */
typedef struct {
  const char *name; /* NULL for the median */
  bool maximize;
} gb_objective;

/* It starts zeroed, but for `axes` and `objective`. */
typedef struct {
  const json_t *axes; /* the names of the tuned ones */
  gb_objective objective;
  json_t *numbers; /* of the groups, by the other axes' values */
  GB_LIST(gb_leaders) groups;
} gb_tuning;

/* What a case is ranked by: its first measurement, or the second side of a contrast. May be NULL.
 */
json_t *gb_tuned_measurement(const json_t *record);
/* Lower is better. NaN if the case does not have it. */
double gb_tuned_cost(gb_objective objective, const json_t *record);
double gb_measurement_cost(gb_objective objective, const json_t *measurement);
gb_leaders *gb_tuning_group(gb_tuning *tuning, const json_t *record);
/* Takes note of a passing case. */
void gb_tuning_add(gb_tuning *tuning, const json_t *record, int64_t position, int64_t at);
/* How many leaders are near enough to the first that luck may have ordered them. */
size_t gb_leaders_in_contention(const gb_leaders *leaders);

void gb_tuning_free(gb_tuning *tuning);
