#include "runtime/measure/probe.h"

#include "runtime/core/clock.h"

bool gb_probe_open(gb_sampler *probe, const gb_measurement *m, const gb_side *side, gb_mode mode,
                   gb_error *err) {
  *probe = (gb_sampler){m->device, mode, &m->options, m->progress, 1, .once = true};
  probe->tracks[0].side = side;
  return gb_sampler_start(probe, err);
}

bool gb_probe_time(gb_sampler *probe, gb_sample_checks checks, double *seconds, gb_error *err) {
  gb_series *times = &probe->tracks[0].times;
  probe->checks = checks;
  if (!gb_sampler_take(probe, 1, err)) return false;
  *seconds = times->items[times->count - 1];
  return true;
}

bool gb_probe_single_calls(const gb_measurement *m, const gb_side *side, gb_mode mode,
                           double *ratio, gb_error *err) {
  enum { FEWEST_PAIRS = 3, MOST_PAIRS = 12 };
  double poisoned = INFINITY, right = INFINITY, start = gb_now();
  gb_sampler probe;
  bool on_host = mode == GB_HOST,
       ok = gb_probe_open(&probe, m, side, on_host ? mode : GB_WARM, err);
  for (int i = 0; ok && i < MOST_PAIRS && (i < FEWEST_PAIRS || gb_now() - start < 0.01); i++) {
    double first = 0, second = 0;
    ok = gb_probe_time(&probe, GB_POISON_AND_CHECK, &first, err) &&
         gb_probe_time(&probe, GB_CHECK_ONLY, &second, err);
    poisoned = fmin(poisoned, first);
    right = fmin(right, second);
  }
  ok = ok && gb_sampler_conclude(&probe, "calls", err);
  gb_sampler_finish(&probe);
  bool skips = on_host ? poisoned > 1.5 * right + 0.3e-6 : poisoned > 1.25 * right + 1e-6;
  *ratio = skips ? poisoned / right : 1;
  return ok;
}
