/* Candidates come from the pool, from around the best outcomes, and from around the best
 * candidates. The effort is bounded by counts, not by a clock, so that the choice can be repeated.
 */
#include "runtime/core/random.h"
#include "runtime/search/outcomes.h"

enum { SHORTLIST = 64, CHOICES_AT_ONCE = 32, PARENTS = 16, LONGEST_UNCHANGED = 8 };
/* Effort, in about nanoseconds: what each source of candidates gets, and what the steps cost. */
enum { SHARE = 500000, LOOKING_UP = 200, ASKING = 3000 };

typedef struct {
  gb_point point;
  double improvement; /* that is expected */
} candidate;

typedef struct {
  const gb_space *space;
  const gb_outcomes *outcomes;
  const gb_model *model;
  uint64_t seed, draws;
  int64_t effort; /* that is left */
  int moved;      /* the dimension in which a candidate must differ from the best, or -1 */
  gb_point_set seen;
  size_t count;
  candidate best[SHORTLIST + 1]; /* the last place takes what falls off the list */
} chooser;

static size_t draw(chooser *c, size_t limit) {
  return limit ? gb_random_bits(c->seed, c->draws++) % limit : 0;
}

static double expected_improvement(const gb_model *model, const gb_point *point) {
  gb_prediction prediction = gb_model_predict(model, point);
  double deviation = sqrt(fmax(prediction.variance, 1e-9));
  double z = (model->scores[0] - prediction.mean) / deviation;
  return deviation * (0.5 * z * erfc(-z * M_SQRT1_2) + exp(-0.5 * z * z) / sqrt(2 * M_PI));
}

static void shortlist(chooser *c, const gb_point *point) {
  size_t count = c->model->count;
  c->effort -= (int64_t)(200 + count * (count / 2 + 3 * c->model->features->count + 16) / 10);
  if (c->moved >= 0 && point->at[c->moved] == gb_outcomes_at(c->outcomes, 0)->at[c->moved]) return;
  candidate new = {*point, expected_improvement(c->model, point)};
  size_t at = c->count;
  for (; at && c->best[at - 1].improvement < new.improvement; at--) c->best[at] = c->best[at - 1];
  c->best[at] = new;
  if (c->count < SHORTLIST) c->count++;
}

static void consider(chooser *c, const gb_point *point) {
  if (c->effort <= 0) return;
  c->effort -= LOOKING_UP;
  if (gb_point_set_has(&c->outcomes->tried, c->space, point)) return;
  if (!gb_point_set_add(&c->seen, c->space, point)) return;
  c->effort -= ASKING;
  if (gb_space_allows(c->space, point)) shortlist(c, point);
}

/* Half of the time anywhere, else at a distance that is as likely to be of one order as another. */
static uint32_t other_choice(chooser *c, size_t size, size_t choice) {
  if (draw(c, 2)) return (uint32_t)draw(c, size);
  size_t step = (size_t)pow((double)size, gb_random_unit(c->seed, c->draws++)) % size;
  return (uint32_t)((draw(c, 2) ? choice + step : choice + size - step) % size);
}

/* The points that differ from `centre` in one dimension. */
static void consider_neighbours(chooser *c, gb_point centre) {
  size_t first = draw(c, c->space->count);
  for (size_t turn = 0; turn < c->space->count; turn++) {
    size_t d = (first + turn) % c->space->count, size = c->space->dimensions[d].size;
    gb_point point = centre;
    for (uint32_t i = 0; i < size && i < CHOICES_AT_ONCE; i++) {
      point.at[d] = size <= CHOICES_AT_ONCE ? i : other_choice(c, size, centre.at[d]);
      consider(c, &point);
    }
  }
}

/* Changes of several dimensions at once get past constraints that tie them together. */
static void consider_mutant(chooser *c, gb_point point) {
  const gb_features *features = c->model->features;
  for (size_t changes = 2 + draw(c, 3); changes--;) {
    size_t d = features->items[draw(c, features->count)].dimension;
    point.at[d] = other_choice(c, c->space->dimensions[d].size, point.at[d]);
  }
  consider(c, &point);
}

static void gather(chooser *c, const gb_points *pool) {
  size_t told = c->outcomes->ranked.count, first = draw(c, pool->count);
  c->effort = SHARE;
  for (size_t i = 0; i < pool->count && c->effort > 0; i++) {
    const gb_point *point = &pool->items[(first + i) % pool->count];
    if (gb_point_set_add(&c->seen, c->space, point)) shortlist(c, point);
  }
  c->effort = SHARE;
  for (size_t i = 0; i < told && c->effort > 0; i++)
    consider_neighbours(c, *gb_outcomes_at(c->outcomes, i));
  c->effort = SHARE;
  while (c->effort > 0)
    consider_mutant(
        c, *gb_outcomes_at(c->outcomes, draw(c, 1 + draw(c, told < PARENTS ? told : PARENTS))));
  c->effort = SHARE;
  for (size_t i = 0; i < c->count && c->effort > 0; i++) {
    consider_neighbours(c, c->best[0].point);
    consider_neighbours(c, c->best[i].point);
  }
}

/* The model is content to vary dimensions that do not matter, as that is sure to match the best.
 * So one that has long stood at the best point's choice is made to move. -1 if there is none. */
static int longest_unchanged(const gb_space *space, const gb_outcomes *outcomes) {
  const gb_point *best = gb_outcomes_at(outcomes, 0), *told = outcomes->points.items;
  size_t count = outcomes->points.count, longest = LONGEST_UNCHANGED - 1;
  int found = -1;
  for (size_t d = 0; d < space->count; d++) {
    if (space->dimensions[d].size <= 2) continue;
    size_t rest = 0;
    while (rest < count && told[count - 1 - rest].at[d] == best->at[d]) rest++;
    if (rest > longest) longest = rest, found = (int)d;
  }
  return found;
}

size_t gb_choose(const gb_outcomes *outcomes, const gb_model *model, const gb_pool *pool,
                 gb_point *points, size_t most) {
  chooser *c = gb_alloc(1, sizeof *c);
  c->space = pool->space, c->outcomes = outcomes, c->model = model;
  c->seed = gb_random_bits(~pool->seed, outcomes->points.count);
  c->moved = longest_unchanged(c->space, outcomes);
  gather(c, &pool->points);
  if (!c->count && c->moved >= 0) {
    c->moved = -1;
    gb_point_set_free(&c->seen);
    gather(c, &pool->points);
  }
  size_t count = c->count < most ? c->count : most;
  for (size_t i = 0; i < count; i++) points[i] = c->best[i].point;
  gb_point_set_free(&c->seen);
  free(c);
  return count;
}
