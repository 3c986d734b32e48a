#include "tests/bench/coverage.h"

#include <stdio.h>

int main(void) {
  static const double noises[] = {0.002, 0.005, 0.01, 0.03}, correlations[] = {0, 0.25, 0.5, 0.75};
  puts("| noise | drift | coverage of the median / the speed-up at autocorrelation 0 | 0.25 | 0.5 "
       "| 0.75 |\n|---|---|---|---|---|---|");
  for (size_t i = 0; i < 2 * GB_COUNT(noises); i++) {
    process p = {noises[i / 2], 0, i % 2 ? 0.01 : 0};
    printf("| %g %% | %g %% |", 100 * p.noise, 100 * p.drift);
    for (size_t j = 0; j < GB_COUNT(correlations); j++) {
      p.correlation = correlations[j];
      printf(" %.1f / %.1f |", 100 * median_coverage(&p, 4000), 100 * speedup_coverage(&p, 4000));
    }
    puts("");
  }
}
