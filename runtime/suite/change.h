/* How a measurement differs from an earlier one. */
#pragma once

#include "runtime/core/json.h"

typedef enum { GB_NOT_COMPARED, GB_UNCHANGED, GB_IMPROVED, GB_REGRESSED } gb_change_kind;

/* Its owner calls gb_change_free. */
typedef struct {
  gb_change_kind kind;
  double median;          /* the earlier one */
  double share, lo, hi;   /* by which it has grown, with the 95 % interval */
  bool identical;         /* both did the same work */
  bool is_near;           /* it would be a regression at half the tolerance */
  gb_strings differences; /* what else changed, in words */
  char *best;             /* the id of the group's earlier best, if it is held against that */
} gb_change;

/* `tolerance` is in percent. */
gb_change gb_change_between(const json_t *was, const json_t *now, double tolerance);
void gb_change_free(gb_change *change);

/* These add to a list of differences: from two records, and from two runs' headers. */
void gb_note_libraries(gb_strings *differences, const json_t *was, const json_t *now);
void gb_note_defines(gb_strings *differences, const json_t *was, const json_t *now);
