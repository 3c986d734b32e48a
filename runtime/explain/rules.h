/* What can hold a kernel back, and how to tell. */
#pragma once

#include "runtime/explain/evidence.h"

typedef struct {
  const char *cause, *remedy;
  /* Each gives the share of the kernel's time that the cause roughly costs, and says what shows it.
   * The second goes without counters, and may be NULL. */
  double (*by_counters)(const gb_evidence *e, gb_text *figure);
  double (*by_launch)(const gb_evidence *e, gb_text *figure);
} gb_rule;

/* It owns `figure`. */
typedef struct {
  const gb_rule *rule;
  char *figure;
  double cost; /* a share of the call's time */
  int kernel;  /* its place in the explanation; -1 for the call as a whole */
} gb_finding;
typedef GB_LIST(gb_finding) gb_findings;

/* Adds what holds back a kernel that is `share` of its call. The list is kept worst first. */
void gb_find_causes(gb_findings *findings, const gb_evidence *e, int kernel, double share);
/* The same for a call of `launches` that take `busy` of its `seconds`. */
void gb_find_launch_overhead(gb_findings *findings, int64_t launches, double busy, double seconds);
void gb_findings_free(gb_findings *findings);
