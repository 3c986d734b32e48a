/* Taking samples of one or more functions in one mode. Samples come in blocks: one sample of a lone
 * function, or two of each side of a contrast in the order A B ... B A, which cancels drift. */
#pragma once

#include "runtime/device/timing.h"
#include "runtime/measure/options.h"
#include "runtime/measure/stats.h"
#include "runtime/verify/workload.h"

enum { GB_MAX_SIDES = 16 };

/* One function to be measured. The amounts are per call, and 0 where not known. */
typedef struct {
  const char *name;
  const gb_workload *workload;
  double flops, bytes, items;
  bool synchronizes;
} gb_side;

typedef struct {
  gb_activity first;
  int launches;    /* in the warm-up call */
  gb_series times; /* its total in each sample */
} gb_kernel_track;

/* What has been learned of one side. */
typedef struct {
  const gb_side *side;
  gb_series times;
  int64_t calls;      /* in one sample */
  int64_t operations; /* that one call, with its preparation, puts in the queue */
  double host_seconds, call_seconds;
  void *graph;
  json_t *launch_log;
  GB_LIST(gb_kernel_track) kernels;
} gb_track;

/* The caller sets the fields up to `count` and each track's side, and zeroes the rest. */
typedef struct {
  gb_device *device;
  gb_mode mode;
  const gb_measure_options *options;
  void (*progress)(void);
  size_t count;
  gb_track tracks[GB_MAX_SIDES];
  gb_timer timer;
  double block_seconds; /* the wall time that a block is expected to take */
  bool held;
  bool other_streams; /* so the device is synchronised around each sample */
  gb_activities activities;
  json_t *notes; /* fields for every summary, such as "warnings" */
} gb_sampler;

/* Warms up. A mode that cannot serve these functions fails with GB_CAUSE_UNFIT. Finish the sampler
 * whether or not it started. */
bool gb_sampler_start(gb_sampler *sampler, gb_error *err);
bool gb_sampler_take(gb_sampler *sampler, size_t blocks, gb_error *err);
void gb_sampler_finish(gb_sampler *sampler);

/* The resolution of the track's samples. */
double gb_sampler_tick(const gb_sampler *sampler, const gb_track *track);

static inline size_t gb_samples_per_block(const gb_sampler *sampler) {
  return sampler->count > 1 ? 2 : 1;
}

/* For the two methods below. */

static inline size_t gb_block_length(const gb_sampler *sampler) {
  return sampler->count * gb_samples_per_block(sampler);
}
/* The track that sample number `slot` of a run of blocks belongs to. */
gb_track *gb_sampler_track_at(gb_sampler *sampler, size_t slot);
/* Calls the function, marking the device as timed meanwhile. */
bool gb_sampler_call(const gb_sampler *sampler, const gb_track *track, int64_t position,
                     gb_error *err);

bool gb_host_sampler_start(gb_sampler *sampler, gb_error *err);
bool gb_host_sampler_take(gb_sampler *sampler, size_t blocks, gb_error *err);
bool gb_gpu_sampler_start(gb_sampler *sampler, gb_error *err);
bool gb_gpu_sampler_take(gb_sampler *sampler, size_t blocks, gb_error *err);

static inline bool gb_is_back_to_back(gb_mode mode) {
  return mode == GB_BATCH || mode == GB_GRAPH || mode == GB_SUSTAINED;
}
/* Launches that can wait in a held queue, with room to spare: the driver's holds about 1,000. */
enum { GB_QUEUE_BUDGET = 480 };
