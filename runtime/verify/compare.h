/* Holding a tensor against its reference. */
#pragma once

#include "runtime/device/tensor.h"

/* A negative value asks for the default. */
typedef struct {
  double rtol, atol;
  bool unordered; /* both sides are sorted first */
} gb_tolerance;

#define GB_DEFAULT_TOLERANCE ((gb_tolerance){-1, -1, false})

/* An output and what it must hold. It owns both tensors; `ref` is a private copy. */
typedef struct {
  gb_tensor out, ref;
  gb_tolerance tolerance;
} gb_expectation;

/* Copies the reference and settles the tolerance. Fails if the shapes differ, or if the tolerance
 * would let an output of zeros pass. Free the expectation even then. */
bool gb_expectation_make(gb_heap *heap, const gb_tensor *out, const gb_tensor *ref,
                         gb_tolerance tolerance, gb_expectation *expectation, gb_error *err);
/* Fills the output with values that cannot pass. */
bool gb_expectation_poison(const gb_expectation *expectation, gb_error *err);
/* A mismatch is `wrong`. */
bool gb_expectation_check(gb_heap *heap, const gb_expectation *expectation, gb_error *err);
void gb_expectation_free(gb_expectation *expectation);

/* Poison for an output whose reference is not known. */
bool gb_poison_blindly(const gb_tensor *out, gb_error *err);

/* The largest |a - b|; if `relative`, over |a|, and 0 where a is 0. NaN if any difference is. */
bool gb_largest_difference(gb_heap *heap, const gb_tensor *a, const gb_tensor *b, bool relative,
                           double *difference, gb_error *err);
