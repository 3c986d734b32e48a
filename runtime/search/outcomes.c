#include "runtime/search/outcomes.h"

#include <math.h>

bool gb_outcomes_add(gb_outcomes *outcomes, const gb_space *space, const gb_point *point,
                     double cost) {
  if (!gb_point_set_add(&outcomes->tried, space, point)) return false;
  struct gb_ranked added = {isnan(cost) ? INFINITY : cost, outcomes->points.count};
  gb_list_push(&outcomes->points, *point);
  gb_list_push(&outcomes->ranked, added);
  struct gb_ranked *ranked = outcomes->ranked.items;
  size_t at = added.index;
  for (; at && ranked[at - 1].cost > added.cost; at--) ranked[at] = ranked[at - 1];
  ranked[at] = added;
  return true;
}

/* A function of the rank alone, which spreads the best outcomes and crowds the worst. */
static double score_of(double rank, size_t count) { return sqrt((rank + 0.5) / (double)count); }

/* The model has room for the best, the latest, and others at even steps of rank. */
void gb_outcomes_model(const gb_outcomes *outcomes, gb_model *model) {
  enum { BEST = GB_MODEL_SIZE / 4, LATEST = GB_MODEL_SIZE / 4 };
  const struct gb_ranked *ranked = outcomes->ranked.items;
  size_t count = outcomes->ranked.count, others = 0, due = 0;
  for (size_t i = BEST; i < count; i++) others += ranked[i].index + LATEST < count;
  size_t room = GB_MODEL_SIZE - (count - others);
  model->count = 0;
  for (size_t first = 0, end = 0; first < count; first = end) {
    while (end < count && ranked[end].cost == ranked[first].cost) end++;
    for (size_t i = first; i < end; i++) {
      if (i >= BEST && ranked[i].index + LATEST < count) {
        if ((due += room) < others) continue;
        due -= others;
      }
      gb_model_add(model, gb_outcomes_at(outcomes, i),
                   score_of(0.5 * (double)(first + end - 1), count));
    }
  }
  gb_model_solve(model);
}

void gb_outcomes_free(gb_outcomes *outcomes) {
  gb_list_free(&outcomes->points);
  gb_list_free(&outcomes->ranked);
  gb_point_set_free(&outcomes->tried);
}
