/* A stand-in for libcuda, cudart, CUPTI and NVML, to reach paths that hardware will not take on
 * demand. Its memory is the host's, its clock is made up, and it runs only the few kernels that it
 * knows by name. It is no evidence that a kernel or a timing is right. The environment directs it:
 *
 *   STANDIN_GPUS    how many there are (1)       STANDIN_NAME   their name
 *   STANDIN_INIT    cuInit's result; -1 crashes   STANDIN_SM     their architecture (90)
 *   STANDIN_QUEUE   launches that a held stream takes before it blocks (1000)
 *   STANDIN_DROP    records that CUPTI drops      STANDIN_CUPTI  cuptiSubscribe's result
 *   STANDIN_SLOWED  readings for which the clock stays low after a kernel of 0.1 s (0)
 *   STANDIN_IDLE    the same from the start (0)
 *   STANDIN_LARGE   how many allocations of a MiB or more succeed (all)
 *   STANDIN_NO_KIND a kind of activity that CUPTI refuses to record
 *   STANDIN_UNTIMED 1 leaves the times out of the kernels' records
 *   STANDIN_PROFILER  1 attaches a profiler
 *   STANDIN_LACKS   allows counters, but for those whose names hold this
 *   STANDIN_PROFILE what is then sampled and counted: addresses, metrics' names and values in turn
 *   STANDIN_MIG     1 makes the device a part of a card that others use too
 *   STANDIN_EVENT_STEP  the nanoseconds by which events step (1)
 *   STANDIN_HOST_GAP    the nanoseconds after each launch on a stream that is not held (0)
 *   STANDIN_PROCESSES   how many use the card (1)
 *   STANDIN_GRAPHICS    how many draw on it (0)
 *   STANDIN_LOADS_NOTHING  if set, every module is refused
 *   STANDIN_EXCLUSIVE   a file; only the process that has locked it gets a context
 *   STANDIN_KERNELS a library with more kernels to run, and their variables: see kernels.h
 *   STANDIN_INJECTED a file, to which each process that gets an injected library adds its name
 *   STANDIN_BROKEN  a file; while it exists, cuInit crashes
 */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

static inline int standin_setting(const char *name, int fallback) {
  const char *text = getenv(name);
  return text ? (int)strtol(text, NULL, 10) : fallback;
}

CUresult standin_launch(const CUlaunchConfig *config, const char *name, void **params);

void standin_run_on_host(const char *name, void **params);
CUresult standin_parameter(const char *name, size_t index, size_t *offset, size_t *bytes);
CUresult standin_variable(void **address, size_t *bytes, void *module, const char *name);
/* As a real driver's small allocations do. gbrun makes none of this size, and they are not freed.
 */
static inline bool standin_lies_end_to_end(size_t bytes) {
  return bytes == 4608 && getenv("STANDIN_KERNELS");
}
bool standin_crosses_allocations(const void *from, size_t bytes);
void standin_note_allocation(void *address, size_t bytes, CUmemorytype type);
CUresult standin_pointer_attributes(unsigned count, const CUpointer_attribute *which, void **values,
                                    uint64_t pointer);

/* Tells a subscriber that asked for it of a call's start, or with its `result`, of its end. */
void standin_tell(int id, const void *params, const char *symbol, CUresult *result);

CUresult standin_start_profiler(void);
CUresult standin_stop_profiler(void);
void standin_profile_launch(const char *name);

/* Tell CUPTI of an API call, of a kernel that ran, and of a module that was loaded. */
void standin_note_call(void);
void standin_note_kernel(const char *name, const CUlaunchConfig *launch, uint64_t start,
                         uint64_t end);
void standin_note_module(const void *image);
extern const char *standin_last_kernel;
extern size_t standin_launches;
extern bool standin_loses_times;
