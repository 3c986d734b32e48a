/* The hints are tried first, then a few points at random, then what a model expects most of. */
#include "runtime/search/outcomes.h"

struct gb_search {
  const gb_space *space;
  size_t at_random; /* how many outcomes the model waits for */
  gb_points hints;
  gb_pool pool;
  gb_outcomes outcomes;
  gb_features features;
  gb_model model;
  bool solved; /* for the outcomes told so far */
};

gb_search *gb_search_open(const gb_space *space, uint64_t seed, int64_t budget) {
  gb_search *search = gb_alloc(1, sizeof *search);
  search->space = space;
  search->at_random = budget > 0 && budget < 15 ? (size_t)budget / 3 + 2 : 7;
  gb_pool_open(&search->pool, space, seed);
  gb_features_open(&search->features, space);
  search->model.features = &search->features;
  return search;
}

void gb_search_close(gb_search *search) {
  if (!search) return;
  gb_list_free(&search->hints);
  gb_pool_close(&search->pool);
  gb_outcomes_free(&search->outcomes);
  gb_features_close(&search->features);
  free(search);
}

void gb_search_hint(gb_search *search, const gb_point *point) {
  if (gb_space_contains(search->space, point) && gb_space_allows(search->space, point))
    gb_list_push(&search->hints, *point);
}

/* The model has nothing to go by until two outcomes differ. */
static bool is_modelled(const gb_search *search) {
  const struct gb_ranked *ranked = search->outcomes.ranked.items;
  size_t count = search->outcomes.ranked.count;
  return count >= search->at_random && ranked[0].cost < ranked[count - 1].cost;
}

void gb_search_tell(gb_search *search, const gb_point *point, double cost) {
  if (!gb_space_contains(search->space, point)) return;
  if (!gb_outcomes_add(&search->outcomes, search->space, point, cost)) return;
  gb_pool_replace(&search->pool, point, &search->outcomes.tried);
  search->solved = false;
  /* The settings settle as outcomes come in, so they are revised ever more rarely. */
  size_t count = search->outcomes.points.count;
  if (!is_modelled(search) || count % (1 + count * count / 16384)) return;
  for (int i = 0; i < (count < 64 ? 2 : 1); i++) {
    gb_outcomes_model(&search->outcomes, &search->model);
    gb_model_learn(&search->model);
  }
  search->solved = true;
}

size_t gb_search_next(gb_search *search, gb_point *points, size_t most) {
  gb_points chosen = {0};
  const gb_points *sources[] = {&search->hints, &search->pool.points};
  if (is_modelled(search)) {
    if (!search->solved) gb_outcomes_model(&search->outcomes, &search->model);
    search->solved = true;
    chosen.items = gb_alloc(most, sizeof *chosen.items);
    chosen.count = gb_choose(&search->outcomes, &search->model, &search->pool, chosen.items, most);
    sources[1] = &chosen;
  }
  gb_point_set given = {0};
  size_t count = 0;
  for (size_t s = 0; s < 2; s++)
    for (size_t i = 0; i < sources[s]->count && count < most; i++) {
      const gb_point *point = &sources[s]->items[i];
      if (!gb_point_set_has(&search->outcomes.tried, search->space, point) &&
          gb_point_set_add(&given, search->space, point))
        points[count++] = *point;
    }
  gb_point_set_free(&given);
  gb_list_free(&chosen);
  return count;
}
