/* Holding cases against the results of an earlier run, or of another revision. */
#pragma once

#include "runtime/suite/results.h"
#include "runtime/suite/tune.h"

typedef struct {
  uint64_t key; /* of the script, the id and the device's model */
  int64_t at, device;
  bool failed;       /* so it is not compared */
  bool met;          /* by a case of the new run */
  bool has_vanished; /* from the scripts */
} gb_baseline_case;

/* The owner sets the fields up to `first_device`, and zeroes the rest. */
typedef struct {
  const char *path; /* or the revision's name; not owned */
  double tolerance; /* in percent */
  bool fail_on_missing;
  bool is_revision;     /* its cases run along with the new ones */
  int64_t first_device; /* the number that device 0 of the judged cases has in their whole run */
  gb_results results;
  GB_LIST(gb_baseline_case) index;
  bool sorted;
  gb_strings differences; /* of the two runs as wholes */
  json_t *tuned; /* names the benchmark that `tuning` ranks; a leader's position is 1 if it won */
  gb_tuning tuning;
} gb_baseline;

/* Free the baseline even after a failure. */
bool gb_baseline_load(gb_baseline *baseline, gb_error *err);
/* For a baseline that is measured along with the run. */
void gb_baseline_add(gb_baseline *baseline, const json_t *record);
void gb_baseline_free(gb_baseline *baseline);

/* Fails on a measurement that is repeated or took no time, or if all are plain calls for a
 * profiler. */
bool gb_results_can_be_compared(const gb_results *results, const char *path, gb_error *err);
/* Comes before the cases of a run are judged. Fails unless the baseline has this model of device.
 */
bool gb_baseline_meet(gb_baseline *baseline, const json_t *header, const json_t *device,
                      gb_error *err);

/* The same case as it was; and, of a tuned group's best, the one that was best. Either may be NULL.
 * The caller releases it. */
json_t *gb_baseline_read(gb_baseline *baseline, const json_t *record, const json_t *device);
json_t *gb_baseline_read_best(gb_baseline *baseline, const json_t *record, const json_t *device);
/* For a cursor over the baseline's own results. */
gb_baseline_case *gb_baseline_entry(gb_baseline *baseline, gb_cursor *c);
/* Whether this case of the baseline's own ran, and has not been read for any new one. */
bool gb_baseline_is_unmet(gb_baseline *baseline, gb_cursor *c);

/* Of a stored case, without what an earlier baseline held against it. */
gb_status gb_status_before_gate(const json_t *record);

/* missing.c: adds "baseline" to the header of judged results, with what has vanished. */
void gb_baseline_summarize(gb_baseline *baseline, gb_results *results);
/* Results with a "baseline", but no match at all, get a problem, unless they are a shard. */
void gb_baseline_require_a_match(gb_results *results);

/* update.c: the results of a run that has been summarized, with what the baseline has and the run
 * did not measure. Free `updated` even after a failure. */
bool gb_baseline_update(gb_baseline *baseline, const gb_results *run, gb_results *updated,
                        gb_error *err);
