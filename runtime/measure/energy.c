#include "runtime/measure/energy.h"

#include "runtime/core/clock.h"

/* The counter lags, and the power takes a moment to follow the load. */
static const double settling_seconds = 0.3;

/* The interval takes the steps for independent, which overstates it: a step that is seen late
 * lengthens one span and shortens the next. */
bool gb_power_between(const gb_energy_steps *steps, double from, double to, gb_interval *watts) {
  enum { FEWEST_SPANS = 5 };
  const struct gb_energy_step *first = NULL, *last = NULL;
  gb_series spans = {0};
  GB_EACH (step, *steps) {
    if (step->at < from || step->at > to) continue;
    if (last) gb_list_push(&spans, (step->joules - last->joules) / (step->at - last->at));
    if (!first) first = step;
    last = step;
  }
  bool enough = first && spans.count >= FEWEST_SPANS;
  if (enough)
    *watts = (gb_interval){(last->joules - first->joules) / (last->at - first->at),
                           2.6 * gb_stats_of(spans.items, spans.count).stdev /
                               sqrt((double)spans.count)};
  free(spans.items);
  return enough;
}

/* The host runs ahead of the GPU, so the calls that are queued are bounded by both their times. */
static bool keep_busy(const gb_workload *workload, double each, double start, int64_t *calls,
                      gb_error *err) {
  for (*calls = 0; fmax((double)*calls * each, gb_now() - start) < GB_ENERGY_SECONDS; ++*calls)
    if (!workload->call(workload->context, GB_CALL_PLAIN, err)) return false;
  return workload->device->ops->synchronize(workload->device, err);
}

bool gb_add_energy(gb_summary *summary, const gb_side *side, gb_error *err) {
  gb_device *device = side->workload->device;
  if (!device->timing || !device->timing->start_energy(device)) return true;
  int64_t calls;
  double start = gb_now(), median = summary->stats.median;
  device->timed = true;
  bool ok = keep_busy(side->workload, median, start, &calls, err);
  device->timed = false;
  double end = gb_now(), each = (end - start) / (double)calls;
  gb_energy_steps steps;
  gb_interval watts;
  device->timing->stop_energy(device, &steps);
  /* The load has ended, and only now has it filled the whole second. */
  summary->conditions.gpu.power_w = device->timing->average_power(device);
  if (ok && gb_power_between(&steps, start + settling_seconds, end, &watts))
    summary->energy =
        (gb_energy){watts.centre * each, fmax(watts.centre - watts.half_width, 0) * each,
                    (watts.centre + watts.half_width) * each, watts.centre};
  else
    gb_strings_note(&summary->conditions.warnings, "no energy: its counter stepped too seldom");
  if (summary->energy.joules && each > 1.1 * median)
    gb_strings_note(&summary->conditions.warnings,
                    "the host cannot launch these calls as fast as they run, so their energy "
                    "includes the card's wait between them");
  free(steps.items);
  return ok;
}
