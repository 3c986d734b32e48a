#include "runtime/measure/sampler.h"

#include "runtime/core/clock.h"
#include "runtime/measure/period.h"
#include "runtime/verify/returns.h"

/* Hopper's GPU clock steps by this, and reading the host's clock takes about as long. */
static const double finest_tick = 32e-9;

double gb_sampler_tick(const gb_sampler *sampler, const gb_track *track) {
  return fmax(sampler->tick, finest_tick) / (double)track->calls;
}

double gb_sampler_coarse_tick(const gb_sampler *sampler, const gb_track *track) {
  return sampler->tick > finest_tick ? gb_sampler_tick(sampler, track) : 0;
}

gb_contrast gb_sampler_contrast(const gb_sampler *sampler, const gb_track *track,
                                double tolerance) {
  gb_contrast contrast = gb_contrast_of(&sampler->tracks[0].times, &track->times, tolerance);
  double tick = gb_sampler_coarse_tick(sampler, track);
  if (!tick) return contrast;
  return gb_contrast_widened(
      contrast, log1p(tick / gb_median(track->times.items, track->times.count)), tolerance);
}

/* The end of a launch, and the gap before the next, take longer or less long by where the driver's
 * own buffers lie. That changes every 256 launches and with the process, and cannot be chosen. On a
 * stream that is not held, the gap is the host's, and varies more. */
double gb_sampler_bias(const gb_sampler *sampler, const gb_track *track) {
  double gap = track->held || track->side->workload->habits.omits_host ? 220e-9 : 1.5e-6;
  return sampler->timer == GB_TIMER_CUPTI ? 96e-9 + gap * (double)(track->launches - 1) : 0;
}

/* Another process has other pages, and so a somewhat different mix of fast and slow placements. */
double gb_sampler_placement_error(const gb_sampler *sampler, const gb_track *track) {
  return sampler->placements.count > 1 ? gb_median_reach(&track->times, 0.05) : 0;
}

gb_track *gb_sampler_track_at(gb_sampler *sampler, size_t slot) {
  size_t length = gb_block_length(sampler), place = slot % length;
  return &sampler->tracks[place < sampler->count ? place : length - 1 - place];
}

bool gb_fail_in_side(size_t sides, const gb_side *side, gb_error *err) {
  err->side = side->number;
  return sides > 1 && err->status != GB_SKIP && gb_fail_within(err, "side '%s': ", side->name);
}

static bool is_audited(const gb_sampler *sampler, const gb_track *track) {
  return gb_workload_is_checked(track->side->workload) && !sampler->options->profile;
}

/* Only a batch's last call is checked. An extra call now and then moves that one through any period
 * that a fault may have. */
static bool shift_batch(const gb_sampler *sampler, const gb_track *track, gb_error *err) {
  bool is_due =
      track->calls > 1 && !track->graph && gb_random_bits(0, (uint64_t)track->audit.calls) & 1;
  return !is_due || gb_sampler_call(sampler, track, GB_CALL_PLAIN, err);
}

/* Where a result lies moves the time too, so the sides take turns at one block. A graph keeps its.
 */
bool gb_sampler_prepare(const gb_sampler *sampler, gb_track *track, gb_error *err) {
  gb_workload *workload = track->side->workload;
  for (const gb_track *other = sampler->tracks; other < sampler->tracks + sampler->count; other++)
    if (other != track &&
        !gb_make_way(other->side->workload, workload, !gb_is_graph(sampler->mode), err))
      return false;
  if (sampler->checks == GB_CHECK_ONLY && !gb_workload_needs_preparing(workload)) return true;
  bool poisons = is_audited(sampler, track) && sampler->checks != GB_CHECK_ONLY;
  return (!poisons || (shift_batch(sampler, track, err) &&
                       gb_audit_poison(&track->audit, workload, !sampler->once, err))) &&
         gb_workload_prepare(workload, err);
}

bool gb_sampler_will_audit(const gb_sampler *sampler, const gb_track *track) {
  return is_audited(sampler, track) && sampler->checks != GB_POISON_ONLY;
}

bool gb_sampler_audit(const gb_sampler *sampler, gb_track *track, gb_error *err) {
  return !gb_sampler_will_audit(sampler, track) ||
         gb_audit_check(&track->audit, track->side->workload, err);
}

bool gb_sampler_conclude(gb_sampler *sampler, const char *what, gb_error *err) {
  for (size_t i = 0; i < sampler->count; i++) {
    gb_track *track = &sampler->tracks[i];
    if (track->audit.failures && sampler->timer == GB_TIMER_EVENTS && !sampler->traced)
      gb_blame_other_streams(sampler, track);
    if (!gb_audit_conclude(&track->audit, track->side->workload, what, err))
      return gb_fail_in_side(sampler->count, track->side, err);
  }
  return true;
}

