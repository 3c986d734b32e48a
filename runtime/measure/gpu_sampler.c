/* Samples on a GPU. Each is queued behind a held stream, released, and checked; the times of a
 * chunk of them are read together. */
#include "runtime/core/clock.h"
#include "runtime/measure/gpu_times.h"

enum { MOST_SLOTS = GB_EVENT_SLOTS / 2 };

/* Samples are counted from the chunk's start. */
static int64_t position_of(const gb_sampler *sampler, const gb_track *track, size_t slot) {
  return (int64_t)(track->times.count + slot / sampler->count + 1);
}

/* A chunk of samples, each by its slot. */
typedef struct {
  size_t slots, stay; /* a placement lasts for `stay` blocks */
  bool is_whole;      /* if not, it has to be taken again in another way */
  gb_marks marks[MOST_SLOTS];
  gb_issued issued[MOST_SLOTS];
  bool ends_holding[MOST_SLOTS];
} chunk;

bool gb_queue_batch(const gb_sampler *sampler, const gb_track *track, int64_t position,
                    gb_error *err) {
  gb_device *device = sampler->device;
  for (int64_t call = 0; call < track->calls; call++) {
    device->timing->heartbeat(device);
    if ((call && track->fenced && !device->timing->fence(device, err)) ||
        !gb_sampler_call(sampler, track, position, err))
      return false;
  }
  return true;
}

static bool queue_calls(gb_sampler *sampler, chunk *c, size_t slot, gb_error *err) {
  gb_device *device = sampler->device;
  const gb_track *track = gb_sampler_track_at(sampler, slot);
  double begun = gb_now();
  if (!device->timing->record_event(device, 2 * (int)slot, err)) return false;
  if (sampler->traced) c->marks[slot].from = device->timing->mark(device);
  const gb_access_log *log = track->side->workload->log;
  uint64_t launches = log->launches;
  double start = gb_now();
  bool ok = track->graph ? device->timing->launch_graph(device, track->graph, err)
                         : gb_queue_batch(sampler, track, position_of(sampler, track, slot), err);
  c->issued[slot] = (gb_issued){gb_now() - start, log->launches - launches};
  if (sampler->traced) c->marks[slot].to = device->timing->mark(device);
  ok = ok && device->timing->record_event(device, 2 * (int)slot + 1, err);
  c->issued[slot].with_events = gb_now() - begun;
  return ok;
}

/* A library can make whatever touches its tensors persist in L2, gbrun's own kernels too. A
 * function that is not held would count its wait for the preparation as its own time. */
static bool prepare(gb_sampler *sampler, gb_track *track, bool behind_hold, gb_error *err) {
  gb_device *device = sampler->device;
  bool cold = gb_is_cold(sampler->mode);
  if (!gb_sampler_prepare(sampler, track, err) ||
      (cold && device->foreign_work && !behind_hold && !device->ops->synchronize(device, err)))
    return false;
  if (cold) device->timing->forget_persisting(device);
  return (!cold || device->timing->empty_l2(device, err)) &&
         (track->held || !sampler->traced || device->ops->synchronize(device, err));
}

/* Events cannot see a library's other streams, which are not held. So what those do is given time
 * to finish before the poison runs, and what they do later is not waited for by the check. */
static bool may_hide_from_events(const gb_sampler *sampler, const gb_track *track) {
  const gb_workload *workload = track->side->workload;
  return !sampler->traced && track->held && sampler->device->foreign_work &&
         gb_workload_is_checked(workload) && !gb_workload_needs_preparing(workload) &&
         !workload->unbatched;
}

/* Foreign code often waits for the GPU, so its first holds are short, and are tried twice. */
static bool is_on_trial(const gb_sampler *sampler, const gb_track *track) {
  return sampler->device->foreign_work && !track->has_kept_a_hold &&
         !(sampler->once && track->side->workload->habits.has_kept_a_hold);
}

double gb_hold_patience(const gb_sampler *sampler, const gb_track *track, double gpu_seconds) {
  double least = !is_on_trial(sampler, track) ? 0.2 : track->broken_holds ? 0.015 : 0.003;
  return least + 2 * (track->host_seconds + gpu_seconds);
}

/* A batch that is too long says nothing of single calls. */
void gb_stop_holding(gb_sampler *sampler, gb_track *track, int64_t launches) {
  gb_habits *habits = &track->side->workload->habits;
  char *who = sampler->count > 1 ? gb_format("'%s'", track->side->name) : gb_strdup("the function");
  bool is_full = launches >= GB_QUEUE_FULL,
       is_corrected = sampler->timer == GB_TIMER_CUPTI && !sampler->options->strict;
  track->held = false;
  habits->breaks_holds |= !is_full || track->calls == 1;
  habits->overflows |= is_full && track->calls == 1;
  if (!is_full && !habits->overflows)
    gb_strings_note(&sampler->conditions.warnings,
                    "%s waited for the GPU, so the stream was not held and host time may show; say "
                    "so with sync = true",
                    who);
  else
    gb_strings_note(
        &sampler->conditions.warnings,
        "%s has more launches than the driver's queue takes, so the stream was not held; %s", who,
        is_corrected ? "the GPU's waits for the host are left out of the time"
                     : "host time may show");
  free(who);
}

/* A sample that overflowed its hold had its first launches queued in time. */
static void explain_broken_hold(gb_sampler *sampler, gb_track *track, gb_marks marks) {
  gb_habits *habits = &track->side->workload->habits;
  gb_stop_holding(sampler, track,
                  sampler->traced
                      ? (int64_t)gb_count_activities(&sampler->activities, marks)
                      : track->calls * gb_max(track->operations, habits->most_launches));
  if (habits->overflows && sampler->traced)
    habits->queued_gap = fmax(gb_usual_gap(&sampler->activities, marks), 1e-9);
}

