/* What comes before the first GPU sample: an unheld call that loads the code, a traced call that
 * shows what the function does, and from those the choice of timer, hold and calls per sample. */
#include "runtime/core/clock.h"
#include "runtime/measure/attribution.h"
#include "runtime/verify/put_back.h"

static bool refuse(gb_status status, const char *reason, gb_error *err) {
  gb_error_set(err, status, GB_CAUSE_UNFIT, "%s", reason);
  return false;
}

static bool check_mode(const gb_sampler *sampler, const gb_side *side, gb_error *err) {
  if (gb_is_back_to_back(sampler->mode) && gb_workload_needs_preparing(side->workload))
    return refuse(GB_SKIP, "calls run back to back, with no room for restore or setup between them",
                  err);
  if (sampler->mode == GB_GRAPH && side->synchronizes)
    return refuse(GB_SKIP, "a function that synchronises cannot be captured", err);
  return true;
}

/* A thread that the function left running gets a moment to show itself. */
static bool read_trace(gb_sampler *sampler, gb_track *track, gb_marks marks, gb_span *span,
                       gb_error *err) {
  const struct timespec moment = gb_timespec(0.001);
  gb_device *device = sampler->device;
  if (device->foreign_work && !sampler->once) nanosleep(&moment, NULL);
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
  const gb_workload *workload = track->side->workload;
  if (!gb_workload_is_checked(workload) && !workload->warmed_up &&
      !(gb_workload_prepare(workload, err) &&
        workload->call(workload->context, GB_CALL_PLAIN, err)))
    return false;
  if (sampler->mode == GB_COLD && !device->timing->empty_l2(device, err)) return false;
  uint64_t epoch = device->epoch;
  double begun = gb_now();
  if (!gb_sampler_prepare(sampler, track, err) || !device->ops->synchronize(device, err))
    return false;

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
      !gb_sampler_audit(sampler, track, err))
    return false;
  track->operations = (int64_t)(span.count + prepared - epoch);
  track->launches = (int64_t)span.count;
  track->call_seconds = span.seconds;
  return span.count ||
         (gb_sampler_conclude(sampler, "timed calls", err) && gb_no_gpu_work(track, err));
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

bool gb_capture_calls(const gb_sampler *sampler, gb_track *track, gb_error *err) {
  gb_device *device = sampler->device;
  if (track->graph) device->timing->free_graph(device, track->graph);
  track->graph = NULL;
  /* It is not tried, because most programs exit when a launch fails. */
  if (track->default_stream)
    return refuse(GB_ERROR,
                  "a graph cannot hold work on the default stream; launch on the stream that gbrun "
                  "passes for a cudaStream_t parameter, or use batch",
                  err);
  bool ok = device->timing->begin_graph(device, err);
  if (!ok) return false;
  for (int64_t call = 0; ok && call < track->calls; call++)
    ok = gb_sampler_call(sampler, track, GB_CALL_PLAIN, err);
  gb_error ending;
  if (!device->timing->end_graph(device, &track->graph, &ending)) {
    bool is_the_cause = ending.cause == GB_CAUSE_UNFIT && (ok || err->status == GB_ERROR);
    if (ok || is_the_cause) *err = ending;
    if (is_the_cause) return false;
    ok = false;
  }
  /* The first launch uploads the graph. */
  return (ok && gb_put_back(track->side->workload, err) &&
          device->timing->launch_graph(device, track->graph, err) &&
          device->ops->synchronize(device, err)) ||
         gb_fail_within(err, "cannot replay '%s' as a graph: ", track->side->name);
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

/* A sample is a millisecond of calls, so that the events' own 3 µs do not show, if so many fit. */
static bool start_back_to_back(gb_sampler *sampler, gb_error *err) {
  sampler->block_seconds = 0;
  for (size_t i = 0; i < sampler->count; i++) {
    gb_track *track = &sampler->tracks[i];
    int64_t room = GB_QUEUE_BUDGET / (int64_t)gb_block_length(sampler) / track->operations;
    track->calls = gb_max(2, gb_min(room, (int64_t)ceil(1e-3 / fmax(track->call_seconds, 1e-7))));
    if (track->side->workload->unbatched) track->calls = 1;
    sampler->block_seconds += (double)(track->calls * (int64_t)gb_samples_per_block(sampler)) *
                              (track->call_seconds + 5e-6);
    if (sampler->mode == GB_GRAPH && !gb_capture_calls(sampler, track, err)) return false;
  }
  return sampler->mode != GB_SUSTAINED || settle(sampler, err);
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

bool gb_gpu_sampler_start(gb_sampler *sampler, gb_error *err) {
  gb_device *device = sampler->device;
  const gb_measure_options *options = sampler->options;
  sampler->timer = GB_TIMER_EVENTS;
  if (options->profile) return true;
  device->timing->forget_persisting(device);
  for (size_t i = 0; i < sampler->count; i++) {
    gb_track *track = &sampler->tracks[i];
    if (!check_mode(sampler, track->side, err)) return false;
    track->held = !track->side->synchronizes;
    if (track->side->workload->waits) gb_stop_holding(sampler, track);
  }

  bool traced = device->timing->trace(device, true, err);
  if (options->timer == GB_TIMER_CUPTI && !gb_is_back_to_back(sampler->mode)) {
    if (traced)
      sampler->timer = GB_TIMER_CUPTI;
    else if (gb_measure_option_given(options, "timer"))
      return gb_fail_within(err, "the cupti timer was asked for, but ");
    else
      gb_strings_note(&sampler->conditions.warnings,
                      "timed with events, which add about 3 µs, because %s", err->message);
  }
  for (size_t i = 0; i < sampler->count; i++)
    if (!observe(sampler, &sampler->tracks[i], traced, err)) return false;
  allow_for_device_launches(sampler);
  if (!gb_start_moving(sampler, err)) return false;
  if (sampler->timer == GB_TIMER_CUPTI) return true;

  for (size_t i = 0; i < sampler->count; i++)
    if (sampler->tracks[i].other_streams)
      return refuse(GB_ERROR,
                    "the function puts work on other streams, which events would miss; use cold or "
                    "warm with the cupti timer",
                    err);
  return device->timing->trace(device, false, err) &&
         (!gb_is_back_to_back(sampler->mode) || start_back_to_back(sampler, err));
}
