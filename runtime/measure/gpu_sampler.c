/* Samples on a GPU. Each is queued behind a held stream, released, and checked; the times of a
 * chunk of them are read together. */
#include "runtime/core/clock.h"
#include "runtime/measure/attribution.h"

enum { MOST_SLOTS = GB_EVENT_SLOTS / 2 };

/* Samples are counted from the chunk's start. */
static int64_t position_of(const gb_sampler *sampler, const gb_track *track, size_t slot) {
  return (int64_t)(track->times.count + slot / sampler->count + 1);
}

static bool bracket(const gb_sampler *sampler, int event, uint32_t *mark, gb_error *err) {
  gb_device *device = sampler->device;
  if (sampler->timer == GB_TIMER_EVENTS) return device->timing->record_event(device, event, err);
  *mark = device->timing->mark(device);
  return true;
}

static bool queue_calls(gb_sampler *sampler, size_t slot, gb_marks *marks, gb_error *err) {
  gb_device *device = sampler->device;
  const gb_track *track = gb_sampler_track_at(sampler, slot);
  bool ok = bracket(sampler, 2 * (int)slot, &marks->from, err);
  if (ok && track->graph) ok = device->timing->launch_graph(device, track->graph, err);
  for (int64_t call = 0; ok && !track->graph && call < track->calls; call++) {
    device->timing->heartbeat(device);
    ok = gb_sampler_call(sampler, track, position_of(sampler, track, slot), err);
  }
  return ok && bracket(sampler, 2 * (int)slot + 1, &marks->to, err);
}

/* A library can make whatever touches its tensors persist in L2, gbrun's own kernels too. */
static bool prepare(gb_sampler *sampler, gb_track *track, bool behind_hold, gb_error *err) {
  gb_device *device = sampler->device;
  bool cold = sampler->mode == GB_COLD;
  if (!gb_sampler_prepare(sampler, track, err) ||
      (cold && device->foreign_work && !behind_hold && !device->ops->synchronize(device, err)))
    return false;
  if (cold) device->timing->forget_persisting(device);
  return (!cold || device->timing->empty_l2(device, err)) &&
         (!track->other_streams || device->ops->synchronize(device, err));
}

/* Events cannot see a library's other streams, which are not held. So what those do is given time
 * to finish before the poison runs, and what they do later is not waited for by the check. */
static bool may_hide_from_events(const gb_sampler *sampler, const gb_track *track) {
  const gb_workload *workload = track->side->workload;
  return sampler->timer == GB_TIMER_EVENTS && track->held && sampler->device->foreign_work &&
         gb_workload_is_checked(workload) && !gb_workload_needs_preparing(workload) &&
         !workload->unbatched;
}

/* Foreign code often waits for the GPU, so its first holds are short, and are tried twice. */
static bool is_on_trial(const gb_sampler *sampler, const gb_track *track) {
  return sampler->device->foreign_work && !track->has_kept_a_hold &&
         !(sampler->once && track->side->workload->has_kept_a_hold);
}

static double patience_for(const gb_sampler *sampler, const gb_track *track, double gpu_seconds) {
  double least = !is_on_trial(sampler, track) ? 0.2 : track->broken_holds ? 0.015 : 0.003;
  return least + 2 * (track->host_seconds + gpu_seconds);
}

void gb_stop_holding(gb_sampler *sampler, gb_track *track) {
  track->held = false;
  track->side->workload->waits = true;
  gb_strings_note(&sampler->conditions.warnings,
                  "the function waited for the GPU, so the stream was not held and host time may "
                  "show; say so with sync = true");
}

static bool queue_sample(gb_sampler *sampler, size_t slot, bool audited, gb_marks *marks,
                         bool *whole, gb_error *err) {
  gb_device *device = sampler->device;
  gb_track *track = gb_sampler_track_at(sampler, slot);
  bool late = audited && may_hide_from_events(sampler, track);
  double seconds = track->call_seconds * (double)track->calls;
  if ((audited && !late && !prepare(sampler, track, false, err)) ||
      (track->held && !device->timing->hold(device, patience_for(sampler, track, seconds), err)))
    return false;
  bool ok = (!late || prepare(sampler, track, true, err)) && queue_calls(sampler, slot, marks, err);
  if (late) nanosleep((struct timespec[]){gb_timespec(seconds)}, NULL);
  bool kept = !track->held || device->timing->release(device);
  *whole = kept || sampler->once;
  if (!kept && (is_on_trial(sampler, track) ? track->broken_holds++ : !sampler->once))
    gb_stop_holding(sampler, track);
  track->has_kept_a_hold |= kept;
  track->side->workload->has_kept_a_hold |= kept;
  return ok;
}

