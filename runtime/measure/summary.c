#include "runtime/measure/summary.h"

#include "runtime/core/units.h"
#include "runtime/device/toolkit.h"
#include "runtime/measure/contrast.h"

#include <string.h>

static void add_statistics(json_t *summary, const gb_stats *stats, const gb_series *times) {
  const struct {
    const char *key;
    double value;
  } fields[] = {{"median", stats->median},
                {"mean", stats->mean},
                {"stdev", stats->stdev},
                {"noise", stats->mean > 0 ? stats->stdev / stats->mean : 0},
                {"min", stats->min},
                {"max", stats->max},
                {"q1", stats->q1},
                {"q3", stats->q3},
                {"iqr", stats->q3 - stats->q1},
                {"iqr_relative", (stats->q3 - stats->q1) / stats->median},
                {"ci_lo", stats->ci_lo},
                {"ci_hi", stats->ci_hi}};
  for (size_t i = 0; i < GB_COUNT(fields); i++)
    gb_json_set_number(summary, fields[i].key, fields[i].value);
  gb_json_set_integer(summary, "samples", (int64_t)times->count);
}

static void add_rate(json_t *summary, const char *amount_key, const char *rate_key, double amount,
                     double seconds) {
  if (amount <= 0) return;
  gb_json_set_number(summary, amount_key, amount);
  gb_json_set_number(summary, rate_key, amount / seconds);
}

static void add_rates(json_t *summary, const gb_sampler *sampler, const gb_side *side,
                      double seconds) {
  add_rate(summary, "flops", "flops_per_s", side->flops, seconds);
  add_rate(summary, "bytes", "bytes_per_s", side->bytes, seconds);
  add_rate(summary, "items", "items_per_s", side->items, seconds);
  double peak = sampler->device->info.peak_bytes_per_s;
  if (side->bytes <= 0 || peak <= 0) return;
  gb_json_set_number(summary, "bandwidth_use", side->bytes / seconds / peak);
  if (side->bytes / seconds > peak)
    gb_json_note(
        summary, "warnings",
        "the rate is above the device's peak of %s: the data stayed in cache, or bytes is too high",
        gb_quantity_of(peak, "B/s").text);
}

/* gbrun's own launches described themselves; of a library's, there is what CUPTI saw. */
static json_t *kernel_json(const gb_track *track, const gb_kernel_track *kernel) {
  json_t *entry = json_deep_copy(json_object_get(track->launch_log, kernel->first.symbol));
  if (!entry) {
    char *name = gb_demangle(kernel->first.symbol);
    entry = json_pack("{so}", "name", gb_json_text(name));
    free(name);
    if (kernel->first.registers) {
      gb_json_set_integer(entry, "registers", kernel->first.registers);
      gb_json_set_integer(entry, "spill_bytes", kernel->first.local_bytes);
      gb_json_set_integer(entry, "shared_bytes", kernel->first.shared_bytes);
    }
  }
  gb_json_set_integer(entry, "launches", kernel->launches);
  if (kernel->times.count)
    gb_json_set_number(entry, "median", gb_median(kernel->times.items, kernel->times.count));
  return entry;
}

static json_t *kernels_json(const gb_track *track) {
  json_t *kernels = json_array(), *entry;
  const char *symbol;
  for (size_t k = 0; k < track->kernels.count; k++)
    json_array_append_new(kernels, kernel_json(track, &track->kernels.items[k]));
  if (!track->kernels.count)
    json_object_foreach (track->launch_log, symbol, entry) json_array_append(kernels, entry);
  return kernels;
}

static void add_contrast(json_t *summary, const gb_track *base, const gb_track *track,
                         double tolerance) {
  gb_contrast contrast = {1, 1, 1, GB_SAME};
  if (track != base) {
    contrast = gb_contrast_of(&base->times, &track->times, tolerance);
    gb_json_set_text(summary, "versus", base->side->name);
  }
  gb_json_set_number(summary, "speedup", contrast.speedup);
  gb_json_set_number(summary, "speedup_lo", contrast.lo);
  gb_json_set_number(summary, "speedup_hi", contrast.hi);
  gb_json_set_text(summary, "verdict", gb_verdict_names[contrast.verdict]);
}

json_t *gb_summary_of(const gb_sampler *sampler, const gb_track *track, double tolerance,
                      const char *stop) {
  const gb_side *side = track->side;
  json_t *summary = json_pack("{so ss ss ss sb}", "name", gb_json_text(side->name), "mode",
                              gb_mode_names[sampler->mode], "timer", gb_timer_names[sampler->timer],
                              "stop", stop, "proved", gb_workload_is_proved(side->workload));
  gb_stats stats = gb_stats_of(track->times.items, track->times.count);
  double half = hypot(stats.ci_hi - stats.median,
                      hypot(gb_sampler_bias(sampler, track), gb_sampler_cliff(sampler, track)));
  stats.ci_lo = fmax(0, stats.median - half);
  stats.ci_hi = stats.median + half;
  add_statistics(summary, &stats, &track->times);
  if (sampler->placements.count > 1) {
    gb_json_set_integer(summary, "placements", (int64_t)sampler->placements.count);
    gb_json_set_number(summary, "placement_spread", gb_placement_spread(sampler, track));
  }
  gb_json_set_integer(summary, "calls_per_sample", track->calls);
  gb_json_set_number(summary, "tick", gb_sampler_tick(sampler, track));
  json_object_set_new(summary, "held", json_boolean(sampler->held));
  json_object_update_new(summary, json_deep_copy(sampler->notes));
  add_rates(summary, sampler, side, stats.median);
  if (sampler->count > 1) add_contrast(summary, &sampler->tracks[0], track, tolerance);
  json_object_set_new(summary, "kernels", kernels_json(track));
  for (size_t i = 0; i < track->times.count; i++)
    gb_json_push(summary, "times", json_real(track->times.items[i]));
  return summary;
}

void gb_summary_add_check(json_t *summary, gb_check check) {
  gb_json_note(summary, "checks", "%s", gb_check_names[check]);
}

void gb_summary_add_proof(json_t *summary, const gb_workload *workload, bool audited) {
  const gb_proof *proof = &workload->proof;
  json_object_set_new(summary, "proved", json_boolean(gb_workload_is_proved(workload)));
  if (*proof->doubt) gb_json_note(summary, "warnings", "not proved: %s", proof->doubt);
  if (!gb_workload_is_proved(workload)) return;
  gb_summary_add_check(summary, workload->judge ? GB_CHECK_FUNCTION : GB_CHECK_REFERENCE);
  gb_summary_add_check(summary, GB_CHECK_GUARDS);
  bool single = gb_json_get_integer(summary, "calls_per_sample") == 1;
  if (audited) gb_summary_add_check(summary, single ? GB_CHECK_TIMED_CALLS : GB_CHECK_BATCHES);
  if (proof->fresh_data) gb_summary_add_check(summary, GB_CHECK_FRESH_DATA);
  if (proof->tolerance_used >= 0)
    gb_json_set_number(summary, "tolerance_used", proof->tolerance_used);
}
