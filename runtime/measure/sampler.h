/* Taking samples of one or more functions in one mode. Samples come in blocks: one sample of a lone
 * function, or two of each side of a contrast in the order A B ... B A, which cancels drift. */
#pragma once

#include "runtime/core/stats.h"
#include "runtime/device/gpu.h"
#include "runtime/device/timing.h"
#include "runtime/measure/contrast.h"
#include "runtime/measure/options.h"
#include "runtime/measure/placement.h"
#include "runtime/verify/audit.h"

enum { GB_MAX_SIDES = 16, GB_LONGEST_TIMELINE = 1000 };

/* One function to be measured. The amounts are per call, and 0 where not known. */
typedef struct {
  const char *name;
  gb_workload *workload;
  double flops, bytes, items;
  bool synchronizes;
  int number; /* from 1, for a gb_error */
} gb_side;

/* Any of the functions may be NULL. */
typedef struct {
  void (*report)(void *context);                  /* a round of samples is done */
  void (*quiet)(void *context);                   /* what is timed next depends on the host */
  void (*phase)(void *context, const char *name); /* such as "measuring" begins; NULL ends it */
  void *context;
} gb_progress;

static inline void gb_report_progress(gb_progress progress) {
  if (progress.report) progress.report(progress.context);
}
static inline void gb_ask_for_quiet(gb_progress progress) {
  if (progress.quiet) progress.quiet(progress.context);
}
static inline void gb_report_phase(gb_progress progress, const char *name) {
  if (progress.phase) progress.phase(progress.context, name);
}

/* Names the side in an error, if it is one of several. Evaluates to false. */
bool gb_fail_in_side(size_t sides, const gb_side *side, gb_error *err);

typedef struct {
  gb_activity first;
  int launches;    /* in the warm-up call */
  gb_series times; /* its total in each sample that has it */
  double total;    /* of those */
} gb_kernel_track;

/* What has been learned of one side. */
typedef struct {
  const gb_side *side;
  gb_series times;
  gb_series event_times;              /* of the same samples, while CUPTI's are held against them */
  gb_series host_times;               /* that a call took to return */
  GB_LIST(uint64_t) launch_hashes;    /* of each sample, until the period is known */
  int64_t traced_calls, unseen_calls; /* the second had work that only the events saw */
  int64_t calls;                      /* that follow each other at once, in one sample */
  int64_t operations;                 /* that one call, with its preparation, puts in the queue */
  int64_t launches;                   /* the kernels, copies and memsets of one call */
  double host_seconds, call_seconds;  /* in the warm-up */
  bool fenced; /* its calls would overlap, so an empty kernel stands between them */
  bool held, has_kept_a_hold;
  int broken_holds;
  bool other_streams; /* so the device is synchronised around each sample */
  bool default_stream;
  void *graph;
  gb_kernel_notes launch_log;
  gb_library_codes library_log;
  GB_LIST(gb_kernel_track) kernels;
  gb_activities timeline; /* of the last call that was traced */
  gb_audit audit;
} gb_track;

/* How the sampling went, which is the same for every side. */
typedef struct {
  gb_strings warnings;
  double wall_seconds; /* 0 until it is over, as is the next */
  int64_t throttled_samples;
  bool has_gpu; /* its state could be read, for the rest */
  gb_telemetry gpu;
  double sm_clock_hz;
  uint64_t throttle; /* the reasons that were seen while the clock was low */
} gb_conditions;

/* What is done around each sample of a function that has a check. With the last, a call finds what
 * the one before it left, as it does in a batch. */
typedef enum { GB_POISON_AND_CHECK, GB_POISON_ONLY, GB_CHECK_ONLY } gb_sample_checks;

/* The caller sets the fields up to `count` and each track's side, and zeroes the rest. */
typedef struct {
  gb_device *device;
  gb_mode mode;
  const gb_measure_options *options;
  gb_progress progress;
  size_t count;
  gb_track tracks[GB_MAX_SIDES];
  gb_sample_checks checks;
  bool once; /* a sample is one call, and is never taken again */
  bool started;
  gb_mark began; /* in the access log */
  gb_timer timer;
  bool traced;          /* as it may be under either of a GPU's timers */
  bool batches;         /* calls follow each other at once */
  int period;           /* a sample is the mean of so many single ones; 0 counts as 1 */
  bool stays;           /* the tensors are not to move for now */
  gb_series intervals;  /* the first few that the timer has read */
  double tick;          /* the step that they show */
  double block_seconds; /* the wall time that a block is expected to take */
  struct {
    double hz, waited; /* the last reading, and the seconds spent waiting for a better one */
    int retakes;
    int64_t slowed_samples;
  } clock;
  gb_placer placer;
  GB_LIST(size_t) placements; /* the first sample of each */
  gb_activities activities;
  gb_conditions conditions;
} gb_sampler;

