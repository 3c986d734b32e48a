/* The ways in which two points can differ. A feature puts the choices of one dimension on a line,
 * and their distance along it counts up to 1. */
#pragma once

#include "runtime/search/search.h"

enum { GB_MAX_FEATURES = 4 * GB_MAX_DIMENSIONS };

typedef struct {
  size_t count;
  struct gb_feature {
    size_t dimension;
    float *places; /* of each choice; NULL if all choices are equally far apart */
    double usual;  /* its weight, until outcomes say otherwise */
  } items[GB_MAX_FEATURES];
} gb_features;

void gb_features_open(gb_features *features, const gb_space *space);
void gb_features_close(gb_features *features);

static inline float gb_feature_place(const struct gb_feature *feature, const gb_point *point) {
  uint32_t choice = point->at[feature->dimension];
  return feature->places ? feature->places[choice] : (float)choice;
}
