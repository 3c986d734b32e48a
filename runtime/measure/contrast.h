/* How one side of an interleaved measurement stands to the first. */
#pragma once

#include "runtime/core/stats.h"

typedef enum { GB_UNCLEAR, GB_SAME, GB_FASTER, GB_SLOWER } gb_verdict;
extern const char *const gb_verdict_names[];

typedef struct {
  double speedup, lo, hi; /* with its 95 % interval */
  gb_verdict verdict;
} gb_contrast;

/* Both series hold two samples for each block, and at least one block. `tolerance` is in percent.
 */
gb_contrast gb_contrast_of(const gb_series *base, const gb_series *other, double tolerance);
/* With a further `error` in the logarithm of its speed-up. */
gb_contrast gb_contrast_widened(gb_contrast contrast, double error, double tolerance);
