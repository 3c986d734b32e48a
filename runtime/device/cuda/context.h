/* The state of a cuda device, shared by the files of this folder. */
#pragma once

#include "runtime/device/cuda/driver.h"
#include "runtime/device/gpu.h"
#include "runtime/device/timing.h"

#include <pthread.h>

/* Pinned host memory that the GPU reaches at the same address. */
typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding): the gate has a line to itself
  volatile uint32_t gate;
  _Alignas(128) double clock_hz;
  gb_tally tallies[GB_SWEEP_MAX_BLOCKS];
} gb_cuda_mailbox;

typedef struct {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  pthread_t watchdog;
  bool watchdog_runs;
  uint32_t ticket;
  double patience, deadline;
} gb_cuda_hold_state;

typedef struct {
  pthread_t starter;
  bool started;
  void *gpu;      /* NVML's handle, or NULL */
  void *instance; /* the same, but for a MIG device that of its part of the card */
  gb_telemetry latest;
  double fresh_until, graphics_fresh_until;
  pthread_t meter;
  _Atomic bool metering;
  gb_energy_steps steps;
} gb_cuda_sensors;

typedef struct {
  gb_device device;
  CUdevice handle;
  CUcontext context;
  /* A blocking stream, so that a library's work on the default stream stays in order with it. */
  CUstream own_stream;
  gb_visit visit;
  uint64_t settled_epoch; /* at the end of the last case */
  gb_cuda_mailbox *mailbox;
  GB_LIST(gb_block) pool;
  size_t page_bytes;
  gb_block flush_buffer;
  CUevent events[GB_EVENT_SLOTS];
  uint32_t traced_streams[2]; /* CUPTI's ids of those that are held and timed together */
  gb_cuda_hold_state hold;
  gb_cuda_sensors sensors;
} gb_cuda;

static inline gb_cuda *gb_cuda_of(gb_device *device) { return (gb_cuda *)device; }

static inline CUstream gb_cuda_stream(gb_device *device) {
  const gb_cuda *cuda = gb_cuda_of(device);
  return cuda->visit.as_guest ? cuda->visit.stream : cuda->own_stream;
}

/* As gb_driver_check, and remembers a fault. */
bool gb_cuda_check(gb_device *device, CUresult result, const char *call, gb_error *err);
#define GB_CU(device, err, name, ...) \
  gb_cuda_check(device, gb_cu.name(__VA_ARGS__), "cu" #name, err)

bool gb_cuda_synchronize(gb_device *device, gb_error *err);

/* memory.c */
bool gb_cuda_allocate(gb_device *device, size_t bytes, bool guarded, gb_block *block,
                      gb_error *err);
void gb_cuda_release(gb_device *device, const gb_block *block);
/* After a synchronisation: empties the pool if it holds more than `most` bytes. */
void gb_cuda_trim_pool(gb_device *device, size_t most);

/* module.c */
extern const gb_gpu_ops gb_cuda_gpu_ops;

/* hold.c */
bool gb_cuda_start_watchdog(gb_device *device, gb_error *err);
void gb_cuda_stop_watchdog(gb_device *device);
bool gb_cuda_hold(gb_device *device, double patience, gb_error *err);
void gb_cuda_heartbeat(gb_device *device);
/* Also to be called whenever the host is about to wait for the queue. */
bool gb_cuda_release_hold(gb_device *device);

/* counters.c, pm_sampling.c, pc_sampling.c and sass_metrics.c */
bool gb_cuda_count(gb_device *device, const gb_counting *job, double *values, gb_error *err);
bool gb_cuda_sample_counters(gb_device *device, const gb_counting *job, const char *const *symbols,
                             double seconds, double *values, gb_error *err);
bool gb_cuda_sample_stalls(gb_device *device, gb_profiled_call subject, double seconds,
                           gb_profile *profile, gb_error *err);
bool gb_cuda_count_instructions(gb_device *device, gb_profiled_call subject, gb_profile *profile,
                                gb_error *err);

/* kept_modules.c */
const gb_text *gb_cuda_keep_module(const char *cubin, size_t bytes);
const gb_text *gb_cuda_module_with(gb_device *device, const char *symbol, size_t index);

/* telemetry.c */
void gb_cuda_start_telemetry(gb_device *device);
void gb_cuda_await_telemetry(gb_device *device);
bool gb_cuda_telemetry(gb_device *device, gb_telemetry *telemetry);
double gb_cuda_average_power(gb_device *device);
bool gb_cuda_start_energy(gb_device *device);
void gb_cuda_stop_energy(gb_device *device, gb_energy_steps *steps);

/* tracer.c */
bool gb_cuda_trace(gb_device *device, bool on, gb_error *err);
uint32_t gb_cuda_mark(gb_device *device);
bool gb_cuda_collect(gb_device *device, gb_activities *activities, gb_error *err);
int64_t gb_cuda_watch_memory(gb_device *device, bool on);
bool gb_cuda_check_launches(gb_device *device, bool on, gb_error *err);
void gb_cuda_keep_modules(gb_device *device);
/* While this is on, a copy is kept of each module whose kernels are launched, whenever it was
 * loaded. CUPTI leaves out most of a graph's. */
void gb_tracer_keep_profiled_modules(gb_other_profiler other, bool on);
/* Calls `open` until it has once succeeded. Fails with GB_CAUSE_ABSENT. */
bool gb_tracer_start_counters(gb_other_profiler other, bool (*open)(gb_error *err), gb_error *err);
/* Sets CUPTI up anew, unless another client shares it. `close` undoes that `open`. */
void gb_tracer_reset(gb_other_profiler other, void (*close)(void));
/* Leaves CUPTI for another client to take. */
void gb_tracer_release(void);

/* timing.c */
extern const gb_timing_ops gb_cuda_timing_ops;

extern const gb_builtin gb_sweep_kernels, gb_flat_sweep_kernels, gb_timing_kernels;
