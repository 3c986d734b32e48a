/* A fingerprint of what one call asks of the device: its machine code, launches, numbers and data.
 * Two calls of the same fingerprint can differ in time only by chance. */
#pragma once

#include "runtime/verify/workload.h"

/* Calls the workload once. 0 stands for no fingerprint: the call launched nothing, or may depend on
 * what cannot be seen. */
bool gb_fingerprint(const gb_workload *workload, uint64_t *fingerprint, gb_error *err);
