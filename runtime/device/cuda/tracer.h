/* All that CUPTI makes process-wide: its one subscriber, its buffers, its clock and its profiler.
 * Every device of the process shares them, so only one is traced at a time. */
#pragma once

#include "runtime/device/cuda/driver.h"
#include "runtime/device/timing.h"

/* These serve the operations of the same names in gb_timing_ops. */
bool gb_tracer_start(gb_other_profiler other, gb_error *err);
bool gb_tracer_stop(gb_error *err);
uint32_t gb_tracer_mark(CUstream stream);
bool gb_tracer_collect(bool forced, gb_activities *activities, gb_error *err);
bool gb_tracer_check_launches(bool on, gb_error *err);
void gb_tracer_keep_modules(void);
const gb_text *gb_tracer_module_with(const char *symbol, size_t index);

bool gb_tracer_stream_id(CUcontext context, CUstream stream, uint32_t *id, gb_error *err);
/* Calls `open` until it has once succeeded. Fails with GB_CAUSE_ABSENT. */
bool gb_tracer_start_counters(gb_other_profiler other, bool (*open)(gb_error *err), gb_error *err);
/* Leaves CUPTI for another client to take. */
void gb_tracer_let_go(void);
