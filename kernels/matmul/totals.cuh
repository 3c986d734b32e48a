// Stores a tile of sums that lies in shared memory. Where the blocks of a cluster have split k
// among them, each adds up a share of the rows from all of them. The order is fixed, so a result is
// the same from run to run, and no sum passes through global memory.
#pragma once

#include "kernels/matmul/hopper.cuh"
#include "kernels/matmul/output.h"

template <int WIDTH> struct alignas(4 * WIDTH) Sums { float at[WIDTH]; };

template <int WIDTH> INLINE void add_to(Sums<WIDTH> &total, const Sums<WIDTH> &part) {
#pragma unroll
  for (int i = 0; i < WIDTH; i++) total.at[i] += part.at[i];
}

template <gb_dtype NARROW, int WIDTH>
INLINE void store_sums(const gb_output &c, int64_t at, const Sums<WIDTH> &sums) {
  if (NARROW == GB_F32 || c.dtype == GB_F32)
    *reinterpret_cast<Sums<WIDTH> *>(c.data + 4 * at) = sums;
  else if constexpr (WIDTH == 1)
    *reinterpret_cast<uint16_t *>(c.data + 2 * at) = uint16_t(pack_pair(NARROW, sums.at[0], 0));
  else
    *reinterpret_cast<uint2 *>(c.data + 2 * at) = {pack_pair(NARROW, sums.at[0], sums.at[1]),
                                                   pack_pair(NARROW, sums.at[2], sums.at[3])};
}

// Another block's memory is slow to answer, so two rows of four blocks are asked for at a time.
template <gb_dtype NARROW, int WIDTH, int PITCH, int PASS>
INLINE void store_column_of_cluster(const gb_output &c, int64_t top, float *sums, int row,
                                    int rows) {
  const int splits = gridDim.y, step = splits * PASS;
  const unsigned stack = __clusterDim().x, level = __clusterRelativeBlockIdx().x;
#pragma unroll 1
  for (row += blockIdx.y * PASS; row < rows; row += 2 * step) {
    Sums<WIDTH> totals[2] = {};
#pragma unroll 1
    for (int first = 0; first < splits; first += 4) {
      Sums<WIDTH> parts[8] = {};
#pragma unroll
      for (int i = 0; i < 8; i++)
        if (first + i / 2 < splits && row + i % 2 * step < rows)
          parts[i] = *static_cast<Sums<WIDTH> *>(__cluster_map_shared_rank(
              sums + (row + i % 2 * step) * PITCH, (first + i / 2) * stack + level));
#pragma unroll
      for (int i = 0; i < 8; i++) add_to(totals[i % 2], parts[i]);
    }
    store_sums<NARROW>(c, top + row * c.leading, totals[0]);
    if (row + step < rows) store_sums<NARROW>(c, top + (row + step) * c.leading, totals[1]);
  }
}

// A thread keeps to its columns, and the threads together take PASS rows at a time.
template <gb_dtype NARROW, int ROWS, int COLUMNS, int THREADS, int WIDTH, bool SPLIT>
INLINE void store_columns(const gb_output &c, Tile corner, float *sums, int thread) {
  constexpr int LANES = COLUMNS / WIDTH < THREADS ? COLUMNS / WIDTH : THREADS,
                PASS = THREADS / LANES, PITCH = GB_SUMS_PITCH(COLUMNS);
  const int rows = min(ROWS, c.m - int(corner.row)), first_row = thread / LANES,
            columns = first_row < PASS ? min(COLUMNS, c.n - int(corner.column)) : 0;
#pragma unroll 1
  for (int column = thread % LANES * WIDTH; column < columns; column += LANES * WIDTH) {
    const int64_t top =
        corner.batch * c.batch_stride + corner.row * c.leading + corner.column + column;
    if constexpr (SPLIT) {
      store_column_of_cluster<NARROW, WIDTH, PITCH, PASS>(c, top, sums + column, first_row, rows);
    } else {
#pragma unroll 4
      for (int row = first_row; row < ROWS; row += PASS)
        if (row < rows)
          store_sums<NARROW>(c, top + row * c.leading,
                             *reinterpret_cast<Sums<WIDTH> *>(sums + row * PITCH + column));
    }
  }
}

// L2 is slow to take a part of a sector. So the lanes of a row, each with a word, start at its
// first whole sector and wrap round, and only the ends of the tile's row are partial.
template <gb_dtype DTYPE, int ROWS, int COLUMNS, int THREADS>
INLINE void store_ragged(const gb_output &c, Tile corner, const float *sums, int thread) {
  constexpr uint32_t SIZE = DTYPE == GB_F32 ? 4 : 2, LANES = COLUMNS * SIZE / 4,
                     PASS = THREADS / LANES;
  const int rows = min(ROWS, c.m - int(corner.row));
  const uint32_t columns = min(COLUMNS, c.n - int(corner.column)),
                 own = thread % LANES * (4 / SIZE);
  char *line = c.data + SIZE * (corner.batch * c.batch_stride +
                                (corner.row + thread / LANES) * c.leading + corner.column);
#pragma unroll 4
  for (int row = thread / LANES; row < ROWS; row += PASS, line += PASS * SIZE * c.leading) {
    const uint32_t column = (own - uint32_t(uintptr_t(line)) % 32 / SIZE) % COLUMNS,
                   next = (column + 1) % COLUMNS, limit = row < rows ? columns : 0;
    const float *from = sums + row * GB_SUMS_PITCH(COLUMNS);
    const uint32_t word =
        SIZE == 4 ? __float_as_uint(from[column]) : pack_pair(DTYPE, from[column], from[next]);
    const bool whole = column + 4 / SIZE <= limit;
    if (whole) *reinterpret_cast<uint32_t *>(line + column * SIZE) = word;
    if (SIZE == 2 && !whole && column < limit) reinterpret_cast<uint16_t *>(line)[column] = word;
    if (SIZE == 2 && !whole && next < limit) reinterpret_cast<uint16_t *>(line)[next] = word >> 16;
  }
}

// All THREADS call one of these two, once they have written `sums`. C is f32 or NARROW.

// The blocks that share the tile lie along y.
template <gb_dtype NARROW, int ROWS, int COLUMNS, int THREADS>
INLINE void store_totals_of_cluster(const gb_output &c, Tile corner, float *sums, int thread) {
  cluster_share_memory();
  if (c.in_vectors)
    store_columns<NARROW, ROWS, COLUMNS, THREADS, 4, true>(c, corner, sums, thread);
  else
    store_columns<NARROW, ROWS, COLUMNS, THREADS, 1, true>(c, corner, sums, thread);
  // A block must outlive the others' reads of its memory.
  cluster_arrive();
  cluster_wait();
}

template <gb_dtype NARROW, int ROWS, int COLUMNS, int THREADS>
INLINE void store_totals(const gb_output &c, Tile corner, float *sums, int thread) {
  static_assert(THREADS % COLUMNS == 0 && (COLUMNS & (COLUMNS - 1)) == 0);
  __syncthreads();
  if (c.in_vectors)
    store_columns<NARROW, ROWS, COLUMNS, THREADS, 4, false>(c, corner, sums, thread);
  else if (NARROW != GB_F32 && c.dtype != GB_F32)
    store_ragged<NARROW, ROWS, COLUMNS, THREADS>(c, corner, sums, thread);
  else
    store_ragged<GB_F32, ROWS, COLUMNS, THREADS>(c, corner, sums, thread);
}
