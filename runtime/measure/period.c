#include "runtime/measure/period.h"

#include "runtime/core/clock.h"

enum { CALLS_TO_SEE = 128 };

void gb_note_launches(gb_track *track, uint64_t hash) {
  if (!track->side->workload->habits.period) gb_list_push(&track->launch_hashes, hash);
}

/* Launches that never repeat have the whole run for their period. */
static int period_of(const gb_track *track) {
  const uint64_t *hashes = track->launch_hashes.items;
  size_t count = track->launch_hashes.count, period = 1;
  while (2 * period <= count &&
         memcmp(hashes, hashes + period, (count - period) * sizeof *hashes) != 0)
    period++;
  return 2 * period <= count ? (int)period : (int)gb_max((int64_t)count, 1);
}

/* Other calls come between samples, such as those after a move. So it takes a run of its own. */
static bool find_periods(gb_sampler *sampler, gb_error *err) {
  size_t before = sampler->tracks[0].times.count,
         blocks = CALLS_TO_SEE / gb_samples_per_block(sampler);
  double start = gb_now();
  bool ok = sampler->stays = true;
  for (size_t i = 0; i < sampler->count; i++) sampler->tracks[i].launch_hashes.count = 0;
  for (size_t taken = 0;
       ok && taken < blocks && gb_now() - start < fmin(2, sampler->options->timeout); taken += 4)
    ok = gb_sampler_take_singly(sampler, 4, err);
  sampler->stays = false;
  gb_sampler_truncate(sampler, before);
  for (size_t i = 0; i < sampler->count; i++) {
    gb_habits *habits = &sampler->tracks[i].side->workload->habits;
    if (!habits->period) habits->period = period_of(&sampler->tracks[i]);
  }
  return ok;
}

static int common_period(const gb_sampler *sampler) {
  int period = 1;
  for (const gb_track *track = sampler->tracks; track < sampler->tracks + sampler->count; track++) {
    int own = track->side->workload->habits.period, others = period;
    while (own && track->calls % own && period % own && period < CALLS_TO_SEE) period += others;
  }
  return period;
}

bool gb_allow_for_periods(gb_sampler *sampler, gb_error *err) {
  bool differ = false;
  for (const gb_track *track = sampler->tracks; track < sampler->tracks + sampler->count; track++)
    differ |= !track->side->workload->habits.period && period_of(track) > 1;
  if (differ && !find_periods(sampler, err)) return false;
  int period = common_period(sampler);
  if (period <= gb_max(sampler->period, 1)) return true;
  sampler->block_seconds *= (double)period / (double)gb_max(sampler->period, 1);
  sampler->period = period;
  gb_sampler_truncate(sampler, 0);
  return true;
}

static void fold(gb_series *series, size_t from, size_t period) {
  if (series->count <= from) return;
  size_t folded = (series->count - from) / period;
  for (size_t i = 0; i < folded; i++) {
    double sum = 0;
    for (size_t call = 0; call < period; call++) sum += series->items[from + i * period + call];
    series->items[from + i] = sum / (double)period;
  }
  series->count = from + folded;
}

bool gb_take_periods(gb_sampler *sampler, size_t blocks, gb_error *err) {
  size_t period = (size_t)sampler->period;
  bool ok = true;
  for (; ok && blocks; blocks--) {
    size_t from = sampler->tracks[0].times.count;
    ok = sampler->stays = gb_sampler_take_singly(sampler, 1, err);
    ok = ok && gb_sampler_take_singly(sampler, period - 1, err);
    sampler->stays = false;
    for (size_t i = 0; ok && i < sampler->count; i++) {
      fold(&sampler->tracks[i].times, from, period);
      fold(&sampler->tracks[i].event_times, from, period);
    }
  }
  return ok;
}
