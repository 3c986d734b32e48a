/* Why a measured call takes as long as it does. */
#pragma once

#include "runtime/explain/rules.h"
#include "runtime/measure/summary.h"

typedef enum { GB_EXPLAIN_NOTHING, GB_EXPLAIN_CAUSES, GB_EXPLAIN_WITH_SASS } gb_explain_level;

/* A kernel, copy or memset of the call. Of several launches, the evidence is of the longest. */
typedef struct {
  int launches;
  double seconds; /* of all its launches */
  size_t longest; /* in the summary's timeline */
  gb_evidence evidence;
  gb_text listing;
} gb_explained;

typedef struct {
  GB_LIST(gb_explained) kernels; /* one for each of the summary's */
  double gaps;
  double dram_bytes;    /* that its kernels moved; 0 if they were not counted */
  double least_seconds; /* that the declared work needs at the card's peaks; 0 if not known */
  gb_findings findings;
  gb_strings lacks; /* what could not be seen, and why */
} gb_explanation;

/* Gives the summary its explanation. The function is called again, for the counters. */
bool gb_explain(gb_summary *summary, const gb_side *side, gb_explain_level level, gb_error *err);

/* explain_json.c: as docs/results.md gives it. */
json_t *gb_explanation_json(const gb_explanation *x);
