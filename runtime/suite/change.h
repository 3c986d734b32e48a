/* How a measurement differs from an earlier one. */
#pragma once

#include "runtime/core/json.h"

/* A measurement's "baseline": the change, its verdict at `tolerance` percent, and what else
 * changed.
 */
json_t *gb_change_between(const json_t *was, const json_t *now, double tolerance);

/* These add to the "differences" of a change: from two records, and from two runs' options. */
void gb_change_note_libraries(json_t *change, const json_t *was, const json_t *now);
void gb_change_note_defines(json_t *change, const char *was, const char *now);
