/* The state of the cuda device, shared by the files of this folder. A process has one. */
#pragma once

#include "runtime/device/cuda/driver.h"
#include "runtime/device/gpu.h"
#include "runtime/device/timing.h"

typedef struct {
  gb_device device;
  CUdevice handle;
  CUcontext context;
  /* A blocking stream, so that a library's work on the default stream stays in order with ours. */
  CUstream stream;
  int threads_per_sm;
} gb_cuda_state;

extern gb_cuda_state gb_cuda;

/* As gb_driver_check, and remembers a fault. */
bool gb_cuda_check(CUresult result, const char *call, gb_error *err);
#define GB_CU(err, name, ...) gb_cuda_check(gb_cu.name(__VA_ARGS__), "cu" #name, err)

bool gb_cuda_synchronize(gb_device *device, gb_error *err);
/* Pinned host memory that the GPU reaches at the same address. It is never freed. */
bool gb_cuda_allocate_mapped(size_t bytes, void **memory, gb_error *err);

/* memory.c */
bool gb_cuda_allocate(gb_device *device, size_t bytes, bool guarded, gb_block *block,
                      gb_error *err);
void gb_cuda_release(gb_device *device, const gb_block *block);
/* After a synchronisation: gives back what the next case should not find taken. */
void gb_cuda_trim_pool(gb_device *device);

/* module.c */
extern const gb_gpu_ops gb_cuda_gpu_ops;

/* hold.c */
bool gb_cuda_hold(gb_device *device, double patience, gb_error *err);
void gb_cuda_heartbeat(gb_device *device);
bool gb_cuda_release_hold(gb_device *device);
/* Lets the queue run because the host is about to wait for it. */
void gb_cuda_break_hold(void);

/* trace.c */
bool gb_cuda_trace(gb_device *device, bool on, gb_error *err);
uint32_t gb_cuda_mark(gb_device *device);
bool gb_cuda_collect(gb_device *device, gb_activities *activities, gb_error *err);
bool gb_cuda_watch_launches(gb_device *device, bool on, gb_error *err);

/* counters.c */
bool gb_cuda_count(gb_device *device, const gb_counting *job, double *values, gb_error *err);

/* telemetry.c */
void gb_cuda_start_telemetry(void);
bool gb_cuda_telemetry(gb_device *device, gb_telemetry *telemetry);

/* timing.c */
extern const gb_timing_ops gb_cuda_timing_ops;

extern const gb_embedded gb_sweep_fatbin, gb_timing_fatbin;
