/* What the launcher of `wgmma` and its kernel agree on. */
#pragma once

#include "kernels/matmul/problem.h"

enum {
  GB_WGMMA_RING_BYTES = 192 << 10,
  GB_WGMMA_STAGING_BYTES = 32 << 10,
  GB_WGMMA_SHARED_BYTES = GB_WGMMA_RING_BYTES + GB_WGMMA_STAGING_BYTES + 1024, /* room to align */
};

/* Tensor maps of [batch, line, element]. A's and B's fetch 64 x 64; C's stores 16 x 64. */
typedef struct __attribute__((aligned(64))) {
  unsigned char a[128], b[128], c[128];
  gb_product product;
  int a_lines; /* in A's box, which is 64 unless A has fewer rows */
  bool has_c_map;
} gb_wgmma_params;
