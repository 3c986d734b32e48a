#include "runtime/history/trend.h"

#include "runtime/history/noise.h"

#include <math.h>

enum { MOST_ROUNDS = 12, REACH = 8, FEWEST_TO_CORRELATE = 12 };

typedef struct {
  const double *values;
  size_t count, kept;
  double *sigmas, *weights; /* an outlier weighs nothing */
  double outlier_rate;
  gb_trend trend;
} fitting;

static bool drop(fitting *f, size_t at) {
  if (f->weights[at] == 0 || f->kept == 1) return false;
  f->weights[at] = 0;
  f->kept--;
  if (at + 2 < f->count) f->outlier_rate += 1 / ((double)f->count + 20);
  return true;
}

static double residual(const fitting *f, const gb_segment *segment, size_t at) {
  return (f->values[at] - gb_segment_at(segment, (double)at)) / f->sigmas[at];
}

/* A short series knows its own noise badly, so it needs more evidence. */
static double small_sample_factor(const fitting *f) { return 1 + 20 / (double)f->count; }

static gb_penalties penalties_of(const fitting *f) {
  double count = (double)f->count, scale = f->trend.inflation * small_sample_factor(f);
  return (gb_penalties){scale * (2 * log(count) + 7), scale * 13};
}

/* The fewest values in a row that outliers would seldom make, given so many chances to do it. */
static size_t shortest_level(const fitting *f, size_t chances) {
  size_t length = 2;
  while ((double)chances * pow(f->outlier_rate, (double)length) > 0.003) length++;
  return length;
}

/* A level too short to trust, unless it lies on the way from one level to the next. */
static bool is_burst(const fitting *f, size_t index) {
  const gb_segment *segment = &f->trend.segments.items[index];
  bool is_first = index == 0, is_last = index + 1 == f->trend.segments.count;
  size_t kept = 0;
  for (size_t i = segment->from; i < segment->to; i++) kept += f->weights[i] > 0;
  if (kept >= shortest_level(f, is_last ? 1 : is_first ? 10 : 4 * f->count)) return false;
  if (is_first || is_last) return true;
  double rise = segment->level - gb_segment_at(segment - 1, (double)segment->from);
  return rise * (gb_segment_at(segment + 1, (double)segment->to) - segment->level) < 0;
}

static bool drop_bursts(fitting *f) {
  bool dropped = false;
  for (size_t s = 0; s < f->trend.segments.count; s++) {
    const gb_segment *segment = &f->trend.segments.items[s];
    if (f->trend.segments.count == 1 || !is_burst(f, s)) continue;
    for (size_t i = segment->from; i < segment->to; i++) dropped |= drop(f, i);
  }
  return dropped;
}

static bool drop_outliers(fitting *f) {
  bool dropped = false;
  double far = GB_OUTLIER_SIGMAS * sqrt(small_sample_factor(f)) * pow(f->trend.inflation, 0.25);
  GB_EACH (segment, f->trend.segments) {
    for (size_t i = segment->from; i < segment->to; i++)
      if (fabs(residual(f, segment, i)) > far) dropped |= drop(f, i);
  }
  return dropped;
}

/* Noise that lingers from run to run makes levels of its own, which are no changes. */
static bool raise_inflation(fitting *f) {
  double squares = 0, products = 0, last = 0;
  GB_EACH (segment, f->trend.segments) {
    for (size_t i = segment->from; i < segment->to; i++) {
      if (f->weights[i] == 0) continue;
      double now = residual(f, segment, i);
      squares += now * now;
      products += now * last;
      last = now;
    }
  }
  double kept = (double)f->kept;
  double correlation = fmin(0.8, products / (squares + 1e-9) - 0.5 / sqrt(kept));
  double inflation = squares / kept * (1 + correlation) / (1 - correlation);
  if (f->kept < FEWEST_TO_CORRELATE || inflation < 1.15 * f->trend.inflation) return false;
  f->trend.inflation = inflation;
  return true;
}

/* Normal noise, with a long tail for outliers. */
static double log_likelihood(double z) { return log(exp(-z * z / 2) + 0.02 / (1 + z * z / 2)); }

/* Moves the cut to where it is most likely to be right, or else only one run out. */
static void place_cut(const fitting *f, gb_segment *left, gb_segment *right) {
  size_t cut = right->from, first = cut > left->from + REACH ? cut - REACH : left->from + 1,
         last = cut + REACH < right->to ? cut + REACH : right->to - 1;
  double odds[2 * REACH + 3] = {0, 1}, sum = 0, best = 0;
  for (size_t i = first; i < last; i++) {
    sum += log_likelihood(residual(f, left, i)) - log_likelihood(residual(f, right, i));
    odds[i - first + 2] = exp(sum);
  }
  for (size_t i = 0; first + i <= last; i++) {
    double score = odds[i] + 1.3 * odds[i + 1] + odds[i + 2];
    if (score <= best) continue;
    best = score;
    left->to = right->from = first + i;
  }
}

/* Slow values at the end need not agree with each other to be a slowdown, if they are enough. Its
 * level is the least of them. */
static void judge_the_end(fitting *f, double tolerance) {
  gb_segment *last = &f->trend.segments.items[f->trend.segments.count - 1];
  size_t from = f->count, slow = f->count;
  while (from > last->from + 1 && f->weights[from - 1] == 0) from--;
  f->trend.trailing = f->count - from;
  double level = INFINITY;
  for (; slow > from && residual(f, last, slow - 1) > GB_OUTLIER_SIGMAS &&
         f->values[slow - 1] - gb_segment_at(last, (double)slow - 1) >= tolerance;
       slow--)
    level = fmin(level, f->values[slow - 1]);
  if (f->count - slow < shortest_level(f, 1) || slow < 2) return;
  last->to = slow;
  f->trend.trailing = 0;
  double weight = (double)(f->count - slow) / (f->sigmas[slow] * f->sigmas[slow]);
  gb_list_push(&f->trend.segments, (gb_segment){slow, f->count, .level = level, .weight = weight});
}

gb_trend gb_trend_of(const double *values, size_t count, double tolerance) {
  fitting f = {values, count, count, gb_alloc(count, sizeof(double)),
               gb_alloc(count, sizeof(double))};
  f.trend.inflation = 1;
  f.trend.noise = gb_noise_of(values, count, fmax(1e-4, fmin(tolerance / 10, 2e-3)), f.sigmas);
  for (size_t i = 0; i < count; i++) {
    f.weights[i] = 1 / (f.sigmas[i] * f.sigmas[i]);
    if (gb_is_spike(values, count, i, f.sigmas[i] * sqrt(small_sample_factor(&f)))) drop(&f, i);
  }
  gb_segments *segments = &f.trend.segments;
  for (int round = 1;; round++) {
    gb_segments_find(segments, values, f.weights, count, penalties_of(&f));
    if (round == MOST_ROUNDS) break;
    if (drop_bursts(&f)) continue;
    bool dropped = drop_outliers(&f);
    if (!raise_inflation(&f) && !dropped) break;
  }
  for (size_t s = 1; s < segments->count; s++)
    place_cut(&f, &segments->items[s - 1], &segments->items[s]);
  judge_the_end(&f, tolerance);
  free(f.sigmas);
  free(f.weights);
  return f.trend;
}
