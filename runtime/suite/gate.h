/* What a baseline holds against a case. */
#pragma once

#include "runtime/suite/baseline.h"
#include "runtime/suite/change.h"

/* Its owner calls gb_gate_verdict_free. */
typedef struct {
  GB_LIST(gb_change) changes; /* one for each of the case's measurements */
  GB_LIST(struct gb_objection {
    gb_status status; /* GB_PASS for a warning */
    bool is_slowdown;
    char *message;
  })
  objections;
  bool regressed;
} gb_gate_verdict;

/* A regression, a new skip, a lost proof and a case that the revision could not run are misses, and
 * another timer is an error. A measurement's "turn" stands in for the earlier measurement of the
 * case of its "id". */
gb_gate_verdict gb_gate_judge(gb_baseline *baseline, const json_t *record, const json_t *device);
void gb_gate_verdict_free(gb_gate_verdict *verdict);

/* gate_json.c: the verdict as a results file holds it. */

/* Judges the record and writes the verdict into it. A regression that is not `confirmed` fails
 * nothing. */
void gb_gate_store(gb_baseline *baseline, json_t *record, const json_t *device, bool confirmed);
/* For stored results that are to meet another baseline: these take out the earlier verdicts. */
void gb_gate_strip(json_t *record);
void gb_gate_strip_header(json_t *header);
/* Replaces the results by the same ones held against this baseline, and no earlier one. */
bool gb_judge_anew(gb_results *results, gb_baseline *baseline, gb_error *err);