static bool queue_sample(gb_sampler *sampler, chunk *c, size_t slot, bool audited, gb_error *err) {
  gb_device *device = sampler->device;
  gb_track *track = gb_sampler_track_at(sampler, slot);
  bool late = audited && may_hide_from_events(sampler, track);
  double seconds = track->call_seconds * (double)track->calls;
  if ((audited && !late && !prepare(sampler, track, false, err)) ||
      (track->held &&
       !device->timing->hold(device, gb_hold_patience(sampler, track, seconds), err)))
    return false;
  bool ok = (!late || prepare(sampler, track, true, err)) && queue_calls(sampler, c, slot, err);
  if (late) gb_pause(seconds);
  bool kept = !track->held || device->timing->release(device);
  c->is_whole = kept || sampler->once;
  c->ends_holding[slot] =
      !kept && (is_on_trial(sampler, track) ? track->broken_holds++ : !sampler->once);
  track->held &= !c->ends_holding[slot];
  track->has_kept_a_hold |= kept;
  track->side->workload->habits.has_kept_a_hold |= kept;
  return ok;
}

/* The load of `sustained` stops for a check only at the end of a chunk. */
static bool take_sample(gb_sampler *sampler, chunk *c, size_t slot, gb_error *err) {
  gb_device *device = sampler->device;
  gb_track *track = gb_sampler_track_at(sampler, slot);
  bool audited = sampler->mode != GB_SUSTAINED || slot + gb_block_length(sampler) >= c->slots,
       seeks_late_work = sampler->traced && device->foreign_work;
  if ((!audited && !sampler->batches && !gb_workload_prepare(track->side->workload, err)) ||
      !queue_sample(sampler, c, slot, audited, err))
    return false;
  c->marks[slot].settled = 0;
  if (!audited) return true;
  if ((seeks_late_work || !gb_sampler_will_audit(sampler, track)) &&
      !device->ops->synchronize(device, err))
    return false;
  if (seeks_late_work) c->marks[slot].settled = device->timing->mark(device);
  return gb_sampler_audit(sampler, track, err);
}

static bool move_if_due(gb_sampler *sampler, size_t slot, size_t stay, gb_error *err) {
  size_t sample = sampler->tracks[0].times.count + slot / sampler->count,
         count = sampler->placements.count;
  bool due = !count ||
             sample >= sampler->placements.items[count - 1] + stay * gb_samples_per_block(sampler);
  return !gb_placer_is_open(&sampler->placer) || slot % gb_block_length(sampler) || !due ||
         sampler->stays || gb_move_tensors(sampler, sample, err);
}

/* Whether a side has begun to use them. */
static bool find_other_streams(gb_sampler *sampler, const chunk *c) {
  bool found = false;
  for (size_t slot = 0; slot < c->slots; slot++) {
    gb_track *track = gb_sampler_track_at(sampler, slot);
    if (track->other_streams || track->graph ||
        !gb_uses_other_streams(&sampler->activities, c->marks[slot]))
      continue;
    found = track->other_streams = true;
    track->held = false;
  }
  return found;
}

static bool run_chunk(gb_sampler *sampler, chunk *c, gb_error *err) {
  gb_device *device = sampler->device;
  size_t slot = 0;
  for (c->is_whole = true; c->is_whole && slot < c->slots; slot++)
    if (!move_if_due(sampler, slot, c->stay, err) || !take_sample(sampler, c, slot, err))
      return false;
  if (!device->ops->synchronize(device, err) ||
      (sampler->traced &&
       !gb_collect_activities(sampler, c->marks, c->is_whole ? c->slots : 0, err)))
    return false;
  while (slot--)
    if (c->ends_holding[slot])
      explain_broken_hold(sampler, gb_sampler_track_at(sampler, slot), c->marks[slot]);
  if (!sampler->traced || !c->is_whole || sampler->once || !find_other_streams(sampler, c))
    return true;
  /* Such work does not wait for the poison, so what the checks found is void. */
  for (size_t i = 0; i < sampler->count; i++) sampler->tracks[i].audit = (gb_audit){0};
  c->is_whole = false;
  return true;
}

/* A sample also has two events, and a flush or a hold. */
static size_t blocks_per_chunk(const gb_sampler *sampler) {
  int64_t operations = 0;
  for (size_t i = 0; i < sampler->count; i++) {
    const gb_track *track = &sampler->tracks[i];
    operations += (track->graph ? 1 : track->calls * track->operations) + 3;
  }
  operations *= (int64_t)gb_samples_per_block(sampler);
  return (size_t)gb_max(1, GB_QUEUE_BUDGET / gb_max(operations, 1));
}

bool gb_gpu_sampler_take(gb_sampler *sampler, size_t blocks, gb_error *err) {
  chunk c = {.stay = gb_blocks_in_a_placement(sampler, blocks)};
  while (blocks) {
    size_t count = (size_t)gb_min((int64_t)blocks, (int64_t)blocks_per_chunk(sampler));
    c.slots = count * gb_block_length(sampler);
    if (!run_chunk(sampler, &c, err)) return false;
    for (size_t slot = 0; c.is_whole && slot < c.slots; slot++)
      if (!gb_read_sample(sampler, slot, c.marks[slot], c.issued[slot], err)) return false;
    if (c.is_whole)
      blocks -= count;
    else
      gb_sampler_truncate(sampler, sampler->tracks[0].times.count);
    gb_choose_timer(sampler);
  }
  return true;
}
