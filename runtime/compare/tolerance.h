/* How far each element of an output may be from its reference, by docs/tolerances.md. */
#pragma once

#include "runtime/tensor/access.h"

/* What a script asks for. A negative value asks for the default. */
typedef struct {
  double rtol, atol;
  bool unordered;              /* both sides are sorted first */
  const gb_tensor *scale;      /* the reference's own, for each element or for all; may be NULL */
  bool varied;                 /* the data is not what the tolerance was chosen for */
  const gb_tensor *as_good_as; /* a trusted result in the output's precision; may be NULL */
  int roundings; /* if not 0, that and the reference are one formula in two dtypes, and a 16-bit
output may always have the noise of so many */
} gb_tolerance;

#define GB_DEFAULT_TOLERANCE ((gb_tolerance){-1, -1})

/* A tolerance as it applies to one reference. It owns the factors. */
typedef struct {
  gb_sweep rule; /* a GB_SWEEP_COMPARE, but for its two views */
  gb_tensor factors[2];
  enum { GB_SCALE_NONE, GB_SCALE_FOUND, GB_SCALE_GIVEN } scale;
  double rtol;
  bool is_default; /* the script gave no rtol, atol or scale */
  int64_t lines;   /* the rows or the columns, whichever are fewer */
  int roundings;   /* as the tolerance gave them */
  double peak;     /* the reference's largest finite magnitude */
  bool all_zero;   /* of the reference, as are the next */
  bool finite, all_nan;
} gb_allowance;

/* `ref` is compact, and on the device of `out`. Fails if an output of zeros would pass. Free the
 * allowance even then. */
bool gb_allowance_make(gb_heap *heap, const gb_tensor *out, const gb_tensor *ref,
                       gb_tolerance tolerance, gb_allowance *allowance, gb_error *err);
/* The part of an element's allowance that does not follow its own reference value. */
bool gb_allowance_floor(const gb_allowance *allowance, int64_t index, double *floor, gb_error *err);
void gb_allowance_free(gb_allowance *allowance);
