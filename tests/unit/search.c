#include "runtime/search/search.h"
#include "runtime/search/points.h"
#include "tests/unit/unit.h"

typedef double cost_function(const gb_point *point);

static const double tens[] = {10, 20, 30, 40, 50, 60, 70, 80, 90, 100};

static gb_space cube(size_t dimensions, size_t size) {
  gb_space space = {.count = dimensions};
  for (size_t d = 0; d < dimensions; d++)
    space.dimensions[d] = (struct gb_dimension){size, size <= 10 ? tens : NULL};
  return space;
}

/* It is 0 at (3, 4, 5, 6, 7, 8). */
static double bowl(const gb_point *point) {
  double sum = 0;
  for (int d = 0; d < 6; d++) sum += pow((double)point->at[d] - 3 - d, 2);
  return sum;
}

static double sunken_bowl(const gb_point *point) { return bowl(point) - 1e6; }
static double broken_bowl(const gb_point *point) { return point->at[0] > 4 ? NAN : bowl(point); }
static double flat(const gb_point *point) { return 0; }
static double failing(const gb_point *point) { return NAN; }
static double extreme(const gb_point *point) {
  return (double[]){-INFINITY, -1e308, 0, 1e-308, 1e308, INFINITY, NAN}[(int)bowl(point) % 7];
}

static bool nothing(void *context, const gb_point *point) { return false; }
static bool even_sum(void *context, const gb_point *point) {
  return (point->at[0] + point->at[1]) % 2 == 0;
}

/* One point in a thousand. It counts its calls. */
static bool rare(void *context, const gb_point *point) {
  ++*(int64_t *)context;
  return point->at[0] == point->at[1] && point->at[2] == point->at[3] &&
         point->at[4] == point->at[5];
}

typedef struct {
  int tried, failed, foreseen;
  double best;
} tally;

/* Checks that each point offered is allowed, untried, and offered once in its batch. */
static tally run(const gb_space *space, cost_function *cost, uint64_t seed, int budget) {
  gb_search *search = gb_search_open(space, seed, budget);
  gb_point_set tried = {0}, foreseen = {0};
  gb_point points[8];
  tally result = {.best = INFINITY};
  for (size_t count; result.tried < budget && (count = gb_search_next(search, points, 8));
       result.tried++) {
    result.foreseen += gb_point_set_has(&foreseen, space, points);
    gb_point_set batch = {0};
    for (size_t i = 0; i < count; i++) {
      assert_true(gb_space_contains(space, &points[i]) && gb_space_allows(space, &points[i]));
      assert_false(gb_point_set_has(&tried, space, &points[i]));
      assert_true(gb_point_set_add(&batch, space, &points[i]));
      gb_point_set_add(&foreseen, space, &points[i]);
    }
    gb_point_set_free(&batch);
    gb_point_set_add(&tried, space, points);
    gb_search_tell(search, points, cost(points));
    result.failed += isnan(cost(points)) != 0;
    result.best = fmin(result.best, cost(points));
  }
  gb_point_set_free(&tried);
  gb_point_set_free(&foreseen);
  gb_search_close(search);
  return result;
}

static void a_small_space_is_tried_whole_whatever_the_costs(void **state) {
  cost_function *costs[] = {bowl, sunken_bowl, broken_bowl, flat, failing, extreme};
  gb_space space = cube(3, 10);
  space.dimensions[2].size = 1;
  space.allows = even_sum;
  for (size_t i = 0; i < sizeof costs / sizeof *costs; i++)
    assert_int_equal(run(&space, costs[i], i, 1000).tried, 50);
}

static bool diagonal(void *context, const gb_point *point) {
  return point->at[0] == point->at[1] && point->at[1] == point->at[2];
}

static void isolated_points_are_all_found(void **state) {
  gb_space space = cube(3, 50);
  space.allows = diagonal;
  assert_int_equal(run(&space, bowl, 1, 1000).tried, 50);
}

static void degenerate_spaces(void **state) {
  gb_space none = cube(0, 0), constant = cube(GB_MAX_DIMENSIONS, 1), empty = cube(2, 0);
  assert_int_equal(run(&none, flat, 1, 10).tried, 1);
  assert_int_equal(run(&constant, flat, 1, 10).tried, 1);
  assert_int_equal(run(&empty, flat, 1, 10).tried, 0);
  gb_space odd = cube(2, 7), vast = cube(18, 10);
  odd.dimensions[0].values = (const double[]){NAN, INFINITY, -INFINITY, 0, -4, 0.5, 1e300};
  odd.dimensions[1].values = (const double[]){2, 2, 2, 2, 2, 2, 2};
  assert_int_equal(run(&odd, bowl, 1, 100).tried, 49);
  none.allows = odd.allows = vast.allows = nothing;
  assert_int_equal(run(&none, flat, 1, 10).tried, 0);
  assert_int_equal(run(&odd, flat, 1, 10).tried, 0);
  assert_int_equal(run(&vast, flat, 1, 10).tried, 0);
}

