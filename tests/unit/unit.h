/* What every unit test includes. A program runs the tests that match its argument, or all. */
#pragma once

#include "runtime/core/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#define UNIT_MAIN(...)                                \
  int main(int argc, char **argv) {                   \
    const struct CMUnitTest tests[] = {__VA_ARGS__};  \
    if (argc > 1) cmocka_set_test_filter(argv[1]);    \
    return cmocka_run_group_tests(tests, NULL, NULL); \
  }

#define assert_near(got, wanted, allowed) \
  assert_true(fabs((double)(got) - (double)(wanted)) <= (allowed))
#define assert_says(err, text) assert_non_null(strstr((err).message, text))

/* Property tests draw from one seeded stream. */
static inline int64_t draw(int64_t low, int64_t high) {
  static uint64_t position;
  return low + (int64_t)(gb_random_bits(1, position++) % (uint64_t)(high - low + 1));
}
