#include "runtime/core/random.h"
#include "runtime/search/points.h"

#include <string.h>

enum {
  CAPACITY = 2048,
  FIRST_STEPS = 4096,
  FIRST_POINTS = 64,
  LATER_STEPS = 256,
  MOST_FAILED_STEPS = 1 << 20
};

static uint64_t product_of(const gb_space *space) {
  double product = 1;
  for (size_t d = 0; d < space->count; d++) product *= (double)space->dimensions[d].size;
  return product > 0x1p52 ? UINT64_MAX : (uint64_t)product;
}

/* A permutation of [0, product): a Feistel network, applied until it lands in the range. */
static uint64_t shuffled(const gb_pool *pool, uint64_t index) {
  int half = 1;
  while (pool->product >> 2 * half) half++;
  uint64_t mask = (UINT64_C(1) << half) - 1;
  do {
    for (uint64_t round = 0; round < 4; round++) {
      uint64_t high = index >> half, low = index & mask;
      index = low << half | ((high ^ gb_random_bits(pool->seed, 4 * low + round)) & mask);
    }
  } while (index >= pool->product);
  return index;
}

static gb_point point_at(const gb_pool *pool, uint64_t step) {
  gb_point point = {0};
  bool whole = pool->product != UINT64_MAX;
  uint64_t index = whole ? shuffled(pool, step) : gb_random_bits(pool->seed, step);
  for (size_t d = 0; d < pool->space->count; d++) {
    size_t size = pool->space->dimensions[d].size;
    point.at[d] = (uint32_t)((whole ? index : gb_random_bits(index, d)) % size);
    if (whole) index /= size;
  }
  return point;
}

static void walk(gb_pool *pool, int steps, const gb_point_set *tried) {
  for (int step = 0; step < (pool->points.count ? steps : MOST_FAILED_STEPS); step++) {
    if (pool->walked == pool->product || pool->points.count == CAPACITY) return;
    gb_point point = point_at(pool, pool->walked++);
    if (!gb_point_set_has(tried, pool->space, &point) && gb_space_allows(pool->space, &point))
      gb_list_push(&pool->points, point);
  }
  if (!pool->points.count) pool->walked = pool->product;
}

void gb_pool_open(gb_pool *pool, const gb_space *space, uint64_t seed) {
  *pool = (gb_pool){space, gb_random_bits(seed, 0), .product = product_of(space)};
  for (int round = 0; round < 16 && pool->points.count < FIRST_POINTS; round++)
    walk(pool, FIRST_STEPS, &(gb_point_set){0});
}

void gb_pool_replace(gb_pool *pool, const gb_point *point, const gb_point_set *tried) {
  gb_point *items = pool->points.items;
  size_t kept = 0, bytes = pool->space->count * sizeof *point->at;
  for (size_t i = 0; i < pool->points.count; i++)
    if (memcmp(items[i].at, point->at, bytes) != 0) items[kept++] = items[i];
  pool->points.count = kept;
  walk(pool, LATER_STEPS, tried);
}

void gb_pool_close(gb_pool *pool) { gb_list_free(&pool->points); }
