#include "runtime/search/features.h"

#include "runtime/core/memory.h"

#include <math.h>
#include <string.h>

/* How many of the sorted numbers are less than `value`. */
static size_t count_below(const double *sorted, size_t count, double value) {
  size_t low = 0;
  while (low < count) {
    size_t middle = (low + count) / 2;
    if (sorted[middle] < value)
      low = middle + 1;
    else
      count = middle;
  }
  return low;
}

static void rank(const struct gb_dimension *dimension, float *places) {
  double *sorted = gb_alloc(dimension->size, sizeof *sorted);
  size_t count = 0;
  for (size_t i = 0; i < dimension->size; i++)
    if (!isnan(dimension->values[i])) sorted[count++] = dimension->values[i];
  gb_sort_numbers(sorted, count);
  for (size_t i = 0; i < dimension->size; i++)
    places[i] = (float)count_below(sorted, count, dimension->values[i]);
  free(sorted);
}

static void power_of_two(const struct gb_dimension *dimension, float *places) {
  int exponent;
  for (size_t i = 0; i < dimension->size; i++)
    places[i] = frexp(dimension->values[i], &exponent) == 0.5 ? 1 : 0;
}

/* How often 2 divides each value. */
static void alignment(const struct gb_dimension *dimension, float *places) {
  for (size_t i = 0; i < dimension->size; i++) {
    double value = dimension->values[i];
    bool whole = value >= 1 && value < 0x1p63 && value == floor(value);
    places[i] = whole ? (float)__builtin_ctzll((uint64_t)value) : 0;
  }
}

/* Stretches the places over [0, 1]. False if they are all the same. */
static bool normalise(float *places, size_t size) {
  float low = INFINITY, high = -INFINITY;
  for (size_t i = 0; i < size; i++) low = fminf(low, places[i]), high = fmaxf(high, places[i]);
  if (low >= high) return false;
  for (size_t i = 0; i < size; i++) places[i] = (places[i] - low) / (high - low);
  return true;
}

static bool is_known(const gb_features *features, size_t d, const float *places, size_t size) {
  GB_EACH (known, *features)
    if (known->dimension == d && known->places &&
        !memcmp(known->places, places, size * sizeof *places))
      return true;
  return false;
}

static void add_numeric(gb_features *features, const struct gb_dimension *dimension, size_t d) {
  static const struct {
    void (*place)(const struct gb_dimension *dimension, float *places);
    double usual;
  } kinds[] = {{rank, 2}, {power_of_two, 0.4}, {alignment, 0.3}};
  for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++) {
    float *places = gb_alloc(dimension->size, sizeof *places);
    kinds[k].place(dimension, places);
    if (normalise(places, dimension->size) && !is_known(features, d, places, dimension->size))
      features->items[features->count++] = (struct gb_feature){d, places, kinds[k].usual};
    else
      free(places);
  }
}

void gb_features_open(gb_features *features, const gb_space *space) {
  features->count = 0;
  int varying = 0;
  for (size_t d = 0; d < space->count; d++) {
    const struct gb_dimension *dimension = &space->dimensions[d];
    if (dimension->size < 2) continue;
    bool numeric = dimension->values && dimension->size > 2;
    features->items[features->count++] = (struct gb_feature){d, NULL, numeric ? 0.2 : 1};
    if (numeric) add_numeric(features, dimension, d);
    varying++;
  }
  GB_EACH (feature, *features) feature->usual *= 0.5 / varying;
}

void gb_features_close(gb_features *features) {
  while (features->count) free(features->items[--features->count].places);
}
