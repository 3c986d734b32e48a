/* What the launcher of `wgmma` and its kernel agree on. */
#pragma once

#include "kernels/matmul/output.h"

/* Rows and columns. Those of the first list serve fp8 too, and the third are fetched by words. */
// clang-format off
#define GB_WGMMA_COMMON_TILES(X) X(128, 256) X(128, 128) X(64, 128) X(64, 64)
#define GB_WGMMA_OTHER_TILES(X) \
  X(192, 192) X(192, 128) X(192, 64) X(128, 192) X(128, 64) X(64, 256) X(64, 192)
#define GB_WGMMA_WORD_TILES(X) X(128, 128) X(128, 64) X(64, 128) X(64, 64)
// clang-format on

/* A tile of 16-bit operands may be cut: its last 64 columns shrink to any multiple of this. */
enum { GB_WGMMA_CUT = 16 };
enum { GB_WGMMA_MOST_STAGES = 17 };

/* Of which 1 KiB is room to align. Words pass through L1, which needs some of the same memory. */
#define GB_WGMMA_SHARED_BYTES(by_words) (((by_words) ? 162 : 225) << 10)

/* What is left beside the buffers for C. */
#define GB_WGMMA_RING_BYTES(rows, by_words) (GB_WGMMA_SHARED_BYTES(by_words) - 1024 - 256 * (rows))

/* The tiles that have the registers to keep one while they multiply the next. */
#define GB_WGMMA_CAN_OVERLAP(rows, columns) ((rows) * (columns) <= 128 * 256)

typedef struct {
  int stages, stage_bytes;
  int producers; /* the warps that ask for stages */
} gb_wgmma_ring;

/* An operand that is fetched by words. One that the copy engine fetches has no `data`. */
typedef struct {
  const char *data;
  int64_t batch_stride; /* in bytes, as is the next */
  uint32_t leading;
  int rows;
} gb_wgmma_lines;

/* A kernel's first reads of its parameters miss the cache, so those that it needs first lie
 * together at the start. */
typedef struct __attribute__((aligned(64))) {
  gb_tile_order tiles;
  int columns; /* of a tile, after the cut */
  gb_wgmma_ring ring;
  int k, stretch;       /* of k, for each block along y or z */
  int a_lines, b_lines; /* in a box, which for B is this block's slice */
  bool a_is_batched, b_is_batched;
  bool turned;     /* `a` is the product's B, so a tile's rows are C's columns */
  bool overlapped; /* each tile is stored during the next */
  float scale;     /* of fp8 */
  gb_output out;
  gb_wgmma_lines a_words, b_words;
  /* Tensor maps of [batch, line, element]. A box's lines have 128 bytes, or as many as a narrower
   * tile, and C's box has 16 lines. `cut_b` and `cut_c` have the shorter lines at the end of a cut
   * tile. However short they are, lines lie 128 bytes apart in shared memory. */
  unsigned char __attribute__((aligned(64))) a[128], b[128], c[128], cut_b[128], cut_c[128];
} gb_wgmma_params;
