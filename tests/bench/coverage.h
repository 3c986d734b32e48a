/* How often the 95 % intervals cover the truth, on simulated samples. Each trial stops by the
 * precision rule, as a measurement does, because stopping on a narrow interval costs coverage. */
#pragma once

#include "runtime/core/random.h"
#include "runtime/measure/contrast.h"
#include "runtime/measure/stopping.h"

typedef struct {
  double noise, correlation;
  double drift; /* over the first hundred samples; it then settles */
} process;

static inline void extend(gb_series *series, const process *p, uint64_t seed, size_t count,
                          double *state) {
  while (series->count < count) {
    double i = (double)series->count, fresh = gb_random_normal(seed, series->count);
    *state = series->count
                 ? p->correlation * *state + sqrt(1 - p->correlation * p->correlation) * fresh
                 : fresh;
    gb_list_push(series, 1 + p->noise * *state + p->drift * fmin(i / 100, 1));
  }
}

/* Under drift the truth is the median of the noiseless times over the same span. */
static inline double median_coverage(const process *p, int trials) {
  gb_measure_options options = gb_measure_defaults();
  int covered = 0;
  for (int trial = 0; trial < trials; trial++) {
    gb_series times = {0};
    double state = 0;
    for (size_t count = 12;; count += count / 2) {
      extend(&times, p, (uint64_t)trial, count, &state);
      if (count > 20000 || options.rule->is_met(&options, &(gb_samples){times.items, count})) break;
    }
    gb_stats stats = gb_stats_of(times.items, times.count);
    double truth = 1 + p->drift * fmin(((double)times.count - 1) / 200, 1);
    covered += stats.ci_lo <= truth && truth <= stats.ci_hi;
    free(times.items);
  }
  return (double)covered / trials;
}

/* Two equal sides in the order A B B A, so the true speed-up is 1. */
static inline double speedup_coverage(const process *p, int trials) {
  int covered = 0;
  for (int trial = 0; trial < trials; trial++) {
    gb_series all = {0}, sides[2] = {{0}};
    gb_contrast contrast;
    double state = 0;
    for (size_t blocks = 6;; blocks += blocks / 2) {
      size_t from = all.count;
      extend(&all, p, (uint64_t)trial, 4 * blocks, &state);
      for (size_t i = from; i < all.count; i++) gb_list_push(&sides[(i + 1) / 2 % 2], all.items[i]);
      contrast = gb_contrast_of(&sides[0], &sides[1], 1);
      if (blocks > 5000 ||
          (contrast.verdict != GB_UNCLEAR && contrast.hi / contrast.speedup <= 1.005))
        break;
    }
    covered += contrast.lo <= 1 && 1 <= contrast.hi;
    free(all.items);
    free(sides[0].items);
    free(sides[1].items);
  }
  return (double)covered / trials;
}
