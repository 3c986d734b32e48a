/* Holding a tensor against its reference. */
#pragma once

#include "runtime/compare/errors.h"

/* An output and what it must hold. It owns both tensors. `ref` is a private copy, unless there was
 * no room for one: it is then the script's own, and a hash shows that it has not changed. */
typedef struct gb_expectation {
  gb_tensor out, ref;
  gb_tensor source; /* what `ref` is a copy of, if foreign code can reach that: see hiding.h */
  gb_allowance allowance;
  gb_trusted trusted;
  bool unordered, borrowed, is_own_reference;
  bool returned;    /* `out` has no address until a call returns one: see returns.h */
  bool spared;      /* that result is in memory which the call did not make, so it gets no poison */
  bool tested;      /* a function judges it, and `ref` is only its first value: see returns.h */
  gb_tensor staged; /* a copy of a result that could not be checked where it lay */
  uint64_t ref_digest;
  uint64_t absent; /* an integer that an unordered reference lacks, if one was found */
} gb_expectation;

/* Copies the reference and settles the tolerance. Fails if the shapes differ, or if the tolerance
 * would let an output of zeros pass. Free the expectation even then. */
bool gb_expectation_make(gb_heap *heap, const gb_tensor *out, const gb_tensor *ref,
                         gb_tolerance tolerance, gb_expectation *expectation, gb_error *err);
/* Fills the output with values that cannot pass. */
bool gb_expectation_poison(const gb_expectation *expectation, gb_error *err);
/* Compares the output, or what stands in for it. The peak is the worst share of the tolerance. */
bool gb_expectation_tally(gb_heap *heap, const gb_expectation *expectation, const gb_tensor *got,
                          gb_tally *tally, gb_error *err);
/* `wrong` if the reference has changed. */
bool gb_expectation_is_intact(const gb_expectation *expectation, gb_error *err);
/* A mismatch is `wrong`. Otherwise the output's errors are added to `*worst`. */
bool gb_expectation_check(gb_heap *heap, const gb_expectation *expectation, gb_accuracy *worst,
                          gb_error *err);
void gb_expectation_free(gb_expectation *expectation);

/* Poison that takes no look at a reference: NaN, for integers `bits`, for bools neither value.
 * In e2m1x2 it is -6, which may be right. */
#define GB_BLIND_POISON 0xA5A5A5A5A5A5A5A5ULL
bool gb_poison_blindly(const gb_tensor *out, uint64_t bits, gb_error *err);

/* The largest |a - b|; if `relative`, over |a|, and 0 where a is 0. NaN if any difference is. */
bool gb_largest_difference(gb_heap *heap, const gb_tensor *a, const gb_tensor *b, bool relative,
                           double *difference, gb_error *err);

/* failure.c: `wrong`, with the worst element of the tally. */
bool gb_report_elements(const gb_expectation *expectation, const gb_tensor *compared,
                        const gb_tally *tally, gb_error *err);
/* Adds a line to a failure: what tolerance would have passed, and whether the reference's own
 * precision may be the cause. */
void gb_advise_tolerance(const gb_errors *errors, gb_error *wrong);
