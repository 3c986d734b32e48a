#include "runtime/core/stats.h"

#include <math.h>
#include <string.h>

enum { FEWEST_BATCHES = 6, MOST_BATCHES = 12, FULL_BATCH = 8 };

static double *sorted_copy(const double *values, size_t count) {
  double *copy = memcpy(gb_resize(NULL, count, sizeof(double)), values, count * sizeof(double));
  gb_sort_numbers(copy, count);
  return copy;
}

/* Interpolates between neighbours, as NumPy does by default. */
static double quantile(const double *sorted, size_t count, double fraction) {
  double place = fraction * (double)(count - 1);
  size_t below = (size_t)place, above = below + 1 < count ? below + 1 : below;
  return sorted[below] + (place - (double)below) * (sorted[above] - sorted[below]);
}

/* Summing differences from the first value keeps the mean of equal values exact. */
static double mean(const double *values, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; i++) sum += values[i] - values[0];
  return values[0] + sum / (double)count;
}

static double deviation(const double *values, size_t count) {
  double centre = mean(values, count), sum = 0;
  for (size_t i = 0; i < count; i++) sum += (values[i] - centre) * (values[i] - centre);
  return count > 1 ? sqrt(sum / (double)(count - 1)) : 0;
}

double gb_quantile(const double *values, size_t count, double fraction) {
  double *sorted = sorted_copy(values, count), value = quantile(sorted, count, fraction);
  free(sorted);
  return value;
}

double gb_median(const double *values, size_t count) { return gb_quantile(values, count, 0.5); }

static double midmean(const double *values, size_t count) {
  double *sorted = sorted_copy(values, count);
  size_t cut = (count + 1) / 4;
  double middle = mean(sorted + cut, count - 2 * cut);
  free(sorted);
  return middle;
}

/* Of neighbours, with outliers held to the 10th and 90th percentiles, and raised by what so few
 * samples can hide. The two constants come from the simulation in tests/bench/coverage.h. */
static double autocorrelation(const double *values, size_t count) {
  double *sorted = sorted_copy(values, count), low = quantile(sorted, count, 0.1),
         high = quantile(sorted, count, 0.9), *held = sorted, products = 0, squares = 0;
  for (size_t i = 0; i < count; i++) held[i] = fmin(fmax(values[i], low), high);
  double centre = mean(held, count);
  for (size_t i = 0; i < count; i++) {
    squares += (held[i] - centre) * (held[i] - centre);
    if (i) products += (held[i] - centre) * (held[i - 1] - centre);
  }
  free(held);
  double seen = squares > 0 ? products / squares : 0;
  return fmin(fmax(seen + (4 + 7 * seen) / (double)count, 0), 0.9);
}

/* The variance of the mean of `count` samples of a first-order process, over that of one. */
static double variance_of_mean(double correlation, double count) {
  double rest = 1 - correlation;
  return ((1 + correlation) / rest -
          2 * correlation * (1 - pow(correlation, count)) / (count * rest * rest)) /
         count;
}

/* Short batches of correlated samples are alike, so their spread understates the error by this. */
static double understatement(const double *values, size_t count, size_t batches) {
  if (batches < 2) return 1;
  double correlation = autocorrelation(values, count),
         whole = variance_of_mean(correlation, (double)count),
         batch = variance_of_mean(correlation, (double)count / (double)batches);
  return sqrt(whole * (double)(batches - 1) / (batch - whole));
}

static gb_interval batch_interval(const double *values, size_t count,
                                  double (*estimate)(const double *, size_t)) {
  /* Student's t at 99 %, by the number of batches. 97.5 % would do for a fixed number of
   * independent batches; the rest pays for stopping when the interval is narrow, and for short
   * batches. */
  static const double t[MOST_BATCHES + 1] = {0,     0,     31.821, 6.965, 4.541, 3.747, 3.365,
                                             3.143, 2.998, 2.896,  2.821, 2.764, 2.718};
  size_t batches = count < FEWEST_BATCHES ? count : FEWEST_BATCHES;
  while (batches < MOST_BATCHES && batches < count / FULL_BATCH) batches++;
  double estimates[MOST_BATCHES] = {0};
  for (size_t b = 0; b < batches; b++) {
    size_t from = b * count / batches, to = (b + 1) * count / batches;
    estimates[b] = estimate(values + from, to - from);
  }
  return (gb_interval){estimate(values, count), t[batches] * deviation(estimates, batches) /
                                                    sqrt((double)batches) *
                                                    understatement(values, count, batches)};
}

