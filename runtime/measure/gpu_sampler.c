/* Samples on a GPU. A chunk of them is queued behind a held stream, then released and read. */
#include "runtime/device/gpu.h"
#include "runtime/measure/attribution.h"

enum { MOST_SLOTS = GB_EVENT_SLOTS / 2, SAMPLES_PER_RELEASE = 4 };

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

static bool queue_sample(gb_sampler *sampler, size_t slot, gb_marks *marks, gb_error *err) {
  gb_device *device = sampler->device;
  const gb_track *track = gb_sampler_track_at(sampler, slot);
  bool ok = gb_workload_prepare(track->side->workload, err) &&
            (sampler->mode != GB_COLD || device->timing->empty_l2(device, err)) &&
            (!sampler->other_streams || device->ops->synchronize(device, err)) &&
            bracket(sampler, 2 * (int)slot, &marks->from, err);
  if (ok && track->graph) ok = device->timing->launch_graph(device, track->graph, err);
  for (int64_t call = 0; ok && !track->graph && call < track->calls; call++) {
    device->timing->heartbeat(device);
    ok = gb_sampler_call(sampler, track, position_of(sampler, track, slot), err);
  }
  device->timing->heartbeat(device);
  return ok && bracket(sampler, 2 * (int)slot + 1, &marks->to, err) &&
         (!sampler->other_streams || device->ops->synchronize(device, err));
}

static double patience(const gb_sampler *sampler) {
  double slowest = 0;
  for (size_t i = 0; i < sampler->count; i++)
    slowest = fmax(slowest, sampler->tracks[i].host_seconds);
  return 0.2 + 2 * slowest;
}

/* Clears `*whole` if the hold broke. */
static bool queue_held(gb_sampler *sampler, size_t from, size_t to, gb_marks *marks, bool *whole,
                       gb_error *err) {
  gb_device *device = sampler->device;
  if (sampler->held && !device->timing->hold(device, patience(sampler), err)) return false;
  bool ok = true;
  for (size_t slot = from; ok && slot < to; slot++)
    ok = queue_sample(sampler, slot, &marks[slot], err);
  *whole = !sampler->held || device->timing->release(device);
  return ok;
}

/* A cold sample starts with its own flush, so it does not matter what came just before it. Those
 * are released a few at a time, and the GPU works while the host queues more. */
static bool run_chunk(gb_sampler *sampler, size_t slots, gb_marks *marks, bool *whole,
                      gb_error *err) {
  gb_device *device = sampler->device;
  size_t step = sampler->mode == GB_COLD && sampler->count == 1 ? SAMPLES_PER_RELEASE : slots;
  bool ok = *whole = true;
  for (size_t from = 0; ok && *whole && from < slots; from += step)
    ok = queue_held(sampler, from, from + step < slots ? from + step : slots, marks, whole, err);
  if (!ok || !device->ops->synchronize(device, err)) return false;
  if (sampler->timer != GB_TIMER_CUPTI) return true;
  if (!device->timing->collect(device, &sampler->activities, err)) return false;
  gb_sort_activities(&sampler->activities);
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
    if (!span.count) return gb_no_gpu_work(track, err);
    if (span.other_streams && !sampler->other_streams)
      return gb_fail(err,
                     "'%s' began to use other streams after its warm-up, so its samples overlap",
                     track->side->name);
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
  while (blocks) {
    size_t chunk = (size_t)gb_min((int64_t)blocks, (int64_t)blocks_per_chunk(sampler)),
           slots = chunk * gb_block_length(sampler);
    bool whole;
    if (!run_chunk(sampler, slots, marks, &whole, err)) return false;
    if (!whole) {
      sampler->held = false;
      gb_json_note(sampler->notes, "warnings",
                   "the function waited for the GPU, so the stream was not held and host time may "
                   "show; say so with sync = true");
      continue;
    }
    for (size_t slot = 0; slot < slots; slot++)
      if (!read_sample(sampler, slot, marks[slot], err)) return false;
    blocks -= chunk;
  }
  return true;
}
