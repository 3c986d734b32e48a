/* What a real GPU offers the measurement engine. */
#pragma once

#include "runtime/device/device.h"
#include "runtime/device/profile.h"

/* A kernel, copy or memset that ran, as CUPTI saw it. */
typedef struct {
  uint64_t start, end;  /* nanoseconds; 0 if it had not happened when it was collected */
  uint32_t correlation; /* rises with the API call that issued it */
  uint32_t stream;
  const char *symbol; /* lasts as long as the process */
  int registers;      /* 0 for copies and memsets */
  int shared_bytes, local_bytes;
  int grid[3], block[3];
  bool other_stream;   /* it does not take turns with the device's */
  bool default_stream; /* which is not the device's own, but does */
  bool in_graph;
  int64_t bytes; /* that a copy or memset wrote, or a decompression read */
} gb_activity;
typedef GB_LIST(gb_activity) gb_activities;

typedef struct {
  double max_sm_clock_hz, memory_clock_hz, power_w, temperature_c;
  uint64_t throttle;                       /* NVML's bits */
  int other_processes, graphics_processes; /* one that also computes counts in both */
  char driver[96];
} gb_telemetry;

/* A call that a profiler may repeat. */
typedef struct {
  bool (*prepare)(void *context, gb_error *err), (*call)(void *context, gb_error *err);
  void *context;
} gb_profiled_call;

/* Hardware counters to read over one call, which is repeated for as many passes as they need. */
typedef struct {
  const char **metrics;
  size_t count;
  gb_profiled_call subject;
  /* If not 0, the call launches so many kernels, and each gets `count` values of its own. */
  size_t kernels;
  bool has_more; /* those are only its first kernels */
  bool *lacking; /* gets, for each metric, whether the chip lacks it; it is then not read */
} gb_counting;

/* When the card's energy counter was seen to step, and to what. */
struct gb_energy_step {
  double at, joules;
};
typedef GB_LIST(struct gb_energy_step) gb_energy_steps;

enum { GB_EVENT_SLOTS = 1024 };

/* CUPTI serves one client at a time, and cannot say whether another one is recording. */
typedef enum {
  GB_NO_OTHER_PROFILER,
  GB_IDLE_PROFILER, /* it may have kept its subscription, and sets CUPTI up anew when it starts */
  GB_ACTIVE_PROFILER,
} gb_other_profiler;

/* On whose terms the device is used. Zeroed, they are gbrun's own. */
typedef struct {
  bool as_guest; /* in someone else's process, on `stream`, holding as little as it can */
  void *stream;
  gb_other_profiler profiler;
} gb_visit;

typedef struct gb_timing_ops {
  /* Makes the device this thread's current one, until `leave`, which waits for it. Visits nest:
   * `enter` swaps `visit` for the terms that were in force, and `leave` is given those. */
  bool (*enter)(gb_device *device, gb_visit *visit, gb_error *err);
  void (*leave)(gb_device *device, const gb_visit *outer);

  /* After a synchronisation: gives back what it keeps for reuse, if that is much. */
  void (*spare_memory)(gb_device *device);
  /* The same, however little it is. */
  void (*return_memory)(gb_device *device);
  size_t (*free_bytes)(gb_device *device);

  /* Queues a read of twice the L2's size. */
  bool (*empty_l2)(gb_device *device, gb_error *err);
  /* Lines that were marked as persisting become like any other, at once. */
  void (*forget_persisting)(gb_device *device);
  /* Queues an empty kernel, which keeps the next launch from overlapping the last. */
  bool (*fence)(gb_device *device, gb_error *err);
  /* Waits for the device, and counts the SM's clock. */
  bool (*read_clock)(gb_device *device, double *hz, gb_error *err);

  /* Work queued after `hold` waits for `release`. If the host goes `patience` seconds without a
   * `heartbeat`, or waits for the device, the hold breaks and `release` returns false. */
  bool (*hold)(gb_device *device, double patience, gb_error *err);
  void (*heartbeat)(gb_device *device);
  bool (*release)(gb_device *device);

  /* Turning it on fails, with the reason, where CUPTI is not to be had. */
  bool (*trace)(gb_device *device, bool on, gb_error *err);
  /* A correlation id above all that came before, and below all that follow. */
  uint32_t (*mark)(gb_device *device);
  /* After a synchronisation: replaces `activities` with what ran since the last call. */
  bool (*collect)(gb_device *device, gb_activities *activities, gb_error *err);
  /* While tracing, follows what the driver allocates. After a `collect`, turning it off returns the
   * most that was added at once. */
  int64_t (*watch_memory)(gb_device *device, bool on);
  /* Between the call with `on` and the one without, a failed launch by anyone fails the second. */
  bool (*check_launches)(gb_device *device, bool on, gb_error *err);

  bool (*record_event)(gb_device *device, int slot, gb_error *err);
  bool (*elapsed)(gb_device *device, int from, int to, double *seconds, gb_error *err);

  bool (*begin_graph)(gb_device *device, gb_error *err);
  /* Fails with GB_CAUSE_UNFIT if what was queued meanwhile cannot be captured. */
  bool (*end_graph)(gb_device *device, void **graph, gb_error *err);
  bool (*launch_graph)(gb_device *device, void *graph, gb_error *err);
  void (*free_graph)(gb_device *device, void *graph);

  /* Starts and stops a profiler that is attached, such as ncu. Between them lies an NVTX range. */
  void (*begin_profile)(gb_device *device, const char *range);
  void (*end_profile)(gb_device *device);
  /* One that runs from the process's start then waits for `begin_profile`. */
  void (*pause_profiler)(gb_device *device);

  /* These four fail with GB_CAUSE_ABSENT where counters cannot be read at all. */
  bool (*count)(gb_device *device, const gb_counting *job, double *values, gb_error *err);
  /* For the longest launch of each of `job->kernels` symbols, the shortest of which takes
   * `seconds`. The metrics fit one pass, and the first is above 0 only while a kernel runs. A
   * launch that no sample fell into gets zeros. */
  bool (*sample_counters)(gb_device *device, const gb_counting *job, const char *const *symbols,
                          double seconds, double *values, gb_error *err);
  /* These add to the profile, with tracing off. `seconds` is how long the call's kernels run. */
  bool (*sample_stalls)(gb_device *device, gb_profiled_call subject, double seconds,
                        gb_profile *profile, gb_error *err);
  bool (*count_instructions)(gb_device *device, gb_profiled_call subject, gb_profile *profile,
                             gb_error *err);

  /* False where NVML is not to be had. */
  bool (*telemetry)(gb_device *device, gb_telemetry *telemetry);
  /* Another thread follows the energy counter between these two. False where there is none. */
  bool (*start_energy)(gb_device *device);
  void (*stop_energy)(gb_device *device, gb_energy_steps *steps);
  /* After those: the watts of the last second. */
  double (*average_power)(gb_device *device);

  /* From now on a copy is kept of every module that anyone loads. */
  void (*keep_modules)(gb_device *device);
  /* Kept module number `index` of those that have the kernel; NULL past the last. */
  const gb_text *(*module_with)(gb_device *device, const char *symbol, size_t index);
} gb_timing_ops;
