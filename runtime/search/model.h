/* A Gaussian process that predicts a point's score from a few outcomes. Two points correlate by
 * (1 + distance / 4)^-4, where the distance is a weighted sum over the features. */
#pragma once

#include "runtime/search/features.h"

/* Rows are padded with zeros to whole lanes, so that loops over them vectorise. */
enum { GB_MODEL_SIZE = 160, GB_MODEL_LANES = 16 };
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
  gb_model_row whitener[GB_MODEL_SIZE];   /* the inverse of their Cholesky factor, noise included */
  gb_model_row transposed[GB_MODEL_SIZE]; /* the whitener, by columns */
  gb_model_row residuals;                 /* the scores less their mean, whitened */
} gb_model;

typedef struct {
  float mean, variance;
} gb_prediction;

/* Set `count` to 0 to start again. Lower scores are better. */
void gb_model_add(gb_model *model, const gb_point *point, double score);
void gb_model_solve(gb_model *model);
/* These need a solved model. */
gb_prediction gb_model_predict(const gb_model *model, const gb_point *point);
/* Moves the settings one step towards those that explain the scores best. Predictions stay
 * as they are until the model is solved again. */
void gb_model_learn(gb_model *model);
