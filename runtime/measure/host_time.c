#include "runtime/measure/host_time.h"

#include "runtime/core/clock.h"

static const double least_that_matters = 100e-6, most_to_spend = 0.05;
enum { FEWEST_CALLS = 3, MOST_CALLS = 8 };

bool gb_time_untraced_calls(gb_sampler *sampler, gb_track *track, gb_error *err) {
  gb_workload *workload = track->side->workload;
  gb_habits *habits = &workload->habits;
  double start = gb_now(), least = INFINITY;
  int calls = 0;
  if (sampler->once || !sampler->device->foreign_work || habits->untraced_seconds) return true;
  for (bool is_busy = workload->issue_seconds > least_that_matters;
       is_busy && calls < MOST_CALLS && gb_now() - start < most_to_spend; calls++) {
    double issued, whole;
    if (!gb_call_untimed(sampler, track, &issued, &whole, err)) return false;
    least = fmin(least, issued);
    is_busy = issued > fmax(least_that_matters, whole / 2);
  }
  habits->untraced_seconds = calls < FEWEST_CALLS ? INFINITY : least;
  return true;
}

/* The host's caches are colder in a sample than in a loop, so its quicker calls are the truer ones.
 */
double gb_host_seconds(const gb_sampler *sampler, const gb_track *track) {
  const gb_habits *habits = &track->side->workload->habits;
  const gb_series *host = &track->host_times;
  if (!host->count || sampler->options->profile) return 0;
  if (habits->period > 1) return gb_stats_of(host->items, host->count).mean;
  double seconds = gb_quantile(host->items, host->count, 0.25);
  /* What tracing adds is never as much again. */
  return habits->untraced_seconds > seconds / 2 ? fmin(seconds, habits->untraced_seconds) : seconds;
}
