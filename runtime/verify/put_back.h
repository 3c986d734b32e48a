/* Putting back the tensors that a function changes and that are not outputs, such as an input that
 * it sorts in place, a counter or a workspace. Every call then does what the first one did. */
#pragma once

#include "runtime/verify/uses.h"

/* After the first proof: finds those that the function stays right with, when they are put back. */
bool gb_learn_put_back(gb_workload *workload, gb_error *err);
bool gb_is_put_back(const gb_use *use);
/* Before a call. */
bool gb_put_back(const gb_workload *workload, gb_error *err);

/* Around a change of the case's data: every side's are put back, and then taken as the originals.
 */
bool gb_put_all_back(gb_heap *heap, gb_error *err);
bool gb_renew_originals(gb_heap *heap, gb_error *err);

/* For a function that is wrong, so that the other sides can go on. */
bool gb_undo_changes(const gb_workload *workload, gb_error *err);
/* At the end of a measurement, which `ended_well` or not: all that is not an output of some side
 * gets back what it held. What the calls had left is kept, for a later step that reads it. */
bool gb_leave_as_found(gb_workload *const *sides, size_t count, bool ended_well, gb_error *err);
/* At the end of any step. */
void gb_stop_putting_back(const gb_workload *any);

/* Gives the tensor what an earlier measurement left in it, until the end of this step. */
bool gb_lend_left(const gb_use *use, gb_error *err);
/* The same before a first call, if without that the call could index out of bounds. */
bool gb_lend_indices(const gb_workload *workload, const gb_use *use, gb_error *err);
/* Whether a function could trust the integers of `now` as indices, but not those of `instead`. */
bool gb_would_be_wild(const gb_workload *workload, const gb_tensor *now, const gb_tensor *instead);