/* Warms up. A mode that cannot serve these functions fails with GB_CAUSE_UNFIT. Finish the sampler
 * whether or not it started. */
bool gb_sampler_start(gb_sampler *sampler, gb_error *err);
bool gb_sampler_take(gb_sampler *sampler, size_t blocks, gb_error *err);
/* The same, whatever the period. */
bool gb_sampler_take_singly(gb_sampler *sampler, size_t blocks, gb_error *err);
/* `wrong` if any sample so far was. `what` is their name in the message. */
bool gb_sampler_conclude(gb_sampler *sampler, const char *what, gb_error *err);
/* Keeps the first `count` samples of each side. */
void gb_sampler_truncate(gb_sampler *sampler, size_t count);
/* Brings the tensors home. */
bool gb_sampler_stop(gb_sampler *sampler, gb_error *err);
void gb_sampler_finish(gb_sampler *sampler);

/* The relative standard deviation of the track's time between placements; 0 if there is none. */
double gb_placement_spread(const gb_sampler *sampler, const gb_track *track);

/* The resolution of the track's samples. */
double gb_sampler_tick(const gb_sampler *sampler, const gb_track *track);
/* The same if the timer is so coarse that a median may sit on one step; otherwise 0. */
double gb_sampler_coarse_tick(const gb_sampler *sampler, const gb_track *track);
/* The track against the first. */
gb_contrast gb_sampler_contrast(const gb_sampler *sampler, const gb_track *track, double tolerance);
/* How far its times may be off in a way that more samples do not average out. */
double gb_sampler_bias(const gb_sampler *sampler, const gb_track *track);
/* The same for a median that lies between the times of two kinds of placement. */
double gb_sampler_placement_error(const gb_sampler *sampler, const gb_track *track);

static inline size_t gb_samples_per_block(const gb_sampler *sampler) {
  return sampler->count > 1 ? 2 : 1;
}

/* For the two methods below. */

static inline size_t gb_block_length(const gb_sampler *sampler) {
  return sampler->count * gb_samples_per_block(sampler);
}
/* The track that sample number `slot` of a run of blocks belongs to. */
gb_track *gb_sampler_track_at(gb_sampler *sampler, size_t slot);
/* What comes before a sample and after it, untimed. An audit waits for the device. */
bool gb_sampler_prepare(const gb_sampler *sampler, gb_track *track, gb_error *err);
bool gb_sampler_will_audit(const gb_sampler *sampler, const gb_track *track);
bool gb_sampler_audit(const gb_sampler *sampler, gb_track *track, gb_error *err);
/* Calls the function, marking the device as timed meanwhile. */
bool gb_sampler_call(const gb_sampler *sampler, const gb_track *track, int64_t position,
                     gb_error *err);

bool gb_host_sampler_start(gb_sampler *sampler, gb_error *err);
bool gb_host_sampler_take(gb_sampler *sampler, size_t blocks, gb_error *err);
bool gb_gpu_sampler_start(gb_sampler *sampler, gb_error *err);
/* Explains a failed audit if a traced call shows work that events do not see. */
void gb_blame_other_streams(gb_sampler *sampler, gb_track *track);
bool gb_gpu_sampler_take(gb_sampler *sampler, size_t blocks, gb_error *err);

/* How long a hold may last in which the GPU is given so much work. */
double gb_hold_patience(const gb_sampler *sampler, const gb_track *track, double gpu_seconds);
/* Samples the track unheld from now on, and says why. `launches` were behind the hold that broke,
 * or 0. */
void gb_stop_holding(gb_sampler *sampler, gb_track *track, int64_t launches);
/* Calls that follow each other at once. */
bool gb_queue_batch(const gb_sampler *sampler, const gb_track *track, int64_t position,
                    gb_error *err);

/* graph.c: both fail with GB_CAUSE_UNFIT for a function that cannot be captured. */
bool gb_can_capture(const gb_sampler *sampler, const gb_track *track, gb_error *err);
bool gb_capture_calls(const gb_sampler *sampler, gb_track *track, gb_error *err);

/* gpu_moves.c */
bool gb_start_moving(gb_sampler *sampler, gb_error *err);
/* Of a round of `blocks`. */
size_t gb_blocks_in_a_placement(const gb_sampler *sampler, size_t blocks);
bool gb_move_tensors(gb_sampler *sampler, size_t first_sample, gb_error *err);

/* The driver's queue holds about 1,000 launches behind a hold. The budget leaves room to spare. */
enum { GB_QUEUE_BUDGET = 480, GB_QUEUE_FULL = 900 };

/* A checked call on an idle device, which is no sample. It gives the host's seconds until the call
 * had returned, and until its work was done. */
bool gb_call_untimed(gb_sampler *sampler, gb_track *track, double *issued, double *whole,
                     gb_error *err);
