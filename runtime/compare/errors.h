/* Judging an output's errors as a whole: their noise, their bias, and their size beside those of a
 * trusted result. docs/tolerances.md gives the rules. */
#pragma once

#include "runtime/compare/tolerance.h"

/* The errors of one tensor against a reference. It borrows both. */
typedef struct {
  const gb_tensor *got, *ref;
  const gb_allowance *allowance;
  const gb_tensor *out; /* for messages: `got` may be a sorted copy of it */
  gb_tally elements;    /* of a GB_SWEEP_COMPARE */
  gb_tally rounding;    /* of a GB_SWEEP_ROUNDING, which is made only when it is needed */
  bool has_rounding;
} gb_errors;

/* What `as_good_as` allows. It starts zeroed, for none. */
typedef struct {
  bool given;
  double error; /* the trusted result's root mean square error, over that of the reference */
  double limit; /* the same for an output */
  double slope, offset;
  double steps_off; /* its GB_STEPS_OFF */
} gb_trusted;

/* How near their references the outputs were, at the worst. Negative where nothing is known. */
typedef struct {
  double tolerance_used; /* an element's error as a share of what was allowed */
  double error;          /* the root mean square error, over that of the reference */
  gb_dtype dtype;        /* of the output that had that error */
} gb_accuracy;

#define GB_NO_ACCURACY ((gb_accuracy){-1, -1})

/* Fills in `elements`. */
bool gb_errors_tally(gb_errors *errors, gb_error *err);
/* Clears the count of wrong elements, if they are only the tail of a noise that all of them show.
 */
bool gb_forgive_noise(gb_errors *errors, gb_error *err);
/* Widens the allowance of `trusted`, which is `allowance`, so that as good a result passes. */
bool gb_trust(gb_errors *trusted, gb_allowance *allowance, gb_trusted *found, gb_error *err);
/* For an output of which some values are two steps off: `wrong` if a bias has put them there. */
bool gb_rule_out_bias(gb_errors *errors, const gb_trusted *trusted, gb_error *err);
/* For an output whose elements each pass: `wrong` if they are biased, or worse than is trusted. */
bool gb_judge_errors(gb_errors *errors, const gb_trusted *trusted, gb_error *err);

void gb_accuracy_add(gb_accuracy *worst, const gb_errors *errors);
/* The dtype whose rounding is about as large as the error, such as "tf32"; or "exact". NULL if the
 * error is not known. */
const char *gb_accuracy_name(gb_accuracy accuracy);
/* After gb_trust. A formula with a jump, such as a choice of expert, puts a few elements of a
 * trusted result far off, and as much would then be allowed in all. So those are excused in the
 * reference, and if there are `some`, trust has to be found again. */
bool gb_excuse_jumps(gb_errors *trusted, const gb_allowance *allowance, bool *some, gb_error *err);
