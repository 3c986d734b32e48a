/* A fingerprint of what one call asks of the device: its machine code, launches, numbers and data.
 * Two calls of the same fingerprint can differ in time only by chance. */
#pragma once

#include "runtime/verify/workload.h"

/* Both are 0 for no fingerprint: the call launched nothing, or may depend on what the log cannot
 * see. */
typedef struct {
  uint64_t device;
  uint64_t with_host; /* also of the script's text and how much of it ran, for a time that includes
                         the host's */
} gb_fingerprint;

/* Calls the workload once. */
bool gb_take_fingerprint(const gb_workload *workload, gb_fingerprint *fingerprint, gb_error *err);
