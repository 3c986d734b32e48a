#include "runtime/history/noise.h"

#include "runtime/core/stats.h"

#include <math.h>

enum { SIDE = 5, BLOCK = 8, AROUND = 12, ENOUGH = 24 };
static const double WIDEST_FLIP = 0.04;

/* From differences between neighbours: a first guess from their median size, and then the root
 * mean square of those that the guess finds ordinary. */
static double scatter(const double *differences, size_t count) {
  if (count < 2) return 0;
  double centre = gb_median(differences, count), *sizes = gb_alloc(count, sizeof(double));
  for (size_t i = 0; i < count; i++) sizes[i] = fabs(differences[i] - centre);
  gb_sort_numbers(sizes, count);
  double sigma = 1.4826 * sizes[(count - 1) / 2];
  /* A time that flips between two ticks of the timer often repeats exactly, and is noisy still. */
  double high = sizes[count * 4 / 5];
  if (count >= ENOUGH && high < WIDEST_FLIP) sigma = fmax(sigma, high / 2);
  for (int round = 0; round < 3; round++) {
    double squares = 0;
    size_t used = 0;
    for (; used < count && sizes[used] <= 3 * sigma; used++) squares += sizes[used] * sizes[used];
    sigma = sqrt(squares / fmax(1, (double)used - 1));
  }
  free(sizes);
  return sigma / M_SQRT2;
}

double gb_noise_of(const double *values, size_t count, double least, double *sigmas) {
  size_t gaps = count - 1;
  double *differences = gb_alloc(gaps, sizeof(double));
  for (size_t i = 0; i < gaps; i++) differences[i] = values[i + 1] - values[i];
  double usual = fmax(least, scatter(differences, gaps));
  for (size_t block = 0; block < count; block += BLOCK) {
    size_t from = block > AROUND ? block - AROUND : 0, to = block + BLOCK + AROUND;
    double local = scatter(differences + from, (to < gaps ? to : gaps) - from);
    for (size_t i = block; i < block + BLOCK && i < count; i++)
      sigmas[i] = local > 1.7 * usual ? local : usual;
  }
  free(differences);
  return usual;
}

bool gb_is_spike(const double *values, size_t count, size_t at, double sigma) {
  double value = values[at], far = GB_OUTLIER_SIGMAS * sigma, low = INFINITY, high = -INFINITY;
  size_t before = at < SIDE ? at : SIDE, after = count - 1 - at < SIDE ? count - 1 - at : SIDE;
  if (count < 3 || (before && fabs(value - values[at - 1]) < far) ||
      (after && fabs(value - values[at + 1]) < far))
    return false;
  /* An end that only carries a slope on is no spike. */
  if (!before && fabs(value - 2 * values[1] + values[2]) < far) return false;
  if (!after && fabs(value - 2 * values[at - 1] + values[at - 2]) < far) return false;
  if (before) low = high = gb_median(values + at - before, before);
  if (after) {
    double next = gb_median(values + at + 1, after);
    low = fmin(low, next);
    high = fmax(high, next);
  }
  return value < low - far || value > high + far;
}
