/* The most memory that a call takes beyond what was there: as gbrun's tensors, from the face's
 * pool, and from the driver. */
#pragma once

#include "runtime/verify/workload.h"

/* The device is being traced, if it can be. */
bool gb_begin_watching_memory(gb_workload *workload, gb_error *err);
/* After the call's activities have been collected. It notes the peak in the workload's habits. */
bool gb_end_watching_memory(gb_workload *workload, gb_error *err);
