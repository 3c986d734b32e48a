/* The changes from a baseline, worst first, for the reports that list them. */
#pragma once

#include "runtime/suite/results.h"

typedef struct {
  double change;
  int rank; /* of its verdict: regressions come first */
  int64_t at;
  size_t measurement;
} gb_change_row;

enum { GB_LISTED_CASES = 20, GB_CHANGE_CELLS = 7 };

typedef struct {
  GB_LIST(gb_change_row) list;
  int64_t regressed, improved, new_count;
  gb_strings new_cases, missing_cases; /* the first GB_LISTED_CASES */
  int64_t missing_count;
  gb_text summary; /* one sentence with the counts and the geometric mean */
} gb_changes;

/* False, with nothing to free, if the results were held against no baseline. */
bool gb_changes_of(const gb_results *results, gb_changes *changes);

extern const char *const gb_change_titles[GB_CHANGE_CELLS];
/* Appends the GB_CHANGE_CELLS cells of a change's row. */
void gb_change_cells(const gb_results *results, const gb_change_row *change, gb_strings *cells);
void gb_changes_free(gb_changes *changes);
