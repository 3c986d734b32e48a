/* Outputs that a function returns, in memory of its own choosing. An allocator hands back blocks
 * that may hold the right answer still, so each result is poisoned before it is given up. */
#pragma once

#include "runtime/verify/workload.h"

/* The function's next result must be of `dtype` and the shape of `ref`, and hold that. */
bool gb_workload_expect_result(gb_workload *workload, gb_dtype dtype, const gb_tensor *ref,
                               gb_tolerance tolerance, gb_error *err);
size_t gb_workload_result_count(const gb_workload *workload);
/* Has the newest expectation take the place and the name of an earlier one. A face may do so at the
 * first fetch, for a result whose dtype or shape it could not know. */
void gb_workload_replace_result(gb_workload *workload, size_t index);
/* Asks the face about an expectation that is `tested`. */
bool gb_test_result(const gb_workload *workload, size_t index, gb_error *err);

/* Points the expectations at what the last call returned. Other shapes or dtypes are `wrong`. */
bool gb_fetch_results(const gb_workload *workload, gb_error *err);
/* The same, but a wrong result, which has been counted already, is left with no address. */
bool gb_fetch_results_to_poison(const gb_workload *workload, gb_error *err);
/* Before `next` is called: restores what this function works on in place, and if it `gives_up` its
 * results, poisons and frees them, so that `next` is handed the same memory. */
bool gb_make_way(const gb_workload *workload, const gb_workload *next, bool gives_up,
                 gb_error *err);
/* Gives `second` copies of what `own` last returned, to check. */
bool gb_lend_results(const gb_workload *own, const gb_workload *second, gb_error *err);

/* stale_results.c */

/* Whether the result lies in memory that the call did not make, and has not been seen to write. */
bool gb_must_spare(const gb_workload *workload, const gb_tensor *result);
/* After a first proof: `wrong` if the function returns such memory without writing it. That memory
 * holds other values for a moment, and never poison. */
bool gb_test_older_results(gb_workload *workload, gb_error *err);
/* One more proof. If it fails, a result that is really an input is not left poisoned. */
bool gb_prove_sparing_inputs(gb_workload *workload, gb_error *err);
/* After a first proof: proves again until the function is handed memory that was poisoned. */
bool gb_refuse_stale_results(gb_workload *workload, gb_error *err);
