// How the warps of `wgmma` get their sums to C. Each has 16 rows of the tile in its registers, and
// two buffers of 16 lines, which the copy engine reads and clips to C's edges.
#pragma once

#include "kernels/matmul/totals.cuh"
#include "kernels/matmul/wgmma.h"

// A Sum is a float, or a word with two that are already rounded. Those past the cut hold anything,
// and are not stored.
template <gb_dtype NARROW, int ROWS, int COLUMNS, class Sum = float> struct Storer {
  static constexpr int BUFFER_BYTES = 16 * LINE_BYTES;

  const gb_wgmma_params &params;
  const Sum *sums;
  Tile tile;
  int warp;
  uint32_t buffers;
  uint32_t &turn; // which of its buffers the warp used last
  const int lane = threadIdx.x % 32;

  __device__ uint32_t buffer_of(int owner) const {
    return buffers + (2 * owner + turn) * BUFFER_BYTES;
  }

  __device__ void take_next_buffer() {
    turn ^= 1;
    if (lane == 0) tma_wait_until_read<1>();
  }

  INLINE uint32_t word_of(const float *from, int i) {
    return pack_pair(NARROW, from[2 * i], from[2 * i + 1]);
  }
  INLINE uint32_t word_of(const uint32_t *from, int i) { return from[i]; }

  // 16 columns from `column` on. Each lane names a line of one of their four 8 x 8 squares.
  template <bool TURNED> __device__ void lay_squares(uint32_t line, int column) const {
    const int at = column / 4;
#define STMATRIX(how)                                                                              \
  asm volatile("stmatrix.sync.aligned.m8n8.x4" how ".shared.b16 [%0], {%1,%2,%3,%4};" ::"r"(line), \
               "r"(word_of(sums, at)), "r"(word_of(sums, at + 1)), "r"(word_of(sums, at + 2)),     \
               "r"(word_of(sums, at + 3))                                                          \
               : "memory")
    if constexpr (TURNED)
      STMATRIX(".trans");
    else
      STMATRIX("");
  }

  // Lays 16 columns from `first + column` into the buffer, at `column`.
  template <class Element> __device__ void lay_out(int first, int column) const {
    if constexpr (sizeof(Element) == 2) {
      lay_squares<false>(buffer_of(warp) + swizzled(lane % 16, column / 8 + lane / 16),
                         first + column);
    } else {
      const float *s = sums + (first + column) / 2;
#pragma unroll
      for (int i = 0; i < 4; i++)
        asm volatile("st.shared.v2.f32 [%0], {%1,%2};" ::"r"(
                         buffer_of(warp) + lane % 2 * 8 +
                         swizzled(lane / 4 + i % 2 * 8, column / 4 + i / 2 * 2 + lane % 4 / 2)),
                     "f"(s[2 * i]), "f"(s[2 * i + 1])
                     : "memory");
    }
  }

  // For rows that the copy engine cannot write. A lane takes a word of each. In a row that starts
  // in the middle of a word, the last lane has the two elements that are left over.
  template <class Element> __device__ void copy_out(int row, int column, int width) const {
    constexpr int AT_ONCE = 4, IN_WORD = 4 / sizeof(Element);
    const gb_output &c = params.out;
    const char *from = static_cast<const char *>(__cvta_shared_to_generic(buffer_of(warp)));
    const auto word_at = [&](int line, int word) {
      return reinterpret_cast<const uint32_t *>(from + swizzled(line, word / 4))[word % 4];
    };
    const int rows = min(16, c.m - row), columns = min(width, c.n - column);
    Element *to = reinterpret_cast<Element *>(c.data) + tile.batch * c.batch_stride +
                  row * c.leading + column;
#pragma unroll 1
    for (int top = 0; top < rows; top += AT_ONCE) {
      uint32_t own[AT_ONCE], next[AT_ONCE];
#pragma unroll
      for (int i = 0; i < AT_ONCE; i++)
        own[i] = word_at(top + i, lane), next[i] = word_at(top + i, (lane + 1) % 32);
#pragma unroll
      for (int i = 0; i < AT_ONCE; i++, to += c.leading) {
        const int odd = IN_WORD == 2 ? uintptr_t(to) / 2 % 2 : 0, at = IN_WORD * lane + odd,
                  limit = top + i < rows ? columns : 0;
        const uint32_t word = __funnelshift_r(own[i], next[i], 16 * odd);
        if (at + IN_WORD <= limit) *reinterpret_cast<uint32_t *>(to + at) = word;
        if constexpr (IN_WORD == 2) {
          if (at + 1 == limit) to[at] = word;
          if (at == 63 && limit > 0) to[0] = word >> 16;
        }
      }
    }
  }

  // The warp's buffer goes to that place in C. It holds `width` columns, a line of them at most.
  template <class Element, bool RAGGED> __device__ void send(int row, int column, int width) const {
    if constexpr (RAGGED)
      copy_out<Element>(row, column, width);
    else if (lane == 0)
      tma_store(width * sizeof(Element) < LINE_BYTES ? params.cut_c : params.c, column, row,
                int(tile.batch), buffer_of(warp));
  }

  // How many of the `most` columns from `first` on are left after the cut. It may be negative.
  __device__ int columns_from(int first, int most) const {
    return first + most <= COLUMNS - 64 + GB_WGMMA_CUT ? most : min(most, params.columns - first);
  }

  // A line's worth of columns.
  template <class Element, bool RAGGED> __device__ void store_piece(int first) {
    constexpr int WIDTH = LINE_BYTES / sizeof(Element);
    const int width = columns_from(first, WIDTH);
    if (first % 64 && width <= 0) return;
    take_next_buffer();
    __syncwarp();
#pragma unroll
    for (int column = 0; column < WIDTH; column += 16) lay_out<Element>(first, column);
    let_engine_see_stores();
    __syncwarp();
    send<Element, RAGGED>(int(tile.row) + 16 * warp, int(tile.column) + first, width);
    if (lane == 0) tma_commit();
  }

  template <class Element, bool RAGGED> __device__ void store_straight() {
#pragma unroll
    for (int first = 0; first < COLUMNS; first += LINE_BYTES / sizeof(Element))
      store_piece<Element, RAGGED>(first);
  }

  // A warp's rows are a quarter of a line of C, so the four of a group fill each other's buffers.
  template <bool RAGGED> __device__ void store_turned() {
    const int group = warp / 4, quarter = warp % 4;
#pragma unroll
    for (int first = 0; first < COLUMNS; first += 64) {
      take_next_buffer();
      sync_threads<128>(2 + group);
#pragma unroll
      for (int i = 0; i < 4; i++)
        lay_squares<true>(buffer_of(4 * group + i) +
                              swizzled(lane / 16 * 8 + lane % 8, 2 * quarter + lane / 8 % 2),
                          first + 16 * i);
      let_engine_see_stores();
      sync_threads<128>(2 + group);
      if (16 * quarter < columns_from(first, 64))
        send<uint16_t, RAGGED>(int(tile.column) + first + 16 * quarter, int(tile.row) + 64 * group,
                               64);
      if (lane == 0) tma_commit();
    }
  }

  // The block has no other tile, so its sums can go where the ring was.
  template <bool TURNED> __device__ void store_split(uint32_t ring) const {
    constexpr int HEIGHT = TURNED ? COLUMNS : ROWS, WIDTH = TURNED ? ROWS : COLUMNS,
                  DOWN = TURNED ? 1 : GB_SUMS_PITCH(WIDTH),
                  ACROSS = TURNED ? GB_SUMS_PITCH(WIDTH) : 1;
    float *totals = static_cast<float *>(__cvta_shared_to_generic(ring));
    float *own = totals + (16 * warp + lane / 4) * DOWN + lane % 4 * 2 * ACROSS;
    sync_threads<2 * ROWS>(1);
#pragma unroll
    for (int i = 0; i < COLUMNS / 4; i++) {
      float *pair = own + i % 2 * 8 * DOWN + i / 2 * 8 * ACROSS;
      if constexpr (TURNED)
        pair[0] = sums[2 * i], pair[ACROSS] = sums[2 * i + 1];
      else
        *reinterpret_cast<float2 *>(pair) = {sums[2 * i], sums[2 * i + 1]};
    }
    gb_output to_the_cut = params.out;
    int &end = TURNED ? to_the_cut.m : to_the_cut.n;
    end = int(min(int64_t(end), tile.column + params.columns));
    store_totals_of_cluster<NARROW, HEIGHT, WIDTH, 2 * ROWS>(
        to_the_cut, TURNED ? Tile{tile.batch, tile.column, tile.row} : tile, totals,
        threadIdx.x - 128);
  }

  // With a cold cache each jump waits for DRAM, so the usual ways are kept short and come first.
  template <bool MAY_TURN> __device__ void store(uint32_t ring) {
    const bool turned = MAY_TURN && params.turned, split = gridDim.y > 1,
               wide = params.out.dtype == GB_F32, ragged = !params.out.in_vectors;
    if (__builtin_expect(!(split | wide | ragged), true))
      __builtin_expect(turned, false) ? store_turned<false>() : store_straight<uint16_t, false>();
    else if (split)
      turned ? store_split<true>(ring) : store_split<false>(ring);
    else if (wide)
      ragged ? store_straight<float, true>() : store_straight<float, false>();
    else
      turned ? store_turned<true>() : store_straight<uint16_t, true>();
  }
};
