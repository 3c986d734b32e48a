/* What the files of the injected library share. */
#pragma once

#include "runtime/capture/data_files.h"
#include "runtime/device/cuda/driver.h"

#include <cupti.h>
#include <pthread.h>

/* trace.c */

bool gb_cupti_agrees(CUptiResult result, gb_error *err);
/* The thread gets none of the program's signals. */
bool gb_start_thread(pthread_t *thread, void *(*work)(void *), void *argument);

/* intercept.c: picks the launches to record, as the program makes them. */

bool gb_intercept_start(gb_error *err);
/* The number of the recording that stands for the launch with this correlation id, or 0. */
uint64_t gb_recording_of(uint32_t correlation);

/* calls.c: the driver's several ways to launch, as one. */

/* Fills in the launch's symbol, configuration and parameters, and the kernel's `handle`, which is a
 * CUfunction or a CUkernel. Free the launch even after a failure. */
bool gb_read_launch_call(CUpti_CallbackId id, const CUpti_CallbackData *call, void **handle,
                         gb_captured_launch *launch, gb_error *err);
/* The kernel in the current context. It may have to be loaded for that. */
CUfunction gb_function_of(void *handle);
/* Once it is loaded: a kernel may have a cluster size of its own. */
void gb_read_required_cluster(CUfunction function, gb_launch *config);

/* modules.c: which cubin has a kernel. */

typedef struct {
  const gb_text *cubin; /* lasts as long as the process */
  uint64_t hash;
} gb_module;

void gb_modules_note_load(const char *cubin, size_t bytes);
/* Several cubins may have kernels of one name. So a cubin that is loaded during a call of the
 * driver's is noted as that of the call's module. */
void gb_modules_call_begins(void);
void gb_modules_call_ends(CUmodule module, bool is_new);
/* It has no `cubin` if none is known yet. Where the module says nothing, the kernel's is the last
 * with that symbol to be loaded by the end of its first launch. */
gb_module gb_modules_find(void *handle, const char *symbol, bool has_launched);

/* variables.c: the __device__ and __constant__ variables of a kernel's module. */

/* Adds a region for each. */
void gb_add_variables(gb_captured_launch *launch, CUfunction function, const gb_text *cubin);
/* After the launch: a replay gets those that were never changed by loading the cubin. A library's
 * headers can define hundreds. */
bool gb_drop_untouched_variables(gb_captured_launch *launch, const gb_text *cubin, gb_error *err);

/* reach.c: the memory that a launch could use. */

/* It may span allocations that lie end to end, which one copy of the driver's may not. */
bool gb_read_memory(char *data, uint64_t address, uint64_t bytes, gb_error *err);
/* Notes which words of the parameters are pointers. */
void gb_find_parameter_pointers(gb_captured_launch *launch);
/* Adds the regions that the parameters and variables lead to, up to `most_bytes` past a pointer. */
bool gb_add_reachable_memory(gb_captured_launch *launch, uint64_t most_bytes, gb_error *err);

/* snapshot.c */

/* Recorded data is cut into files at the multiples of this address, so that launches share them. */
enum { GB_CHUNK_BYTES = 1 << 20 };

/* Waits for the context's work, but not for ever: that work may itself be waiting for the host. */
bool gb_await_context(CUcontext context, gb_error *err);
bool gb_record_before(gb_captured_launch *launch, gb_data_writer *writer, gb_error *err);
bool gb_record_after(gb_captured_launch *launch, gb_data_writer *writer, gb_error *err);
