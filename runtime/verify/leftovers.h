/* What a call leaves in tensors that are not outputs, and whether another call lives off it. Such a
 * tensor keeps its original: a copy from before a proof first changed it. */
#pragma once

#include "runtime/verify/workload.h"

/* The `on_access` of a proof's recording. */
bool gb_note_use(void *context, const gb_tensor *tensor, gb_access how, gb_error *err);
/* After a proof's call. */
bool gb_note_changes(gb_workload *workload, gb_error *err);
/* NULL if no proof's call used it. */
const gb_use *gb_use_of(const gb_workload *workload, const gb_storage *storage);

/* Whether that call used it, left it as it was, and does not have it for an output. */
bool gb_only_reads(const gb_workload *workload, const gb_storage *storage);

/* `wrong` if the function is right only on what another one left. */
bool gb_refuse_leftovers(gb_workload *workload, gb_error *err);
/* Finds the intermediates that can be put back before each sample. */
bool gb_find_scratch(gb_workload *workload, gb_error *err);
bool gb_reset_scratch(const gb_workload *workload, gb_error *err);

/* Adds the cause to a wrong answer, and returns true, if putting back one tensor cures it. */
bool gb_blame_overwritten_input(gb_workload *workload, gb_error *wrong);
