#include "runtime/search/model.h"

#include <math.h>
#include <string.h>

/* The noise as a share of the variance; the variance of the settings' prior; and how they move. */
static const double usual_noise = 0.02, prior = 1, momentum_decay = 0.5, learning_rate = 0.3;

static size_t padded(size_t count) {
  return (count + GB_MODEL_LANES - 1) & ~(size_t)(GB_MODEL_LANES - 1);
}

/* min(|a - b|, 1), in a form that vectorises. */
static float apart(float a, float b) {
  float distance = fabsf(a - b);
  return 0.5F * (distance + 1 - fabsf(distance - 1));
}

static void add_distances(float *restrict sums, const float *restrict places, float place,
                          float weight, size_t count) {
  for (size_t i = 0; i < count; i += GB_MODEL_LANES)
#pragma GCC unroll 16
    for (size_t lane = 0; lane < GB_MODEL_LANES; lane++)
      sums[i + lane] += weight * apart(places[i + lane], place);
}

static void add_scaled(float *restrict sums, const float *restrict row, float factor,
                       size_t count) {
  for (size_t i = 0; i < count; i += GB_MODEL_LANES)
#pragma GCC unroll 16
    for (size_t lane = 0; lane < GB_MODEL_LANES; lane++) sums[i + lane] += factor * row[i + lane];
}

/* Turns distances into correlations. */
static void decay(float *row, size_t count) {
  for (size_t i = 0; i < count; i += GB_MODEL_LANES)
    for (size_t lane = 0; lane < GB_MODEL_LANES; lane++) {
      float root = 1 / (1 + row[i + lane] / 4);
      row[i + lane] = (root * root) * (root * root);
    }
}

static float dot(const float *a, const float *b, size_t count) {
  float sums[4] = {0};
  for (size_t i = 0; i < count; i += 4)
    for (size_t lane = 0; lane < 4; lane++) sums[lane] += a[i + lane] * b[i + lane];
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

/* Of a point, given by its places, with the model's first `count`. */
static void correlate(const gb_model *model, const float *places, size_t count, float *row) {
  memset(row, 0, sizeof(gb_model_row));
  for (size_t f = 0; f < model->features->count; f++)
    add_distances(row, model->places[f], places[f], model->weights[f], count);
  decay(row, count);
  for (size_t i = count; i < padded(count); i++) row[i] = 0;
}

static void whiten(const gb_model *model, const float *row, size_t count, float *whitened) {
  for (size_t i = 0; i < count; i += GB_MODEL_LANES) {
    float sums[GB_MODEL_LANES] = {0};
    size_t end = i + GB_MODEL_LANES < count ? i + GB_MODEL_LANES : count;
    for (size_t j = 0; j < end; j++)
#pragma GCC unroll 16
      for (size_t lane = 0; lane < GB_MODEL_LANES; lane++)
        sums[lane] += row[j] * model->transposed[j][i + lane];
    memcpy(whitened + i, sums, sizeof sums);
  }
  for (size_t i = count; i < padded(count); i++) whitened[i] = 0;
}

void gb_model_add(gb_model *model, const gb_point *point, double score) {
  for (size_t f = 0; f < model->features->count; f++)
    model->places[f][model->count] = gb_feature_place(&model->features->items[f], point);
  model->scores[model->count++] = (float)score;
}

/* Extends the correlations and the whitener by row `i`. */
static void factorise(gb_model *model, size_t i) {
  float places[GB_MAX_FEATURES], *row = model->whitener[i];
  for (size_t f = 0; f < model->features->count; f++) places[f] = model->places[f][i];
  correlate(model, places, i, model->correlations[i]);
  gb_model_row whitened;
  whiten(model, model->correlations[i], i, whitened);
  float scale = 1 / sqrtf(fmaxf(1 - dot(whitened, whitened, i), 0) + model->noise);
  memset(row, 0, sizeof(gb_model_row));
  for (size_t j = 0; j < i; j++) add_scaled(row, model->whitener[j], -scale * whitened[j], j + 1);
  row[i] = scale;
  for (size_t j = 0; j <= i; j++) model->transposed[j][i] = row[j];
}

void gb_model_solve(gb_model *model) {
  const gb_features *features = model->features;
  size_t count = model->count;
  for (size_t f = 0; f < features->count; f++)
    model->weights[f] = (float)(features->items[f].usual * exp(model->settings[f]));
  model->noise = (float)(usual_noise * exp(model->settings[features->count]));
  gb_model_row ones = {0}, level;
  for (size_t i = 0; i < count; i++) factorise(model, i), ones[i] = 1;
  whiten(model, ones, count, level);
  whiten(model, model->scores, count, model->residuals);
  model->mean = dot(level, model->residuals, count) / dot(level, level, count);
  add_scaled(model->residuals, level, -model->mean, count);
  model->variance = dot(model->residuals, model->residuals, count) / (float)count + 1e-6F;
}

gb_prediction gb_model_predict(const gb_model *model, const gb_point *point) {
  float places[GB_MAX_FEATURES];
  for (size_t f = 0; f < model->features->count; f++)
    places[f] = gb_feature_place(&model->features->items[f], point);
  gb_model_row row, whitened;
  correlate(model, places, model->count, row);
  whiten(model, row, model->count, whitened);
  return (gb_prediction){model->mean + dot(whitened, model->residuals, model->count),
                         model->variance * (1 - dot(whitened, whitened, model->count))};
}

/* Adds the slope of the log likelihood along each setting. */
static void add_gradient(const gb_model *model, double *gradient) {
  size_t count = model->count, features = model->features->count;
  gb_model_row pull = {0};
  for (size_t i = 0; i < count; i++)
    add_scaled(pull, model->whitener[i], model->residuals[i], i + 1);
  for (size_t i = 0; i < count; i++) {
    gb_model_row by_pair = {0}; /* the slope along the correlation of i with each before it */
    add_scaled(by_pair, pull, pull[i] / model->variance, i + 1);
    for (size_t j = i; j < count; j++)
      add_scaled(by_pair, model->whitener[j], -model->whitener[j][i], i + 1);
    gradient[features] += 0.5 * model->noise * by_pair[i];
    for (size_t j = 0; j < padded(i); j++) {
      float correlation = model->correlations[i][j];
      by_pair[j] *= correlation * sqrtf(sqrtf(correlation));
    }
    for (size_t f = 0; f < features; f++) {
      gb_model_row distances;
      memset(distances, 0, padded(i) * sizeof *distances);
      add_distances(distances, model->places[f], model->places[f][i], model->weights[f], i);
      gradient[f] -= dot(by_pair, distances, i);
    }
  }
}

void gb_model_learn(gb_model *model) {
  double gradient[GB_MAX_FEATURES + 1] = {0};
  add_gradient(model, gradient);
  for (size_t s = 0; s <= model->features->count; s++) {
    double slope = gradient[s] - model->settings[s] / prior;
    model->momentum[s] =
        momentum_decay * model->momentum[s] + learning_rate * slope / (1 + fabs(slope));
    model->settings[s] = fmin(fmax(model->settings[s] + model->momentum[s], -3), 4);
  }
}
