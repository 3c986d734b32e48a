/* What has been tried, and the part of it that a model gets to see. */
#pragma once

#include "runtime/search/model.h"
#include "runtime/search/points.h"

typedef struct {
  gb_points points; /* in the order told */
  GB_LIST(struct gb_ranked {
    double cost; /* infinite if it failed */
    size_t index;
  })
  ranked; /* the best first */
  gb_point_set tried;
} gb_outcomes;

/* False, and ignored, if the point was tried before. */
bool gb_outcomes_add(gb_outcomes *outcomes, const gb_space *space, const gb_point *point,
                     double cost);
/* Solves the model for a selection of them, the best first. */
void gb_outcomes_model(const gb_outcomes *outcomes, gb_model *model);
void gb_outcomes_free(gb_outcomes *outcomes);

static inline const gb_point *gb_outcomes_at(const gb_outcomes *outcomes, size_t rank) {
  return &outcomes->points.items[outcomes->ranked.items[rank].index];
}

/* Fills in up to `most` untried points, by their expected improvement under the model. */
size_t gb_choose(const gb_outcomes *outcomes, const gb_model *model, const gb_pool *pool,
                 gb_point *points, size_t most);
