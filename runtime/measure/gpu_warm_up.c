/* What comes before the first GPU sample: an unheld call that loads the code, a traced call that
 * shows what the function does, and from those the choice of timer, hold and calls per sample. */
#include "runtime/core/clock.h"
#include "runtime/measure/gpu_times.h"
#include "runtime/measure/host_time.h"
#include "runtime/measure/memory.h"

static bool refuse(gb_status status, const char *reason, gb_error *err) {
  gb_error_set(err, status, GB_CAUSE_UNFIT, "%s", reason);
  return false;
}

static bool check_mode(const gb_sampler *sampler, const gb_side *side, gb_error *err) {
  if (gb_is_back_to_back(sampler->mode) && side->workload->setup)
    return refuse(GB_SKIP,
                  "calls run back to back, with no room for setup between them; restore needs none",
                  err);
  if (gb_is_graph(sampler->mode) && side->workload->setup)
    return refuse(GB_SKIP, "a graph would not see what setup makes anew; use restore", err);
  if (gb_is_graph(sampler->mode) && side->synchronizes)
    return refuse(GB_SKIP, "a function that synchronises cannot be captured", err);
  return true;
}

/* A thread that the function left running gets a moment to show itself. */
static bool read_trace(gb_sampler *sampler, gb_track *track, gb_marks marks, gb_span *span,
                       gb_error *err) {
  gb_device *device = sampler->device;
  if (device->foreign_work && !sampler->once) gb_pause(0.001);
  if (!device->ops->synchronize(device, err)) return false;
  marks.settled = device->timing->mark(device);
  gb_marks own[GB_MAX_SIDES] = {0};
  own[track - sampler->tracks] = marks;
  if (!gb_collect_activities(sampler, own, sampler->count, err)) return false;
  *span = gb_attribute(&sampler->activities, marks, track, true);
  track->other_streams = gb_uses_other_streams(&sampler->activities, marks);
  track->held &= !track->other_streams;
  GB_EACH (item, track->timeline) track->default_stream |= item->default_stream;
  return true;
}

static bool observe(gb_sampler *sampler, gb_track *track, bool traced, gb_error *err) {
  gb_device *device = sampler->device;
  gb_workload *workload = track->side->workload;
  if (!track->launches && !gb_workload_is_checked(workload) && !workload->warmed_up &&
      !(gb_workload_prepare(workload, err) &&
        workload->call(workload->context, GB_CALL_PLAIN, err)))
    return false;
  if (gb_is_cold(sampler->mode) && !device->timing->empty_l2(device, err)) return false;
  uint64_t epoch = device->epoch;
  double begun = gb_now();
  bool watches = !sampler->once && !workload->habits.has_peak;
  if (!gb_sampler_prepare(sampler, track, err) || !device->ops->synchronize(device, err) ||
      (watches && !gb_begin_watching_memory(workload, err)))
    return false;
  GB_EACH (kernel, track->kernels) kernel->launches = 0;

  gb_marks marks = {traced ? device->timing->mark(device) : 0};
  uint64_t prepared = device->epoch;
  double start = gb_now();
  device->launch_log = &track->launch_log;
  device->library_log = &track->library_log;
  bool ok = gb_sampler_call(sampler, track, GB_CALL_PLAIN, err);
  device->launch_log = NULL;
  device->library_log = NULL;
  track->host_seconds = gb_now() - start;
  marks.to = traced ? device->timing->mark(device) : 0;
  if (!ok || !device->ops->synchronize(device, err)) return false;

  /* Without a trace, the wall time and the count of calls that changed the device have to do. */
  gb_span span = {device->epoch - prepared, gb_now() - start};
  sampler->block_seconds += (gb_now() - begun) * (double)gb_samples_per_block(sampler);
  if ((traced && !read_trace(sampler, track, marks, &span, err)) ||
      (watches && !gb_end_watching_memory(workload, err)) || !gb_sampler_audit(sampler, track, err))
    return false;
  if (traced && !span.count && !track->audit.failures &&
      !gb_look_for_untraced_work(sampler, track, &span, err))
    return false;
  track->operations = (int64_t)(span.count + prepared - epoch);
  track->launches = (int64_t)span.count;
  track->call_seconds = span.seconds;
  if (!span.count)
    return gb_sampler_conclude(sampler, "timed calls", err) && gb_no_gpu_work(track, err);
  return !watches || workload->habits.has_peak || observe(sampler, track, traced, err);
}

