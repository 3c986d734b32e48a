#include "runtime/measure/host_time.h"

#include "runtime/core/clock.h"
#include "runtime/measure/attribution.h"

/* The host's caches are colder in a sample than in a loop, so its quicker calls are the truer ones.
 */
double gb_host_seconds(const gb_sampler *sampler, const gb_track *track) {
  const gb_series *host = &track->host_times;
  if (!host->count || sampler->options->profile) return 0;
  double seconds = track->side->workload->habits.period > 1
                       ? gb_stats_of(host->items, host->count).mean
                       : gb_quantile(host->items, host->count, 0.25);
  return seconds - fmin(sampler->tracing_cost * (double)track->launches, seconds / 2);
}

/* Lowers `*least` to what one launch of an empty kernel takes the host. */
static bool time_launches(gb_device *device, bool traced, double *least, gb_error *err) {
  enum { LAUNCHES = 32 };
  bool ok = device->timing->trace(device, traced, err) && device->timing->fence(device, err);
  double start = gb_now();
  for (int i = 0; ok && i < LAUNCHES; i++) ok = device->timing->fence(device, err);
  *least = fmin(*least, (gb_now() - start) / LAUNCHES);
  return ok && device->ops->synchronize(device, err);
}

typedef struct {
  bool is_known;
  double seconds;
} tracing_cost;

static void release_cost(gb_device *device, void *cost) {}

bool gb_learn_tracing_cost(gb_sampler *sampler, gb_error *err) {
  enum { FEWEST_LAUNCHES = 8, ROUNDS = 6 };
  bool matters = false;
  for (size_t i = 0; sampler->traced && i < sampler->count; i++)
    matters |= sampler->tracks[i].launches >= FEWEST_LAUNCHES && !sampler->tracks[i].graph;
  if (!matters) return true;
  tracing_cost *cost = gb_device_attachment(sampler->device, sizeof *cost, release_cost);
  double least[2] = {INFINITY, INFINITY};
  sampler->tracing_cost = cost->seconds;
  if (cost->is_known) return true;
  for (int i = 0; i < 2 * ROUNDS; i++)
    if (!time_launches(sampler->device, i % 2, &least[i % 2], err)) return false;
  *cost = (tracing_cost){true, fmax(least[1] - least[0], 0)};
  sampler->tracing_cost = cost->seconds;
  return gb_collect_activities(sampler, NULL, 0, err);
}
