#include "runtime/measure/contrast.h"

#include <math.h>

const char *const gb_verdict_names[] = {"unclear", "same", "faster", "slower", NULL};

static double block_total(const gb_series *series, size_t block) {
  return fmax(series->items[2 * block] + series->items[2 * block + 1], 1e-12);
}

static gb_contrast judged(gb_interval ratio, double tolerance) {
  double lo = ratio.centre - ratio.half_width, hi = ratio.centre + ratio.half_width,
         band = log1p(tolerance / 100);
  gb_verdict verdict = GB_UNCLEAR;
  if (lo > band) verdict = GB_FASTER;
  if (hi < -band) verdict = GB_SLOWER;
  if (lo >= -band && hi <= band) verdict = GB_SAME;
  return (gb_contrast){exp(ratio.centre), exp(lo), exp(hi), verdict};
}

gb_contrast gb_contrast_of(const gb_series *base, const gb_series *other, double tolerance) {
  size_t blocks = base->count / 2;
  double *ratios = gb_alloc(blocks, sizeof(double));
  for (size_t b = 0; b < blocks; b++) ratios[b] = log(block_total(base, b) / block_total(other, b));
  gb_contrast contrast = judged(gb_midmean_interval(ratios, blocks), tolerance);
  free(ratios);
  /* One block has no spread to judge by. */
  if (blocks < 2) contrast.verdict = GB_UNCLEAR;
  return contrast;
}

gb_contrast gb_contrast_widened(gb_contrast contrast, double error, double tolerance) {
  gb_contrast wider = judged(
      (gb_interval){log(contrast.speedup), hypot(log(contrast.hi / contrast.speedup), error)},
      tolerance);
  if (contrast.verdict == GB_UNCLEAR) wider.verdict = GB_UNCLEAR;
  return wider;
}