void gb_sampler_truncate(gb_sampler *sampler, size_t count) {
  while (sampler->placements.count &&
         sampler->placements.items[sampler->placements.count - 1] >= count)
    sampler->placements.count--;
  for (size_t i = 0; i < sampler->count; i++) {
    gb_track *track = &sampler->tracks[i];
    track->times.count = count;
    if (track->event_times.count > count) track->event_times.count = count;
    GB_EACH (kernel, track->kernels)
      if (kernel->times.count > count) kernel->times.count = count;
  }
}

bool gb_sampler_call(const gb_sampler *sampler, const gb_track *track, int64_t position,
                     gb_error *err) {
  const gb_workload *workload = track->side->workload;
  gb_device *device = sampler->device;
  bool profiled = sampler->options->profile && device->timing;
  if (profiled) device->timing->begin_profile(device, track->side->name);
  device->timed = true;
  bool ok = workload->call(workload->context, position, err);
  device->timed = false;
  if (!profiled) return ok;
  ok = ok && device->ops->synchronize(device, err);
  device->timing->end_profile(device);
  return ok;
}

bool gb_call_untimed(gb_sampler *sampler, gb_track *track, double *issued, double *whole,
                     gb_error *err) {
  gb_device *device = sampler->device;
  if (!gb_sampler_prepare(sampler, track, err) || !device->ops->synchronize(device, err))
    return false;
  double start = gb_now();
  bool ok = gb_sampler_call(sampler, track, GB_CALL_PLAIN, err);
  *issued = gb_now() - start;
  ok = ok && device->ops->synchronize(device, err);
  *whole = gb_now() - start;
  return ok && gb_sampler_audit(sampler, track, err);
}

bool gb_sampler_start(gb_sampler *sampler, gb_error *err) {
  sampler->started = true;
  sampler->began = gb_log_mark(sampler->tracks[0].side->workload->log);
  sampler->device->sampling++;
  for (size_t i = 0; i < sampler->count; i++) sampler->tracks[i].calls = 1;
  bool on_host = sampler->mode == GB_HOST || sampler->device->dry;
  return on_host ? gb_host_sampler_start(sampler, err) : gb_gpu_sampler_start(sampler, err);
}

bool gb_sampler_take_singly(gb_sampler *sampler, size_t blocks, gb_error *err) {
  size_t known = sampler->intervals.count;
  bool ok = sampler->timer == GB_TIMER_CLOCK ? gb_host_sampler_take(sampler, blocks, err)
                                             : gb_gpu_sampler_take(sampler, blocks, err);
  if (sampler->intervals.count != known)
    sampler->tick = gb_common_step(&sampler->intervals, finest_tick);
  gb_report_progress(sampler->progress);
  return ok;
}

bool gb_sampler_take(gb_sampler *sampler, size_t blocks, gb_error *err) {
  double start = gb_now();
  bool ok = sampler->period > 1 ? gb_take_periods(sampler, blocks, err)
                                : gb_sampler_take_singly(sampler, blocks, err);
  sampler->block_seconds = (gb_now() - start) / (double)blocks;
  return ok;
}

bool gb_sampler_stop(gb_sampler *sampler, gb_error *err) {
  return gb_placer_close(&sampler->placer, true, err);
}

void gb_sampler_finish(gb_sampler *sampler) {
  const gb_timing_ops *timing = sampler->device->timing;
  sampler->device->sampling -= sampler->started;
  gb_sampler_stop(sampler, GB_IGNORED);
  if (sampler->started) sampler->tracks[0].side->workload->heap->watch.device = NULL;
  free(sampler->placements.items);
  if (timing) timing->trace(sampler->device, false, GB_IGNORED);
  for (size_t i = 0; i < sampler->count; i++) {
    gb_track *track = &sampler->tracks[i];
    if (timing && track->graph) timing->free_graph(sampler->device, track->graph);
    GB_EACH (kernel, track->kernels) free(kernel->times.items);
    free(track->kernels.items);
    free(track->times.items);
    free(track->event_times.items);
    free(track->host_times.items);
    free(track->launch_hashes.items);
    free(track->timeline.items);
    gb_kernel_notes_free(&track->launch_log);
    free(track->library_log.items);
  }
  free(sampler->activities.items);
  free(sampler->intervals.items);
  gb_strings_free(&sampler->conditions.warnings);
}
