#include "tests/bench/coverage.h"
#include "tests/unit/unit.h"

static void known_values(void **state) {
  gb_stats stats = gb_stats_of((double[]){4, 1, 3, 2, 10}, 5);
  assert_true(stats.median == 3 && stats.mean == 4 && stats.min == 1 && stats.max == 10 &&
              stats.q1 == 2 && stats.q3 == 4);
  assert_near(stats.stdev, sqrt(12.5), 1e-12);
  stats = gb_stats_of((double[]){7}, 1);
  assert_true(stats.median == 7 && stats.stdev == 0 && stats.ci_lo == 7 && stats.ci_hi == 7);
}

static void statistics_are_ordered_and_scale(void **state) {
  for (int trial = 0; trial < 500; trial++) {
    double values[200], scaled[200], reversed[200];
    size_t count = (size_t)draw(1, 200), below = 0, above = 0;
    for (size_t i = 0; i < count; i++)
      scaled[i] = 8 * (reversed[count - 1 - i] = values[i] = (double)draw(1, 1 + trial));
    gb_stats s = gb_stats_of(values, count), t = gb_stats_of(scaled, count),
             r = gb_stats_of(reversed, count);
    for (size_t i = 0; i < count; i++) below += values[i]<s.median, above += values[i]> s.median;
    assert_true(2 * below <= count && 2 * above <= count);
    assert_true(s.min <= s.q1 && s.q1 <= s.median && s.median <= s.q3 && s.q3 <= s.max &&
                s.min <= s.mean && s.mean <= s.max);
    assert_true(0 <= s.ci_lo && s.ci_lo <= s.median && s.median <= s.ci_hi);
    assert_true(t.median == 8 * s.median && t.stdev == 8 * s.stdev && t.ci_hi == 8 * s.ci_hi);
    assert_true(r.median == s.median && r.q1 == s.q1);
  }
}

static void intervals_cover_the_truth(void **state) {
  for (int i = 0; i < 4; i++) {
    process p = {i % 2 ? 0.01 : 0.005, i == 1 || i == 2 ? 0.75 : 0.5, i / 2 ? 0.01 : 0};
    assert_true(median_coverage(&p, 4000) >= 0.9);
    assert_true(speedup_coverage(&p, 1000) >= 0.9);
  }
}

static double spread_with(double between, double within) {
  gb_series samples = {0};
  size_t starts[500];
  for (size_t i = 0; i < 4 * GB_COUNT(starts); i++) {
    starts[i / 4] = i / 4 * 4;
    gb_list_push(&samples,
                 1 + between * gb_random_normal(1, i / 4) + within * gb_random_normal(2, i));
  }
  double spread = gb_spread_between(&samples, starts, GB_COUNT(starts));
  free(samples.items);
  return spread;
}

static void the_spread_between_placements_is_not_their_noise(void **state) {
  assert_near(spread_with(0.03, 0.01), 0.03, 0.003);
  assert_true(spread_with(0, 0.01) < 0.003);
}

static void a_median_beside_a_gap_can_cross_it(void **state) {
  double times[100];
  gb_series samples = {.items = times, .count = 100};
  for (int i = 0; i < 100; i++) times[i] = i < 52 ? 10 : 13;
  assert_true(gb_median_reach(&samples, 0.05) == 3);
  for (int i = 0; i < 100; i++) times[i] = i < 60 ? 10 : 13;
  assert_true(gb_median_reach(&samples, 0.05) == 0);
}

static gb_contrast contrast_under_drift(double ratio, double noise) {
  gb_series sides[2] = {{0}};
  for (uint64_t i = 0; i < 240; i++) {
    size_t side = (i + 1) / 2 % 2;
    gb_list_push(&sides[side], (side ? ratio : 1) * (1 + 0.002 * (double)i) *
                                   (1 + noise * gb_random_normal(3, i)));
  }
  gb_contrast contrast = gb_contrast_of(&sides[0], &sides[1], 1);
  free(sides[0].items);
  free(sides[1].items);
  return contrast;
}

static void taking_turns_cancels_drift(void **state) {
  assert_near(contrast_under_drift(1.25, 0).speedup, 0.8, 1e-9);
  assert_int_equal(contrast_under_drift(1, 0.002).verdict, GB_SAME);
  assert_int_equal(contrast_under_drift(1.02, 0.002).verdict, GB_SLOWER);
  assert_int_equal(contrast_under_drift(0.98, 0.002).verdict, GB_FASTER);
  assert_int_equal(contrast_under_drift(1, 0.2).verdict, GB_UNCLEAR);
}

static bool is_met(const char *rule, size_t count, double mean, double noise, double drift,
                   double tick) {
  gb_error err;
  gb_measure_options options = gb_measure_defaults();
  double times[2000];
  for (size_t i = 0; i < count; i++) {
    times[i] = mean * (1 + noise * gb_random_normal(5, i) + drift * (double)i);
    if (tick) times[i] = tick * rint(times[i] / tick);
  }
  return gb_stop_rule_named(rule, &err)->is_met(&options, &(gb_samples){times, count, 0, tick});
}

static void precision_wants_a_narrow_interval_and_no_drift(void **state) {
  assert_true(is_met("precision", 12, 1e-3, 0.001, 0, 0));
  assert_false(is_met("precision", 12, 1e-3, 0.05, 0, 0));
  assert_true(is_met("precision", 2000, 1e-3, 0.02, 0, 0));
  assert_false(is_met("precision", 2000, 1e-3, 0, 1.05e-5, 0));
  assert_true(is_met("precision", 48, 6e-7, 0.03, 0, 32e-9));
}

static void stdrel_wants_time_and_low_or_settled_noise(void **state) {
  assert_false(is_met("stdrel", 20, 0.01, 0.001, 0, 0));
  assert_true(is_met("stdrel", 20, 0.1, 0.001, 0, 0));
  assert_false(is_met("stdrel", 20, 0.1, 0.1, 0, 0));
  assert_true(is_met("stdrel", 2000, 0.1, 0.1, 0, 0));
}

static void entropy_wants_no_new_values(void **state) {
  assert_true(is_met("entropy", 2000, 1e-5, 0.01, 0, 32e-9));
  assert_false(is_met("entropy", 500, 1e-5, 0.01, 0, 0));
}

UNIT_MAIN(cmocka_unit_test(known_values), cmocka_unit_test(statistics_are_ordered_and_scale),
          cmocka_unit_test(intervals_cover_the_truth), cmocka_unit_test(taking_turns_cancels_drift),
          cmocka_unit_test(the_spread_between_placements_is_not_their_noise),
          cmocka_unit_test(a_median_beside_a_gap_can_cross_it),
          cmocka_unit_test(precision_wants_a_narrow_interval_and_no_drift),
          cmocka_unit_test(stdrel_wants_time_and_low_or_settled_noise),
          cmocka_unit_test(entropy_wants_no_new_values))