/* The load of `sustained` stops for a check only at the end of a chunk. */
static bool take_sample(gb_sampler *sampler, size_t slot, size_t slots, gb_marks *marks,
                        bool *whole, gb_error *err) {
  gb_device *device = sampler->device;
  gb_track *track = gb_sampler_track_at(sampler, slot);
  bool audited = sampler->mode != GB_SUSTAINED || slot + gb_block_length(sampler) >= slots,
       seeks_late_work = sampler->timer == GB_TIMER_CUPTI && device->foreign_work;
  if ((!audited && track->calls == 1 && !gb_workload_prepare(track->side->workload, err)) ||
      !queue_sample(sampler, slot, audited, marks, whole, err))
    return false;
  if (!audited) return true;
  if ((seeks_late_work || !gb_sampler_will_audit(sampler, track)) &&
      !device->ops->synchronize(device, err))
    return false;
  marks->settled = seeks_late_work ? device->timing->mark(device) : 0;
  return gb_sampler_audit(sampler, track, err);
}

/* A placement lasts for `stay` blocks. */
static bool move_if_due(gb_sampler *sampler, size_t slot, size_t stay, gb_error *err) {
  size_t sample = sampler->tracks[0].times.count + slot / sampler->count,
         count = sampler->placements.count;
  bool due = !count ||
             sample >= sampler->placements.items[count - 1] + stay * gb_samples_per_block(sampler);
  return !gb_placer_is_open(&sampler->placer) || slot % gb_block_length(sampler) || !due ||
         gb_move_tensors(sampler, sample, err);
}

/* Whether a side has begun to use them. */
static bool find_other_streams(gb_sampler *sampler, const gb_marks *marks, size_t slots) {
  bool found = false;
  for (size_t slot = 0; slot < slots; slot++) {
    gb_track *track = gb_sampler_track_at(sampler, slot);
    if (track->other_streams || !gb_uses_other_streams(&sampler->activities, marks[slot])) continue;
    found = track->other_streams = true;
    track->held = false;
  }
  return found;
}

/* Clears `*whole` if the chunk has to be taken again in another way. */
static bool run_chunk(gb_sampler *sampler, size_t slots, size_t stay, gb_marks *marks, bool *whole,
                      gb_error *err) {
  gb_device *device = sampler->device;
  *whole = true;
  for (size_t slot = 0; *whole && slot < slots; slot++)
    if (!move_if_due(sampler, slot, stay, err) ||
        !take_sample(sampler, slot, slots, &marks[slot], whole, err))
      return false;
  if (!device->ops->synchronize(device, err)) return false;
  if (sampler->timer != GB_TIMER_CUPTI) return true;
  if (!gb_collect_activities(sampler, marks, *whole ? slots : 0, err)) return false;
  if (!*whole || sampler->once || !find_other_streams(sampler, marks, slots)) return true;
  /* Such work does not wait for the poison, so what the checks found is void. */
  for (size_t i = 0; i < sampler->count; i++) sampler->tracks[i].audit = (gb_audit){0};
  *whole = false;
  return true;
}

static bool read_sample(gb_sampler *sampler, size_t slot, gb_marks marks, gb_error *err) {
  gb_device *device = sampler->device;
  gb_track *track = gb_sampler_track_at(sampler, slot);
  gb_span span = {0};
  if (sampler->timer == GB_TIMER_EVENTS) {
    if (!device->timing->elapsed(device, 2 * (int)slot, 2 * (int)slot + 1, &span.seconds, err))
      return false;
  } else {
    span = gb_attribute(&sampler->activities, marks, track, false);
    if (!span.count && !track->audit.failures && !sampler->once) return gb_no_gpu_work(track, err);
  }
  gb_list_push(&track->times, span.seconds / (double)track->calls);
  return true;
}

static size_t blocks_per_chunk(const gb_sampler *sampler) {
  int64_t operations = 0;
  for (size_t i = 0; i < sampler->count; i++) {
    const gb_track *track = &sampler->tracks[i];
    operations += (track->graph ? 1 : track->calls * track->operations) +
                  (sampler->timer == GB_TIMER_EVENTS ? 3 : 1);
  }
  operations *= (int64_t)gb_samples_per_block(sampler);
  return (size_t)gb_max(1, GB_QUEUE_BUDGET / gb_max(operations, 1));
}

bool gb_gpu_sampler_take(gb_sampler *sampler, size_t blocks, gb_error *err) {
  gb_marks marks[MOST_SLOTS] = {0};
  size_t stay = gb_blocks_in_a_placement(sampler, blocks);
  while (blocks) {
    size_t chunk = (size_t)gb_min((int64_t)blocks, (int64_t)blocks_per_chunk(sampler)),
           slots = chunk * gb_block_length(sampler);
    bool whole;
    if (!run_chunk(sampler, slots, stay, marks, &whole, err)) return false;
    for (size_t slot = 0; whole && slot < slots; slot++)
      if (!read_sample(sampler, slot, marks[slot], err)) return false;
    if (whole)
      blocks -= chunk;
    else
      gb_sampler_truncate(sampler, sampler->tracks[0].times.count);
  }
  return true;
}