void gb_blame_other_streams(gb_sampler *sampler, gb_track *track) {
  gb_device *device = sampler->device;
  gb_marks marks = {0};
  if (!device->timing->trace(device, true, GB_IGNORED)) return;
  marks.from = device->timing->mark(device);
  bool ok = gb_workload_prepare(track->side->workload, GB_IGNORED) &&
            gb_sampler_call(sampler, track, GB_CALL_PLAIN, GB_IGNORED);
  marks.to = device->timing->mark(device);
  if (!ok || !device->ops->synchronize(device, GB_IGNORED) ||
      !gb_collect_activities(sampler, NULL, 0, GB_IGNORED) ||
      !gb_uses_other_streams(&sampler->activities, marks))
    return;
  track->audit.explained = true;
  gb_fail_as(&track->audit.first, GB_WRONG,
             "work escapes the timed span: it moved to another stream, which events do not see");
}

/* Runs until half a second has passed and two windows of load in a row took the same time, within
 * 1 %, as the one before; at most for three seconds. Those samples are thrown away. */
static bool settle(gb_sampler *sampler, gb_error *err) {
  double start = gb_now(), previous = 0, limit = fmin(3, sampler->options->timeout / 2);
  gb_series *times = &sampler->tracks[0].times;
  for (int steady = 0; gb_now() - start < limit && (steady < 2 || gb_now() - start < 0.5);) {
    if (!gb_sampler_take(sampler, (size_t)ceil(0.1 / sampler->block_seconds), err)) return false;
    double median = gb_median(times->items, times->count);
    steady = fabs(median - previous) <= 0.01 * median ? steady + 1 : 0;
    previous = median;
    gb_sampler_truncate(sampler, 0);
  }
  return true;
}

/* Two calls behind a hold show whether the function waits for the GPU, and whether a call overlaps
 * the one before it, as with programmatic dependent launch. */
static bool rehearse(gb_sampler *sampler, gb_track *track, bool traced, gb_error *err) {
  gb_device *device = sampler->device;
  const gb_timing_ops *timing = device->timing;
  gb_marks marks[2] = {0};
  bool holds =
      track->held &&
      gb_max(track->operations, track->side->workload->habits.most_launches) < GB_QUEUE_BUDGET / 2;
  if (!gb_workload_prepare(track->side->workload, err) ||
      (holds && !timing->hold(device, gb_hold_patience(sampler, track, 0), err)))
    return false;
  bool ok = true;
  for (int call = 0; ok && call < 1 + sampler->batches; call++) {
    timing->heartbeat(device);
    if (traced) marks[call].from = timing->mark(device);
    ok = gb_sampler_call(sampler, track, GB_CALL_PLAIN, err);
    if (traced) marks[call].to = timing->mark(device);
  }
  bool kept = !holds || timing->release(device);
  if (!ok || !device->ops->synchronize(device, err) ||
      (traced && !gb_collect_activities(sampler, NULL, 0, err)))
    return false;
  track->fenced = traced && gb_calls_overlap(&sampler->activities, marks[0], marks[1]);
  if (!kept && !track->broken_holds++) return rehearse(sampler, track, traced, err);
  if (!kept)
    gb_stop_holding(
        sampler, track,
        traced ? (int64_t)gb_count_activities(&sampler->activities,
                                              (gb_marks){marks[0].from, marks[sampler->batches].to})
               : 0);
  /* Loading the fence's kernel would break a hold. */
  return !track->fenced || timing->fence(device, err);
}

/* A sample is a millisecond of calls, so that the events' own 3 µs do not show, if so many fit. */
static void size_batches(gb_sampler *sampler) {
  sampler->block_seconds = 0;
  for (gb_track *track = sampler->tracks; track < sampler->tracks + sampler->count; track++) {
    track->operations += track->fenced;
    int64_t room = GB_QUEUE_BUDGET / (int64_t)gb_block_length(sampler) / track->operations,
            period = gb_max(track->side->workload->habits.period, 1),
            fewest = 2 * track->operations < GB_QUEUE_FULL ? 2 : 1;
    track->calls =
        gb_max(fewest, gb_min(room, (int64_t)ceil(1e-3 / fmax(track->call_seconds, 1e-7))));
    track->calls = gb_max(track->calls / period, 1) * period;
    sampler->block_seconds += (double)(track->calls * (int64_t)gb_samples_per_block(sampler)) *
                              (track->call_seconds + 5e-6);
  }
}

static bool start_replays(gb_sampler *sampler, gb_error *err) {
  for (gb_track *track = sampler->tracks; track < sampler->tracks + sampler->count; track++)
    if (!gb_can_capture(sampler, track, err) || !gb_capture_calls(sampler, track, err))
      return gb_fail_in_side(sampler->count, track->side, err);
  return true;
}

