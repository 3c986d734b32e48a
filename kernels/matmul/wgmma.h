/* What the launcher of `wgmma` and its kernel agree on. */
#pragma once

#include "kernels/matmul/output.h"

/* Rows and columns. Those of the first list serve fp8 too, and the third are fetched by words. */
// clang-format off
#define GB_WGMMA_COMMON_TILES(X) X(128, 256) X(128, 128) X(64, 128) X(64, 64)
#define GB_WGMMA_OTHER_TILES(X) \
  X(192, 192) X(128, 224) X(128, 192) X(128, 160) X(128, 64) X(128, 32) \
  X(64, 192) X(64, 160) X(64, 96) X(64, 32)
#define GB_WGMMA_WORD_TILES(X) X(128, 128) X(128, 96) X(128, 64) X(64, 128) X(64, 64)
// clang-format on

/* A line of a panel holds 128 bytes. B's panels across k are 64 columns wide, whatever the tile. */
#define GB_WGMMA_STAGE_BYTES(rows, columns, b_along_k) \
  (128 * ((rows) + ((b_along_k) ? (columns) : ((columns) + 63) / 64 * 64)))

/* Of which 1 KiB is room to align. Words pass through L1, which needs some of the same memory. */
#define GB_WGMMA_SHARED_BYTES(by_words) (((by_words) ? 162 : 225) << 10)

/* What is left beside the buffers for C. */
#define GB_WGMMA_RING_BYTES(rows, by_words) (GB_WGMMA_SHARED_BYTES(by_words) - 1024 - 256 * (rows))

/* The warps that ask for stages. One cannot ask as fast as the smallest tiles use them. But the
 * requests of several are mixed, so that the first stage comes late. */
#define GB_WGMMA_PRODUCERS(rows, columns) ((rows) * (columns) >= 64 * 128 ? 1 : 2)

/* The tiles that have the registers to keep one while they multiply the next. */
#define GB_WGMMA_CAN_OVERLAP(rows, columns) ((rows) * (columns) <= 128 * 256)

/* An operand that is fetched by words. One that the copy engine fetches has no `data`. */
typedef struct {
  const char *data;
  int64_t batch_stride; /* in bytes, as is the next */
  uint32_t leading;
  int rows;
} gb_wgmma_lines;

/* Tensor maps of [batch, line, element], whose boxes have lines of 128 bytes. C's has 16 lines, and
 * so has `half_c`, for the end of a tile, where they have 64 bytes. */
typedef struct __attribute__((aligned(64))) {
  unsigned char a[128], b[128], c[128], half_c[128];
  gb_tile_order tiles;
  int k, stretch;       /* of k, for each block along y or z */
  int a_lines, b_lines; /* in a box, which for B is this block's slice */
  bool a_is_batched, b_is_batched;
  bool turned;     /* `a` is the product's B, so a tile's rows are C's columns */
  bool overlapped; /* each tile is stored during the next */
  float scale;     /* of fp8 */
  gb_output out;
  gb_wgmma_lines a_words, b_words;
} gb_wgmma_params;
