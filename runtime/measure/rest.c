#include "runtime/measure/rest.h"

#include "runtime/core/clock.h"

static const double longest_wait = 2;

/* A card that is not throttled wanders down by a little over 1 %. */
static const double near_enough = 0.985;

/* A card idles far below its highest rate, and raises its clock only while it has work. */
static const double idle_share = 0.7, longest_time_to_rise = 0.3;

const gb_throttle_reason gb_throttle_reasons[] = {{0x4, "power cap"},
                                                  {0x8, "hardware slowdown"},
                                                  {0x10, "sync boost"},
                                                  {0x20, "software thermal slowdown"},
                                                  {0x40, "hardware thermal slowdown"},
                                                  {0x80, "power brake"},
                                                  {0}};

static bool has_clock(const gb_sampler *sampler) {
  return sampler->device->timing && !sampler->options->profile;
}

/* After a load the clock can overshoot its maximum for a moment, which is no rate to wait for. */
static bool read_clock(gb_sampler *sampler, gb_error *err) {
  gb_device *device = sampler->device;
  gb_telemetry card;
  if (!device->timing->read_clock(device, &sampler->clock.hz, err)) return false;
  if (!device->highest_hz)
    device->highest_hz = device->timing->telemetry(device, &card) && card.max_sm_clock_hz
                             ? card.max_sm_clock_hz
                             : INFINITY;
  device->rested_hz = fmax(device->rested_hz, fmin(sampler->clock.hz, device->highest_hz));
  return true;
}

static bool is_slowed(const gb_sampler *sampler) {
  return sampler->clock.hz < near_enough * sampler->device->rested_hz;
}

/* A process may begin on a card that another has left throttled, and know no better rate. */
static bool is_throttled_from_the_start(const gb_sampler *sampler) {
  gb_device *device = sampler->device;
  gb_telemetry now;
  if (device->has_rested || !device->timing->telemetry(device, &now)) return false;
  for (const gb_throttle_reason *reason = gb_throttle_reasons; reason->name; reason++)
    if (now.throttle & reason->bit) return sampler->clock.hz < near_enough * now.max_sm_clock_hz;
  return false;
}

/* Reading the clock is the work. A clock that an operator has set low does not rise. */
static bool raise_idle_clock(gb_sampler *sampler, gb_error *err) {
  const gb_device *device = sampler->device;
  if (!read_clock(sampler, err)) return false;
  if (isinf(device->highest_hz) || sampler->clock.hz > idle_share * device->highest_hz) return true;
  for (double start = gb_now(), rose = start, rate = sampler->clock.hz;
       rate < near_enough * device->highest_hz && gb_now() - rose < longest_time_to_rise &&
       gb_now() - start < longest_wait;) {
    if (!read_clock(sampler, err)) return false;
    if (near_enough * sampler->clock.hz > rate) {
      rate = sampler->clock.hz;
      rose = gb_now();
    }
    gb_report_progress(sampler->progress);
  }
  return true;
}

/* A rate that does not come back in that time is the card's rate from then on. */
bool gb_rest(gb_sampler *sampler, gb_error *err) {
  if (!has_clock(sampler)) return true;
  gb_pause(sampler->device->zeroed_at - gb_now());
  if (!sampler->device->has_rested && !raise_idle_clock(sampler, err)) return false;
  double start = gb_now();
  while (read_clock(sampler, err)) {
    bool waits = is_slowed(sampler) || is_throttled_from_the_start(sampler);
    if (!waits || gb_now() - start >= longest_wait) {
      if (is_slowed(sampler))
        gb_strings_note(&sampler->conditions.warnings,
                        "the GPU's clock did not recover within %g s", longest_wait);
      if (waits) sampler->device->rested_hz = sampler->clock.hz;
      sampler->device->has_rested = true;
      sampler->clock.waited += gb_now() - start;
      return true;
    }
    if (sampler->clock.hz > idle_share * sampler->device->rested_hz) gb_pause(0.005);
    gb_report_progress(sampler->progress);
  }
  return false;
}

/* A short round that ends slowed was slowed by what came before it, and is taken again. A long one
 * slows itself. */
bool gb_take_rested(gb_sampler *sampler, size_t blocks, gb_error *err) {
  enum { MOST_RETAKES = 2 };
  bool single = gb_is_cold(sampler->mode) || sampler->mode == GB_WARM;
  size_t before = sampler->tracks[0].times.count;
  if (!has_clock(sampler)) return gb_sampler_take(sampler, blocks, err);
  bool rests = before ? single && is_slowed(sampler) && sampler->clock.waited < 1
                      : sampler->mode != GB_SUSTAINED;
  if ((rests && !gb_rest(sampler, err)) || !gb_sampler_take(sampler, blocks, err) ||
      !read_clock(sampler, err))
    return false;
  if (!is_slowed(sampler)) return true;
  if (single && sampler->clock.retakes < MOST_RETAKES && sampler->clock.waited < 1 &&
      sampler->block_seconds * (double)blocks < 0.05) {
    sampler->clock.retakes++;
    gb_sampler_truncate(sampler, before);
    return gb_take_rested(sampler, blocks, err);
  }
  sampler->clock.slowed_samples += (int64_t)(sampler->tracks[0].times.count - before);
  return true;
}

static void note_throttling(gb_conditions *conditions) {
  for (const gb_throttle_reason *reason = gb_throttle_reasons; reason->name; reason++) {
    if (!(conditions->gpu.throttle & reason->bit)) continue;
    conditions->throttle |= reason->bit;
    gb_strings_note(&conditions->warnings, "the GPU was throttled: %s", reason->name);
  }
}

void gb_note_telemetry(gb_sampler *sampler, bool last) {
  gb_device *device = sampler->device;
  gb_conditions *conditions = &sampler->conditions;
  bool slowed = sampler->clock.slowed_samples;
  if (device->timing && device->timing->telemetry(device, &conditions->gpu)) {
    conditions->has_gpu = true;
    conditions->sm_clock_hz = rint(sampler->clock.hz / 1e6) * 1e6;
    if (slowed || sampler->clock.hz < near_enough * conditions->gpu.max_sm_clock_hz)
      note_throttling(conditions);
    if (conditions->gpu.other_processes > device->idle_peers)
      gb_strings_note(&conditions->warnings, "other processes were using the GPU");
    if (conditions->gpu.graphics_processes)
      gb_strings_note(&conditions->warnings,
                      "graphics processes, such as a desktop, were using the GPU");
  }
  if (!last || !slowed) return;
  conditions->throttled_samples = sampler->clock.slowed_samples;
  if (!conditions->throttle)
    gb_strings_note(&conditions->warnings, "the GPU was throttled: its clock fell");
}
