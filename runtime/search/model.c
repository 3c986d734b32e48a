#include "runtime/search/model.h"

#include <math.h>
#include <string.h>

static size_t padded(size_t count) {
  return (count + GB_MODEL_LANES - 1) & ~(size_t)(GB_MODEL_LANES - 1);
}

static float apart(float a, float b) {
  float distance = fabsf(a - b);
  return 0.5F *
         (distance + 1 - fabsf(distance - 1)); /* min(distance, 1), which would not vectorise */
}

static void add_distances(float *restrict sums, const float *restrict places, float place,
                          float weight, size_t count) {
  for (size_t i = 0; i < padded(count); i++) sums[i] += weight * apart(places[i], place);
}

static void add_scaled(float *restrict sums, const float *restrict row, float factor,
                       size_t count) {
  for (size_t i = 0; i < padded(count); i++) sums[i] += factor * row[i];
}

static float decay(float distance) {
  float root = 1 / (1 + distance / 8);
  root *= root, root *= root;
  return root * root;
}

/* Of a point, given by its places, with the model's first `count`. */
static void correlate(const gb_model *model, const float *places, size_t count, float *row) {
  memset(row, 0, sizeof(gb_model_row));
  for (size_t f = 0; f < model->features->count; f++)
    add_distances(row, model->places[f], places[f], model->weights[f], count);
  for (size_t i = 0; i < padded(count); i++) row[i] = decay(row[i]);
  for (size_t i = count; i < padded(count); i++) row[i] = 0;
}

static void whiten(const gb_model *model, const float *row, size_t count, float *whitened) {
  for (size_t i = 0; i < count; i++) whitened[i] = gb_model_dot(model->whitener[i], row, i + 1);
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
  float scale = 1 / sqrtf(fmaxf(1 - gb_model_dot(whitened, whitened, i), 0) + model->noise);
  memset(row, 0, sizeof(gb_model_row));
  for (size_t j = 0; j < i; j++) add_scaled(row, model->whitener[j], -scale * whitened[j], j + 1);
  row[i] = scale;
}

void gb_model_solve(gb_model *model) {
  const gb_features *features = model->features;
  size_t count = model->count;
  for (size_t f = 0; f < features->count; f++)
    model->weights[f] = (float)(features->items[f].usual * exp(model->settings[f]));
  model->noise = (float)(0.01 * exp(model->settings[features->count]));
  gb_model_row ones = {0}, level;
  for (size_t i = 0; i < count; i++) factorise(model, i), ones[i] = 1;
  whiten(model, ones, count, level);
  whiten(model, model->scores, count, model->residuals);
  model->mean = gb_model_dot(level, model->residuals, count) / gb_model_dot(level, level, count);
  add_scaled(model->residuals, level, -model->mean, count);
  model->variance = gb_model_dot(model->residuals, model->residuals, count) / (float)count + 1e-6F;
}

void gb_model_predict(const gb_model *model, const gb_point *point, gb_prediction *prediction) {
  float places[GB_MAX_FEATURES], *whitened = prediction->whitened;
  for (size_t f = 0; f < model->features->count; f++)
    places[f] = gb_feature_place(&model->features->items[f], point);
  gb_model_row row;
  correlate(model, places, model->count, row);
  whiten(model, row, model->count, whitened);
  prediction->mean = model->mean + gb_model_dot(whitened, model->residuals, model->count);
  prediction->variance = model->variance * (1 - gb_model_dot(whitened, whitened, model->count));
}

float gb_model_correlation(const gb_model *model, const gb_point *a, const gb_point *b) {
  float distance = 0;
  for (size_t f = 0; f < model->features->count; f++) {
    const struct gb_feature *feature = &model->features->items[f];
    distance +=
        model->weights[f] * apart(gb_feature_place(feature, a), gb_feature_place(feature, b));
  }
  return decay(distance);
}

/* Adds the slope of the log likelihood along each setting. */
static void add_slopes(const gb_model *model, double *slopes) {
  size_t count = model->count, features = model->features->count;
  gb_model_row pull = {0};
  for (size_t i = 0; i < count; i++)
    add_scaled(pull, model->whitener[i], model->residuals[i], i + 1);
  for (size_t i = 0; i < count; i++) {
    gb_model_row by_pair = {0}; /* the slope along the correlation of i with each before it */
    add_scaled(by_pair, pull, pull[i] / model->variance, i + 1);
    for (size_t j = i; j < count; j++)
      add_scaled(by_pair, model->whitener[j], -model->whitener[j][i], i + 1);
    slopes[features] += 0.5 * model->noise * by_pair[i];
    for (size_t j = 0; j < padded(i); j++) {
      float correlation = model->correlations[i][j];
      by_pair[j] *= correlation * sqrtf(sqrtf(sqrtf(correlation)));
    }
    for (size_t f = 0; f < features; f++) {
      gb_model_row distances;
      memset(distances, 0, padded(i) * sizeof *distances);
      add_distances(distances, model->places[f], model->places[f][i], model->weights[f], i);
      slopes[f] -= gb_model_dot(by_pair, distances, i);
    }
  }
}

void gb_model_learn(gb_model *model) {
  double slopes[GB_MAX_FEATURES + 1] = {0};
  add_slopes(model, slopes);
  for (size_t s = 0; s <= model->features->count; s++) {
    double slope = slopes[s] - model->settings[s] / 2;
    model->momentum[s] = 0.5 * model->momentum[s] + 0.3 * slope / (1 + fabs(slope));
    model->settings[s] = fmin(fmax(model->settings[s] + model->momentum[s], -3), 4);
  }
}
