/* The typical magnitude of some values: one that neither outliers nor masks move. The host and the
 * GPU both compile this file. */
#pragma once

#include "runtime/core/element.h"

enum { GB_LINE_SAMPLES = 32 };

/* Rows or columns of `total` compact elements. A line has `length` of them, `stride` apart. It is
 * sampled every `step`, which shares no factor with `length`, at no more than `looks` places. */
typedef struct {
  int64_t total, length, stride, step, looks;
} gb_lines_of;

/* `sorted` rises, and has room for one more than `count`. */
GB_SHARED void gb_insert_sorted(double *sorted, int count, double value) {
  for (; count && sorted[count - 1] > value; count--) sorted[count] = sorted[count - 1];
  sorted[count] = value;
}

/* The top eighth, and always the largest of several, count as outliers. */
GB_SHARED double gb_typical(const double *sorted, int count) {
  return sorted[count - 1 - (count >= 16 ? count / 8 : count > 1)];
}

/* A mask is one large magnitude, repeated too often to pass as an outlier, with nothing near below
 * it. Returns how many values lie under all masks, and lowers `*mask` to just under the least. */
GB_SHARED int gb_drop_masks(const double *sorted, int count, double *mask) {
  int kept = count;
  for (int top = count; top && sorted[top - 1] >= 64;) {
    int first = top - 1;
    while (first && sorted[first - 1] >= 0.99 * sorted[top - 1]) first--;
    if (top - first < (count < 3 ? count : count / 32 + 2)) {
      if (count - first > count / 8) break;
    } else if (!first || sorted[first - 1] < sorted[first] / 16) {
      kept = first;
      *mask = 0.98 * sorted[first];
    }
    top = first;
  }
  return kept;
}

/* How many times the whole tensor's `scale` a line's own is, or 1 where that is from `low` to
 * `high`. A few values can show that a line is large, but not that it is small; and a line that is
 * a trillion times smaller is the reference's own rounding of zeros. */
GB_SHARED double gb_line_factor(const double *sorted, int count, double scale, double low,
                                double high) {
  double factor = count > 1 ? gb_typical(sorted, count) / scale : 1;
  return factor > high || (factor < low && factor > 1e-12 && count >= 8) ? factor : 1;
}
