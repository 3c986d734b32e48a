/* A Gaussian process that predicts a point's score from a few outcomes. Two points correlate by
 * exp(-distance), where the distance is a weighted sum over the features. */
#pragma once

#include "runtime/search/features.h"

/* Rows are padded with zeros to whole lanes, so that loops over them vectorise. */
enum { GB_MODEL_SIZE = 160, GB_MODEL_LANES = 8 };
typedef float gb_model_row[GB_MODEL_SIZE];

typedef struct {
  const gb_features *features;
  /* The weights of the features, then the noise: each as the logarithm of its ratio to the usual.
   */
  double settings[GB_MAX_FEATURES + 1], momentum[GB_MAX_FEATURES + 1];

  size_t count;
  gb_model_row scores, places[GB_MAX_FEATURES];

  /* What gb_model_solve derives. */
  float weights[GB_MAX_FEATURES], noise, mean, variance;
  gb_model_row correlations[GB_MODEL_SIZE];
  gb_model_row whitener[GB_MODEL_SIZE]; /* the inverse of their Cholesky factor, noise included */
  gb_model_row residuals;               /* the scores less their mean, whitened */
} gb_model;

typedef struct {
  float mean, variance;
  gb_model_row whitened; /* the point's correlations with those in the model */
} gb_prediction;

/* Set `count` to 0 to start again. Lower scores are better. */
void gb_model_add(gb_model *model, const gb_point *point, double score);
void gb_model_solve(gb_model *model);
/* These need a solved model. */
void gb_model_predict(const gb_model *model, const gb_point *point, gb_prediction *prediction);
float gb_model_correlation(const gb_model *model, const gb_point *a, const gb_point *b);
/* Moves the settings one step towards those that explain the scores best. */
void gb_model_learn(gb_model *model);

static inline float gb_model_dot(const float *a, const float *b, size_t count) {
  float sums[GB_MODEL_LANES] = {0};
  for (size_t i = 0; i < count; i += GB_MODEL_LANES)
#pragma GCC unroll 8
    for (size_t lane = 0; lane < GB_MODEL_LANES; lane++) sums[lane] += a[i + lane] * b[i + lane];
  return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}
