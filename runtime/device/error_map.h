/* Where a tensor is wrong, in a size that does not depend on the tensor's. Every mark only ever
 * rises, so the map is the same in whatever order the elements are visited. */
#pragma once

#include "runtime/device/sweep_step.h"

enum { GB_HEAT_SIDE = 32, GB_HOTTEST = 9, GB_ERROR_SAMPLES = 1024, GB_MAPPED_LINES = 16384 };
enum { GB_SAMPLE_INDEX_BITS = 44 };

/* It starts zeroed, but for the first three. */
typedef struct gb_error_map {
  gb_layout shape;
  int64_t rows, columns; /* of the matrix that the heat map shows */
  uint64_t first;        /* the complement of the first wrong index */
  /* The worst error in each cell: 1 for up to 4 times the tolerance, 2 for 16 times, and so on. */
  uint64_t heat[GB_HEAT_SIDE * GB_HEAT_SIDE];
  uint64_t samples[GB_ERROR_SAMPLES]; /* 0, or a random rank above one more than a wrong index */
  uint8_t lines[GB_MAX_RANK][GB_MAPPED_LINES]; /* whether any is wrong at that index */
} gb_error_map;

/* How many indices of a dimension share one of `lines`. */
GB_SHARED int64_t gb_line_width(int64_t size) { return (size - 1) / GB_MAPPED_LINES + 1; }
GB_SHARED int64_t gb_heat_cells(int64_t size) {
  return size < GB_HEAT_SIDE ? size : (int64_t)GB_HEAT_SIDE;
}

GB_SHARED void gb_raise_mark(uint64_t *mark, uint64_t value) {
  if (*(volatile uint64_t *)mark >= value) return;
#ifdef __CUDA_ARCH__
  atomicMax((unsigned long long *)mark, value);
#else
  *mark = value;
#endif
}

/* Unlike other sweeps it counts elements, so a pair is as wrong as its worse part. */
GB_SHARED void gb_sweep_locate(const gb_sweep *sweep, int64_t index, gb_tally *tally) {
  if (sweep->paired && index % 2) return;
  double share = 0;
  for (int64_t i = index; i <= index + sweep->paired; i++)
    share = fmax(
        share,
        gb_sweep_compare(sweep, i, gb_view_bits(&sweep->a, i), gb_view_bits(&sweep->b, i)).share);
  if (!(share > 1)) return;
  if (sweep->paired) index /= 2;
  gb_error_map *map = sweep->map;
  tally->count++;
  gb_tally_peak(tally, (double)index, index);
  gb_raise_mark(&map->first, ~(uint64_t)index);
  int64_t row = index / map->columns * gb_heat_cells(map->rows) / map->rows,
          column = index % map->columns * gb_heat_cells(map->columns) / map->columns;
  uint64_t heat = gb_is_finite(share) ? 1 + (uint64_t)ilogb(fmin(share, 16384.0)) / 2
                                      : (uint64_t)GB_HOTTEST,
           random = gb_random_bits(0, (uint64_t)index);
  gb_raise_mark(&map->heat[row * GB_HEAT_SIDE + column], heat);
  gb_raise_mark(&map->samples[random % GB_ERROR_SAMPLES],
                random >> GB_SAMPLE_INDEX_BITS << GB_SAMPLE_INDEX_BITS | (uint64_t)(index + 1));
  for (int d = map->shape.rank - 1; d >= 0; d--) {
    int64_t size = map->shape.shape[d];
    volatile uint8_t *line = &map->lines[d][index % size / gb_line_width(size)];
    if (!*line) *line = 1;
    index /= size;
  }
}
