#include "runtime/measure/stopping.h"

#include "runtime/core/names.h"
#include "runtime/core/random.h"

static bool precision_is_met(const gb_measure_options *options, const gb_samples *samples) {
  size_t half = samples->count / 2;
  if (!half) return false;
  gb_interval median = gb_median_interval(samples->times, samples->count);
  /* The margin lets a difference of exactly one tick through, whatever its rounding. */
  double allowed = fmax(median.centre * options->precision / 100, samples->tick) * 1.001;
  double drift =
      gb_median(samples->times, half) - gb_median(samples->times + half, samples->count - half);
  return median.half_width <= allowed && fabs(drift) / 2 <= allowed;
}

/* Welford's running mean and sum of squared deviations. */
typedef struct {
  double count, mean, squares;
} running;

static void add(running *r, double value) {
  double step = value - r->mean;
  r->mean += step / ++r->count;
  r->squares += step * (value - r->mean);
}

static double relative_deviation(const running *r) {
  return r->count > 1 ? sqrt(r->squares / (r->count - 1)) / r->mean : INFINITY;
}

/* After min_time of measured time: the noise is under max_noise, or has stopped changing. */
static bool stdrel_is_met(const gb_measure_options *options, const gb_samples *samples) {
  enum { FIRST_ESTIMATE = 5, FEWEST_ESTIMATES = 64, WINDOW = 512 };
  running times = {0}, noises = {0};
  for (size_t i = 0; i < samples->count; i++) {
    add(&times, samples->times[i]);
    if (i + 1 >= FIRST_ESTIMATE && i + WINDOW >= samples->count)
      add(&noises, relative_deviation(&times));
  }
  if (times.mean * times.count <= options->min_time) return false;
  return 100 * relative_deviation(&times) < options->max_noise ||
         (noises.count > FEWEST_ESTIMATES && !(relative_deviation(&noises) >= 0.05));
}

/* The Shannon entropy of the first 1, 2, ... samples. The caller frees it. */
static double *running_entropy(const gb_samples *samples) {
  size_t slots = 2 * samples->count;
  struct {
    double value, count;
  } *table = gb_alloc(slots, sizeof *table);
  double *entropy = gb_alloc(samples->count, sizeof(double)), weighted = 0;
  for (size_t i = 0; i < samples->count; i++) {
    double value = samples->times[i];
    size_t slot = gb_random_bits(gb_bits_of_f64(value), 0) % slots;
    while (table[slot].count && table[slot].value != value) slot = (slot + 1) % slots;
    double count = ++table[slot].count, total = (double)i + 1;
    table[slot].value = value;
    weighted += count * log2(count) - (count > 1 ? (count - 1) * log2(count - 1) : 0);
    entropy[i] = log2(total) - weighted / total;
  }
  free(table);
  return entropy;
}

static bool has_levelled(const gb_measure_options *options, const double *y, size_t count) {
  running values = {0};
  double middle = ((double)count - 1) / 2, xy = 0, xx = 0;
  for (size_t i = 0; i < count; i++) {
    add(&values, y[i]);
    xy += ((double)i - middle) * y[i];
    xx += ((double)i - middle) * ((double)i - middle);
  }
  double r2 = values.squares > 1e-18 ? xy * xy / (xx * values.squares) : 1;
  return atan(xy / xx) * 180 / M_PI <= options->max_angle && r2 >= options->min_r2;
}

/* At some even count, a line through the latest entropies was flat enough and fitted them. */
static bool entropy_is_met(const gb_measure_options *options, const gb_samples *samples) {
  enum { WINDOW = 299 };
  double *entropy = running_entropy(samples);
  bool met = false;
  for (size_t count = samples->seen / 2 * 2 + 2; !met && count <= samples->count; count += 2) {
    size_t window = count < WINDOW ? count : WINDOW;
    met = count >= (size_t)options->min_samples &&
          has_levelled(options, entropy + count - window, window);
  }
  free(entropy);
  return met;
}

static bool count_is_met(const gb_measure_options *options, const gb_samples *samples) {
  return samples->count >= (size_t)options->target_samples;
}

static const gb_stop_rule rules[] = {
    {"precision", precision_is_met, .patience = 1, .interval = true},
    {"stdrel", stdrel_is_met},
    {"entropy", entropy_is_met},
    {"sample-count", count_is_met, .exact = true},
};

const gb_stop_rule *gb_stop_rule_named(const char *name, gb_error *err) {
  const char *names[GB_COUNT(rules) + 1] = {0};
  for (size_t i = 0; i < GB_COUNT(rules); i++) names[i] = rules[i].name;
  int index;
  return gb_name_choose("stopping rule", names, name, &index, err) ? &rules[index] : NULL;
}