static void a_vast_and_sparse_space_is_not_listed(void **state) {
  for (size_t dimensions = 9; dimensions <= 27; dimensions += 9) {
    int64_t calls = 0;
    gb_space space = cube(dimensions, 10);
    space.allows = rare, space.context = &calls;
    assert_int_equal(run(&space, bowl, 1, 40).tried, 40);
    assert_in_range(calls, 40, 100000);
  }
  gb_space long_sides = cube(6, 1000000000);
  assert_int_equal(run(&long_sides, bowl, 1, 20).tried, 20);
}

static void the_bottom_of_a_bowl_is_found_and_the_way_foreseen(void **state) {
  gb_space space = cube(6, 10);
  tally result = run(&space, sunken_bowl, 1, 100);
  assert_true(result.best <= 1 - 1e6);
  assert_in_range(result.foreseen, 40, 100);
}

static void failures_are_avoided(void **state) {
  gb_space space = cube(6, 10);
  tally result = run(&space, broken_bowl, 1, 100);
  assert_in_range(result.failed, 1, 25);
  assert_true(result.best <= 2);
}

static void allowed_hints_come_first_and_once(void **state) {
  gb_space space = cube(2, 10);
  space.allows = even_sum;
  gb_search *search = gb_search_open(&space, 1, 0);
  gb_point hints[] = {{{1, 2}}, {{3, 5}}, {{10, 0}}, {{3, 5}}, {{8, 0}}}, points[3];
  for (size_t i = 0; i < sizeof hints / sizeof *hints; i++) gb_search_hint(search, &hints[i]);
  assert_int_equal(gb_search_next(search, points, 3), 3);
  assert_memory_equal(&points[0], &hints[1], sizeof *points);
  assert_memory_equal(&points[1], &hints[4], sizeof *points);
  for (int told = 0; told < 20; told++) {
    gb_search_tell(search, points, bowl(points));
    assert_int_equal(gb_search_next(search, points, 1), 1);
    assert_int_equal(!memcmp(points, &hints[4], sizeof *points), told == 0);
  }
  gb_search_close(search);
}

/* The run is longer than the model is large. */
static void a_search_that_is_told_the_same_goes_on_the_same(void **state) {
  gb_space space = cube(7, 10);
  space.allows = even_sum;
  gb_search *old = gb_search_open(&space, 7, 0), *new = gb_search_open(&space, 7, 0);
  gb_point points[16], point;
  for (int told = 0; told < 200; told++) {
    assert_int_equal(gb_search_next(old, points, 16), 16);
    if (told % 33 == 0) {
      assert_int_equal(gb_search_next(new, &point, 1), 1);
      assert_memory_equal(&point, points, sizeof point);
    }
    gb_search_tell(old, points, broken_bowl(points));
    gb_search_tell(new, points, broken_bowl(points));
  }
  gb_search_close(old);
  gb_search_close(new);
}

static void thousands_of_outcomes_still_lead_to_the_best(void **state) {
  gb_space space = cube(6, 10);
  gb_search *search = gb_search_open(&space, 1, 0);
  gb_point point = {0};
  for (int told = 0; told < 3000; told++) {
    for (size_t d = 0; d < space.count; d++) point.at[d] = (uint32_t)draw(0, 9);
    gb_search_tell(search, &point, bowl(&point));
  }
  for (int told = 0; told < 40 && bowl(&point) > 0; told++) {
    assert_int_equal(gb_search_next(search, &point, 1), 1);
    gb_search_tell(search, &point, bowl(&point));
  }
  assert_true(bowl(&point) == 0);
  gb_search_close(search);
}

static void seeds_start_apart(void **state) {
  gb_space space = cube(9, 10);
  gb_point points[2];
  for (uint64_t seed = 0; seed < 2; seed++) {
    gb_search *search = gb_search_open(&space, seed, 0);
    assert_int_equal(gb_search_next(search, &points[seed], 1), 1);
    gb_search_close(search);
  }
  assert_memory_not_equal(&points[0], &points[1], sizeof *points);
}

UNIT_MAIN(cmocka_unit_test(a_small_space_is_tried_whole_whatever_the_costs),
          cmocka_unit_test(isolated_points_are_all_found), cmocka_unit_test(degenerate_spaces),
          cmocka_unit_test(a_vast_and_sparse_space_is_not_listed),
          cmocka_unit_test(the_bottom_of_a_bowl_is_found_and_the_way_foreseen),
          cmocka_unit_test(failures_are_avoided),
          cmocka_unit_test(allowed_hints_come_first_and_once),
          cmocka_unit_test(a_search_that_is_told_the_same_goes_on_the_same),
          cmocka_unit_test(thousands_of_outcomes_still_lead_to_the_best),
          cmocka_unit_test(seeds_start_apart))
