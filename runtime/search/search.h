/* Choosing which points of a tuning space to try. The space is never listed unless it is small.
 * What is chosen depends on the seed, the hints and the outcomes told so far, and on nothing else,
 * so a new search that is told the same goes on as the old one would. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { GB_MAX_DIMENSIONS = 32 };

/* A choice, from 0, along each dimension. */
typedef struct {
  uint32_t at[GB_MAX_DIMENSIONS];
} gb_point;

typedef struct {
  struct gb_dimension {
    size_t size;
    const double *values; /* of its choices, in any order; NULL if they are no numbers */
  } dimensions[GB_MAX_DIMENSIONS];
  size_t count;
  bool (*allows)(void *context, const gb_point *point); /* may be NULL; takes some microseconds */
  void *context;
} gb_space;

typedef struct gb_search gb_search;

/* It borrows the space. `budget` is how many points will be tried, or 0 if that is not known. */
gb_search *gb_search_open(const gb_space *space, uint64_t seed, int64_t budget);
void gb_search_close(gb_search *search);

/* A point to try before others, such as the winner at a neighbouring size, if the space allows it.
 */
void gb_search_hint(gb_search *search, const gb_point *point);
/* Lower costs are better, and may have either sign. NaN is a point that failed. */
void gb_search_tell(gb_search *search, const gb_point *point, double cost);
/* Fills in the point to try next, and after it up to `most` - 1 that are likely to follow soon. The
 * first does not depend on `most`. Returns their number, which is 0 if no untried one was found. */
size_t gb_search_next(gb_search *search, gb_point *points, size_t most);