static bool launches_from_device(const gb_sampler *sampler) {
  for (const gb_track *track = sampler->tracks; track < sampler->tracks + sampler->count; track++)
    GB_EACH (item, track->library_log)
      if (item->launches_from_device) return true;
  return false;
}

/* Since Volta, CUPTI has no records of such kernels. An event waits for them. */
static void allow_for_device_launches(gb_sampler *sampler) {
  if (sampler->timer != GB_TIMER_CUPTI || !launches_from_device(sampler)) return;
  bool stays = gb_measure_option_given(sampler->options, "timer");
  for (size_t i = 0; i < sampler->count; i++) stays |= sampler->tracks[i].other_streams;
  if (!stays) sampler->timer = GB_TIMER_EVENTS;
  gb_strings_note(
      &sampler->conditions.warnings,
      "%s, because CUPTI does not see the kernels that this library launches from the device",
      stays ? "the time may be short" : "timed with events, which add about 3 µs");
}

/* Where a call needs tensors put back, the calls of every side are timed one by one, so that this
 * costs them nothing. */
static bool can_batch(const gb_sampler *sampler) {
  bool can = gb_is_back_to_back(sampler->mode);
  for (const gb_track *track = sampler->tracks; track < sampler->tracks + sampler->count; track++)
    can &= !track->side->workload->unbatched && !gb_workload_needs_preparing(track->side->workload);
  return can;
}

/* `why_not` says why there is no trace, or is NULL. */
static bool choose_timer(gb_sampler *sampler, const gb_error *why_not, gb_error *err) {
  if (sampler->options->timer != GB_TIMER_CUPTI || sampler->batches) return true;
  if (!why_not)
    sampler->timer = GB_TIMER_CUPTI;
  else if (gb_measure_option_given(sampler->options, "timer"))
    return gb_fail_as(err, why_not->status, "the cupti timer was asked for, but %s",
                      why_not->message);
  else
    gb_strings_note(&sampler->conditions.warnings,
                    "timed with events, which add about 3 µs, because %s", why_not->message);
  return true;
}

static bool warm_up(gb_sampler *sampler, gb_track *track, bool traced, gb_error *err) {
  const gb_habits *habits = &track->side->workload->habits;
  bool is_graph = gb_is_graph(sampler->mode);
  track->held = !track->side->synchronizes;
  if (habits->breaks_holds && !is_graph) gb_stop_holding(sampler, track, 0);
  if (!observe(sampler, track, traced, err)) return false;
  /* A proof would show that the work is missing, and gbrun counts its own launches. */
  bool may_be_idle = !traced && sampler->device->foreign_work && track->held && !sampler->once &&
                     !gb_workload_is_checked(track->side->workload);
  return (!may_be_idle || gb_events_see_work(sampler, track, err)) &&
         (sampler->once || !(sampler->batches || is_graph) ||
          rehearse(sampler, track, traced, err));
}

bool gb_gpu_sampler_start(gb_sampler *sampler, gb_error *err) {
  gb_device *device = sampler->device;
  sampler->timer = GB_TIMER_EVENTS;
  if (sampler->options->profile) return true;
  device->timing->forget_persisting(device);
  for (size_t i = 0; i < sampler->count; i++)
    if (!check_mode(sampler, sampler->tracks[i].side, err)) return false;
  for (size_t i = 0; i < sampler->count; i++)
    if (!gb_time_untraced_calls(sampler, &sampler->tracks[i], err)) return false;
  sampler->batches = can_batch(sampler);
  gb_error why_not;
  bool traced = device->timing->trace(device, true, &why_not);
  if (!choose_timer(sampler, traced ? NULL : &why_not, err)) return false;
  for (size_t i = 0; i < sampler->count; i++)
    if (!warm_up(sampler, &sampler->tracks[i], traced, err)) return false;
  allow_for_device_launches(sampler);
  sampler->traced = sampler->timer == GB_TIMER_CUPTI;
  gb_choose_timer(sampler);
  if (!gb_start_moving(sampler, err) ||
      (!sampler->traced && !device->timing->trace(device, false, err)))
    return false;
  if (sampler->batches) size_batches(sampler);
  if (gb_is_graph(sampler->mode)) return start_replays(sampler, err);
  for (size_t i = 0; !sampler->traced && i < sampler->count; i++)
    if (sampler->tracks[i].other_streams)
      return refuse(GB_ERROR,
                    "the function puts work on other streams, which events would miss; use cold or "
                    "warm with the cupti timer",
                    err);
  return sampler->mode != GB_SUSTAINED || settle(sampler, err);
}
