/* Sets of points, and a pool of allowed ones that is drawn evenly from a space. */
#pragma once

#include "runtime/core/memory.h"
#include "runtime/search/search.h"

typedef GB_LIST(gb_point) gb_points;

/* It starts zeroed, and holds hashes alone. */
typedef struct {
  uint64_t *slots;
  size_t count, capacity;
} gb_point_set;

bool gb_point_set_has(const gb_point_set *set, const gb_space *space, const gb_point *point);
/* False if the point was there already. */
bool gb_point_set_add(gb_point_set *set, const gb_space *space, const gb_point *point);
void gb_point_set_free(gb_point_set *set);

bool gb_space_contains(const gb_space *space, const gb_point *point);
/* The point must be one that the space contains. */
bool gb_space_allows(const gb_space *space, const gb_point *point);

/* Allowed and untried points, in the order in which a shuffled walk through the space met them. */
typedef struct {
  const gb_space *space;
  uint64_t seed, walked;
  uint64_t product; /* UINT64_MAX if the space is too large to be walked whole */
  gb_points points;
} gb_pool;

void gb_pool_open(gb_pool *pool, const gb_space *space, uint64_t seed);
/* Takes out a point that has joined `tried`, and walks on a little. The pool is left empty only at
 * the end of the walk, or after a million points in a row were of no use. */
void gb_pool_replace(gb_pool *pool, const gb_point *point, const gb_point_set *tried);
void gb_pool_close(gb_pool *pool);
