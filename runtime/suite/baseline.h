/* Holding cases against the results of an earlier run. */
#pragma once

#include "runtime/suite/results.h"

typedef struct {
  uint64_t key; /* of the script, the id and the device's model */
  int64_t at, device;
  bool seen;
} gb_baseline_case;

typedef struct {
  const char *path;     /* not owned */
  double tolerance;     /* in percent */
  int64_t first_device; /* the number that device 0 of the judged cases has in their whole run */
  gb_results results;
  GB_LIST(gb_baseline_case) index; /* of the cases with measurements */
} gb_baseline;

/* Free the baseline even after a failure. */
bool gb_baseline_load(gb_baseline *baseline, const char *path, double tolerance, gb_error *err);
void gb_baseline_free(gb_baseline *baseline);

/* Fails unless the baseline was made on this model of device. */
bool gb_baseline_check_device(const gb_baseline *baseline, const json_t *device, gb_error *err);

/* Gives each measurement that the baseline also has a "baseline" with the change and its verdict.
 * With `gate` a regression makes the case a miss; without, it is "unconfirmed". Another timer is an
 * error. Returns whether anything regressed. */
bool gb_baseline_judge(gb_baseline *baseline, json_t *record, const json_t *device, bool gate);
/* Takes out what a baseline put into a record, or into the problems of a header. */
void gb_baseline_forget(json_t *record);
void gb_baseline_forget_header(json_t *header);
bool gb_baseline_is_suspect(const json_t *measurement);

/* Adds "baseline" to the header of judged results. Of a `whole` run, it lists the missing cases. */
void gb_baseline_summarize(gb_baseline *baseline, gb_results *results, bool whole);
/* Results that have that, but no match at all, get a problem, unless they are a shard. */
void gb_baseline_require_a_match(gb_results *results);
