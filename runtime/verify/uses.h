/* The tensors that a function uses, and which of them its first call changes. One that changes
 * keeps its original in the log: a copy from before a proof first changed it. */
#pragma once

#include "runtime/verify/workload.h"

/* The `on_access` of a proof's recording, and that of its setup. */
bool gb_note_use(void *context, const gb_tensor *tensor, gb_access how, gb_error *err);
bool gb_note_setup_use(void *context, const gb_tensor *tensor, gb_access how, gb_error *err);
/* For a face that cannot see accesses: the function may read and write this tensor. */
void gb_name_input(gb_workload *workload, const gb_tensor *tensor, bool may_be_cache);
/* Before the first call, for the inputs that were named; and after it. */
bool gb_save_named_inputs(gb_workload *workload, gb_error *err);
bool gb_note_changes(gb_workload *workload, gb_error *err);

/* NULL if the function does not use it. */
const gb_use *gb_use_of(const gb_workload *workload, const gb_storage *storage);
/* Whether it uses it, leaves it as it was, and does not have it for an output. */
bool gb_only_reads(const gb_workload *workload, const gb_storage *storage);
/* Absent if there is none. It is borrowed. */
gb_tensor gb_original_of(const gb_use *use);

/* Whether it may share memory with an output, or with a tensor that is restored. */
bool gb_overlaps_declared(const gb_workload *workload, const gb_tensor *tensor);
/* False for memory that is read-only, or a file's. */
bool gb_may_overwrite(const gb_workload *workload, const gb_tensor *tensor);
/* Leaves `copy` absent if that would take memory which the function may need. */
bool gb_copy_if_room(gb_workload *workload, const gb_tensor *tensor, gb_tensor *copy,
                     gb_error *err);
void gb_release_copy(gb_workload *workload, gb_tensor *copy);
