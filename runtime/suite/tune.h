/* The fastest few cases for each combination of the axes that are not tuned. */
#pragma once

#include "runtime/core/json.h"
#include "runtime/core/memory.h"

enum { GB_LEADERS = 3 };

/* Fastest first. `position` and `at` are the caller's names for a case. */
typedef struct {
  struct gb_leader {
    double seconds;
    int64_t position, at;
  } items[GB_LEADERS];
  size_t count;
} gb_leaders;

/* It starts zeroed, but for `axes`. */
typedef struct {
  const json_t *axes; /* the names of the tuned ones */
  json_t *numbers;    /* of the groups, by the other axes' values */
  GB_LIST(gb_leaders) groups;
} gb_tuning;

/* What a case is ranked by: its first measurement, or the second side of a contrast. May be NULL.
 */
json_t *gb_tuned_measurement(const json_t *record);
gb_leaders *gb_tuning_group(gb_tuning *tuning, const json_t *record);
/* Takes note of a passing case. */
void gb_tuning_add(gb_tuning *tuning, const json_t *record, int64_t position, int64_t at);
/* How many leaders are near enough to the first that luck may have ordered them. */
size_t gb_leaders_in_contention(const gb_leaders *leaders);
/* The side of a rematch that was fastest. */
size_t gb_rematch_winner(const json_t *summaries);
void gb_tuning_free(gb_tuning *tuning);
