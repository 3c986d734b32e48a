/* What the launcher of the shallow routes and their kernel agree on. */
#pragma once

#include "kernels/matmul/elements.h"

enum { GB_SHALLOW_THREADS = 256, GB_SECTOR_BYTES = 32 };

/* The blocks for which an SM has registers. */
#define GB_SHALLOW_RESIDENT(dtype) ((dtype) == GB_F32 ? 4 : 5)

/* A warp multiplies this much of a tile at a time. */
enum { GB_SHALLOW_UNIT_ROWS = 16, GB_SHALLOW_UNIT_COLUMNS = 32 };

typedef struct {
  gb_tile_order tiles;
  int rows, columns; /* of a tile */
  int step;          /* the columns from one tile to the next */
  int k, chunks;     /* a chunk is 16 bytes of k */
  int pitch;         /* the bytes between rows of C in shared memory */
  bool is_one_run;   /* a tile's rows follow each other in C with no gap */
  int log_warps_across;
  uint64_t by_chunks; /* a reciprocal */
  gb_dot_operand a, b;
  gb_output c;
} gb_shallow_params;

static inline int64_t gb_shallow_shared_bytes(const gb_shallow_params *p) {
  return INT64_C(16) * p->chunks * (p->rows + p->columns + 1) + 16 + (int64_t)p->rows * p->pitch;
}
