/* A fingerprint of what one call asks of the device: its machine code, launches, numbers and data.
 * Two calls of the same fingerprint can differ in time only by chance. */
#pragma once

#include "runtime/verify/workload.h"

/* These do nothing unless a fingerprint is being taken. */
void gb_recipe_add(gb_heap *heap, uint64_t bits);
/* Call it before the storage is marked as used. */
bool gb_recipe_add_tensor(gb_heap *heap, const gb_tensor *tensor, gb_error *err);

/* Calls the workload once. 0 stands for no fingerprint: the call launched nothing, or may depend on
 * what cannot be seen. */
bool gb_fingerprint(const gb_workload *workload, uint64_t *fingerprint, gb_error *err);
