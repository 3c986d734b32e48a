/* Finding writes where there should be none. Each finding is `wrong`. */
#pragma once

#include "runtime/tensor/access.h"

/* The bands around every live tensor, and the gaps between its rows. */
bool gb_check_paint(gb_heap *heap, gb_error *err);

/* Mends the paint of every live tensor, so that one case's stray write is not blamed on the next.
 */
bool gb_repaint(gb_heap *heap, gb_error *err);

/* A hash of the tensor's elements. */
bool gb_digest(const gb_tensor *tensor, uint64_t *digest, gb_error *err);

/* The elements whose bits differ. Both are on one device. */
bool gb_count_differences(const gb_tensor *a, const gb_tensor *b, int64_t *count, gb_error *err);

/* A flat internal copy of all that `tensor` spans, in which the elements of each of `masks` that
 * lies within that span are set to `bits`. What is left is the gaps. The caller releases it. */
bool gb_copy_gaps(gb_heap *heap, const gb_tensor *tensor, const gb_tensor *masks, size_t count,
                  uint64_t bits, gb_tensor *copy, gb_error *err);

/* The error for changed gaps of `tensor`; the tally is of a sweep over gb_copy_gaps's result. */
bool gb_report_gaps(const gb_tensor *tensor, const gb_tally *tally, gb_error *err);

/* The tensors that one launch reads as const and those that it may write, for catching a change to
 * the first kind. A tensor that is both may change. */
typedef struct {
  struct {
    const gb_tensor *tensor;
    bool constant;
    uint64_t digest;
  } items[128];
  int count;
} gb_operands;

void gb_operands_add(gb_operands *operands, const gb_tensor *tensor, bool constant);
bool gb_operands_before(gb_operands *operands, gb_error *err);
/* `culprit` names the kernel or operation. */
bool gb_operands_after(const gb_operands *operands, const char *culprit, gb_error *err);
