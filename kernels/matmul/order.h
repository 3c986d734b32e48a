/* The order in which blocks take the tiles of a product.
 *
 * Tiles are numbered down the columns of bands a few tiles high. The blocks that run at one time
 * then cover a patch that is nearly square, and find most of their A and B in L2. A block can fetch
 * nothing until it knows its tile, and a GPU is slow to divide, so the host supplies reciprocals.
 */
#pragma once

#include "runtime/core/element.h"

enum { GB_BAND = 8 };

/* In tiles. The last band, which may be the only one, has a height of its own. */
typedef struct {
  uint32_t height, last;
} gb_bands;

static inline gb_bands gb_bands_of(uint32_t down, uint32_t height) {
  gb_bands bands = {height, (down - 1) % height + 1};
  return bands;
}

typedef struct {
  uint32_t count, down, across;
  gb_bands bands;
  /* Reciprocals of the tiles in a matrix, in a band, and in a column of each kind of band. */
  uint64_t by_matrix, by_band, by_height, by_last;
} gb_tile_order;

/* Counted in tiles. */
typedef struct {
  uint32_t batch, row, column;
} gb_tile_place;

static inline uint64_t gb_reciprocal(uint64_t divisor) {
  return divisor ? UINT64_MAX / divisor : 0;
}

/* The product falls short of (value + 1) / divisor by more than 0 and less than 1 / divisor, so its
 * whole part is exact. */
GB_SHARED uint32_t gb_quotient(uint32_t value, uint64_t reciprocal) {
  return (uint32_t)((__uint128_t)(value + 1) * reciprocal >> 64);
}

/* There must be fewer than 2^32 tiles. */
static inline gb_tile_order gb_tile_order_of(uint32_t batch, uint32_t down, uint32_t across,
                                             gb_bands bands) {
  gb_tile_order order = {batch * down * across, down, across, bands};
  order.by_matrix = gb_reciprocal((uint64_t)down * across);
  order.by_band = gb_reciprocal((uint64_t)bands.height * across);
  order.by_height = gb_reciprocal(bands.height);
  order.by_last = gb_reciprocal(bands.last);
  return order;
}

GB_SHARED gb_tile_place gb_tile_place_of(const gb_tile_order *order, uint32_t index) {
  uint32_t batch = gb_quotient(index, order->by_matrix);
  uint32_t in_matrix = index - batch * order->down * order->across;
  uint32_t last_top = order->down - order->bands.last;
  bool is_last = in_matrix >= last_top * order->across;
  uint32_t top = is_last ? last_top : gb_quotient(in_matrix, order->by_band) * order->bands.height;
  uint32_t in_band = in_matrix - top * order->across;
  uint32_t column = gb_quotient(in_band, is_last ? order->by_last : order->by_height);
  uint32_t height = is_last ? order->bands.last : order->bands.height;
  gb_tile_place place = {batch, top + in_band - column * height, column};
  return place;
}
