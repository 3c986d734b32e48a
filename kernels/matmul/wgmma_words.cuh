// Fills panels as the copy engine would, from lines that are whole words and no more. The 128
// threads of a warpgroup call it. A warp takes every fourth line, and a lane one word of each.
#pragma once

#include "kernels/matmul/hopper.cuh"
#include "kernels/matmul/wgmma.h"

// `length` is the elements that a line has from `from` on. Zeros follow them, and fill the lines
// from `present` to `lines`. A copy of a varying size would take four times the instructions.
INLINE void fetch_lines(uint32_t panel, const char *from, uint32_t leading, int length, int present,
                        int lines) {
  const uint32_t warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  uint32_t places[] = {panel + swizzled(warp, lane / 4) + lane % 4 * 4,
                       panel + swizzled(warp + 4, lane / 4) + lane % 4 * 4};
  int left = 2 * int(lane) < length ? present - int(warp) : 0;
  from += uint64_t(warp) * leading + 4 * lane;
#pragma unroll 1
  for (; lines > 0; lines -= 32, left -= 32, from += uint64_t(leading) * 32) {
#pragma unroll
    for (int i = 0; i < 8; i++)
      asm volatile("{ .reg .pred absent; .reg .b64 from; setp.le.s32 absent, %3, %4; "
                   "mad.wide.u32 from, %2, %4, %1; "
                   "cp.async.ca.shared.global.L2::128B [%0], [from], 4, absent; }" ::"r"(
                       places[i % 2] + i / 2 * 8 * LINE_BYTES),
                   "l"(from), "r"(leading), "r"(left), "r"(4 * i));
    for (uint32_t &place : places) place += 32 * LINE_BYTES;
  }
}

// `count` rows from `row`, for the stage from `k`, after which k has `depth` elements. The rest of
// their last panel may hold anything.
template <bool ALONG_K>
INLINE void fetch_words(uint32_t panels, const gb_wgmma_lines &operand, int64_t batch, int row,
                        int count, int k, int depth) {
  const char *corner = operand.data + batch * operand.batch_stride +
                       int64_t(ALONG_K ? row : k) * operand.leading +
                       2 * int64_t(ALONG_K ? k : row);
  const int rows = min(count, operand.rows - row);
  if constexpr (ALONG_K) {
    fetch_lines(panels, corner, operand.leading, depth, rows, rows);
  } else {
#pragma unroll 1
    for (int first = 0; first < rows; first += 64)
      fetch_lines(panels + first * LINE_BYTES, corner + 2 * first, operand.leading, rows - first,
                  depth, PANEL_LINES);
  }
}

// This thread arrives at the barrier once its words have landed.
INLINE void barrier_arrive_after_words(uint32_t barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}
