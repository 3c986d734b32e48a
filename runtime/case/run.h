/* The run of a case that counts: each step is proved and timed, and goes into its record. */
#pragma once

#include "runtime/case/instance.h"
#include "runtime/explain/explain.h"

/* What a step came to. A second instance is told the same, so that it takes the same path. */
typedef struct {
  gb_summaries summaries;
  size_t sides; /* 0 if the step failed */
  bool timed;
  bool leaves_only_references; /* so they can stand in for a call */
} gb_step_outcome;

/* The owner sets the fields up to `to_beat`, and zeroes the rest. */
typedef struct {
  const gb_case_source *source;
  gb_explain_level explain;
  bool fingerprints;
  double to_beat; /* for the first measurement: see gb_measurement */
  GB_LIST(gb_step_outcome) outcomes;
  bool varies; /* some step asked for varied data */
} gb_case_run;

/* The caller discards or finishes the record. */
gb_record gb_run_case(gb_case_run run);

/* measure.c: a whole measurement. It proves each side, times it, proves it again, and tries it on
 * other data. With no `run`, as for a case that has been through all that, it ends with the timing.
 * If one side is wrong, `summaries` are those of the others.
 */
bool gb_measure(const gb_measurement *m, const gb_case_run *run, gb_summaries *summaries,
                gb_error *err);
/* The same for a step whose `run` has only that step, so that it can be given varied data at once.
 */
bool gb_measure_apart(const gb_measurement *m, gb_case_run run, gb_summaries *summaries,
                      gb_error *err);
/* Proves each side, and measures nothing. */
bool gb_prove_sides(const gb_measurement *m, gb_error *err);

/* For the handler of a second instance: gives it the summaries that this step had in the run. NULL
 * if the run had no such step. */
const gb_step_outcome *gb_recall_step(const gb_case_run *run, const gb_instance *second,
                                      const gb_step *step, gb_summaries *summaries, gb_error *err);

typedef enum {
  GB_NOT_TRIED, /* there was no input that could be changed */
  GB_FOLLOWS,
  GB_DOES_NOT_FOLLOW,
  GB_SEEMS_TO_REPLAY, /* and nothing about its inputs or its answer explains that */
} gb_following;

/* changed_inputs.c: finds whether the outputs of side number `place` follow its inputs, with no
 * reference. `wrong` if a call takes longer when it first sees the new data than when it has. */
bool gb_hold_to_changed_inputs(const gb_measurement *m, size_t place, const gb_summaries *summaries,
                               gb_following *found, gb_error *err);

/* shared_workspace.c: after that, `wrong` if a side needs what another one writes in full. */
bool gb_test_shared_workspaces(const gb_measurement *m, gb_error *err);

/* fresh_data.c: `wrong` if a side is wrong on the data of a second instance. Under strict it must
 * also be as fast there as `summaries` say, and one that cannot be given such data is unproved. */
bool gb_hold_to_fresh_data(const gb_case_run *run, const gb_measurement *m,
                           const gb_summaries *summaries, gb_error *err);

/* varied_data.c: proves the case on each other kind of data, and tells the record. */
void gb_vary_data(const gb_case_run *run, gb_record *record);