gb_interval gb_median_interval(const double *values, size_t count) {
  return batch_interval(values, count, gb_median);
}
gb_interval gb_midmean_interval(const double *values, size_t count) {
  return batch_interval(values, count, midmean);
}

double gb_median_reach(const gb_series *samples, double share) {
  double *sorted = sorted_copy(samples->items, samples->count),
         median = quantile(sorted, samples->count, 0.5),
         reach = fmax(quantile(sorted, samples->count, 0.5 + share) - median,
                      median - quantile(sorted, samples->count, 0.5 - share));
  free(sorted);
  return reach;
}

/* A group counts by its lower median, so that one slow sample of two does not set it apart. */
double gb_spread_between(const gb_series *samples, const size_t *starts, size_t groups) {
  gb_series centres = {0}, steps = {0};
  for (size_t g = 0; g < groups && starts[g] < samples->count; g++) {
    const double *first = samples->items + starts[g];
    size_t count =
        (g + 1 < groups && starts[g + 1] < samples->count ? starts[g + 1] : samples->count) -
        starts[g];
    double *sorted = sorted_copy(first, count);
    gb_list_push(&centres, sorted[(count - 1) / 2]);
    free(sorted);
    for (size_t i = 1; i < count; i++) gb_list_push(&steps, fabs(first[i] - first[i - 1]));
  }
  double spread = 0;
  if (centres.count > 1 && steps.count) {
    /* The middle half of the steps of normal noise averages its deviation. */
    double noise = midmean(steps.items, steps.count),
           between = deviation(centres.items, centres.count),
           size = (double)samples->count / (double)centres.count;
    spread = sqrt(fmax(0, between * between - 1.4 * noise * noise / size)) /
             gb_median(centres.items, centres.count);
  }
  free(centres.items);
  free(steps.items);
  return spread;
}

gb_stats gb_stats_of(const double *values, size_t count) {
  double *sorted = sorted_copy(values, count);
  gb_interval median = gb_median_interval(values, count);
  gb_stats stats = {.median = median.centre,
                    .mean = mean(values, count),
                    .stdev = deviation(values, count),
                    .min = sorted[0],
                    .max = sorted[count - 1],
                    .q1 = quantile(sorted, count, 0.25),
                    .q3 = quantile(sorted, count, 0.75),
                    .ci_lo = fmax(0, median.centre - median.half_width),
                    .ci_hi = median.centre + median.half_width};
  free(sorted);
  return stats;
}

static const double reading_error = 2e-9;

/* In bits: how unlikely it is that the rising values are all multiples of the step by chance. Each
 * one makes the step more exact. */
static double evidence_for(double *step, double error, const gb_series *values, double finest) {
  double bits = 0;
  GB_EACH (value, *values) {
    double steps = rint(*value / *step), slack = reading_error + steps * error;
    if (4 * slack > *step) break;
    if (!steps || fabs(*value - steps * *step) > slack) return 0;
    bits += log2(*step / fmax(finest, slack));
    if (reading_error / steps >= error) continue;
    *step = *value / steps;
    error = reading_error / steps;
  }
  return bits;
}

/* The step divides the least distance between two values. */
double gb_common_step(const gb_series *intervals, double finest) {
  const double coarsest = 4.2e-6, enough_bits = 9.5;
  gb_series distinct = {sorted_copy(intervals->items, intervals->count)};
  double least = INFINITY, last = 0, found = finest;
  for (size_t i = 0; i < intervals->count; i++) {
    if (distinct.items[i] - last < 2 * reading_error) continue;
    least = fmin(least, distinct.items[i] - last);
    last = distinct.items[distinct.count++] = distinct.items[i];
  }
  for (int parts = 1; found == finest && parts <= 16 && least / parts > 3.5 * finest; parts++) {
    double step = least / parts;
    if (step < coarsest &&
        evidence_for(&step, reading_error / parts, &distinct, finest) >= enough_bits)
      found = step;
  }
  free(distinct.items);
  return found;
}
