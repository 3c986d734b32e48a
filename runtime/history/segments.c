/* Windows of every size propose cuts, and dynamic programming picks the best set of those. */
#include "runtime/history/segments.h"

#include <math.h>

/* A few values would slope where they should step, so only a whole series may be that short. */
enum { SHORTEST_SLOPE = 12, SHORTEST_SLOPING_SERIES = 5 };

/* Weighted sums over the values before some place; x is the place and y the value. */
typedef struct {
  double count, w, x, y, xx, xy;
} sums;

static sums *running_sums(const double *values, const double *weights, size_t count) {
  sums *all = gb_alloc(count + 1, sizeof(sums));
  for (size_t i = 0; i < count; i++) {
    double w = weights[i], x = (double)i, y = values[i];
    sums s = all[i];
    all[i + 1] = (sums){s.count + (w > 0), s.w + w,          s.x + w * x,
                        s.y + w * y,       s.xx + w * x * x, s.xy + w * x * y};
  }
  return all;
}

/* Returns the cost, less the sum of squares of the values, which no choice of cuts changes. */
static double fit(const sums *all, size_t from, size_t to, size_t end, double slope_penalty,
                  gb_segment *line) {
  const sums *a = &all[from], *b = &all[to];
  double count = b->count - a->count, w = b->w - a->w, x = b->x - a->x, y = b->y - a->y;
  *line = (gb_segment){from, to};
  if (count == 0) return INFINITY;
  *line = (gb_segment){from, to, x / w, y / w, .weight = w};
  double cost = -y * line->level, xx = b->xx - a->xx - x * line->centre,
         xy = b->xy - a->xy - x * line->level;
  double shortest = to - from == end ? SHORTEST_SLOPING_SERIES : SHORTEST_SLOPE;
  if (count < shortest || xx <= 0 || xy * xy <= slope_penalty * xx) return cost;
  line->slope = xy / xx;
  line->leverage = xx;
  return cost - xy * line->slope + slope_penalty;
}

static void propose_within(const sums *all, size_t from, size_t to, double least, bool *proposed) {
  size_t best = 0;
  for (size_t cut = from + 1; cut < to; cut++) {
    if (all[cut].count == all[from].count || all[cut].count == all[to].count) continue;
    double left = all[cut].w - all[from].w, right = all[to].w - all[cut].w;
    double jump = (all[to].y - all[cut].y) / right - (all[cut].y - all[from].y) / left;
    double gain = jump * jump * left * right / (left + right);
    if (gain <= least) continue;
    least = gain;
    best = cut;
  }
  proposed[best] = true;
}

/* The places that may be cuts, with 0 and `count`. */
static size_t propose(const sums *all, size_t count, double least_gain, size_t *places) {
  bool *proposed = gb_alloc(count + 1, sizeof(bool));
  for (size_t width = 2; width < 2 * count; width *= 2)
    for (size_t from = 0; from < count; from += (width + 3) / 4)
      propose_within(all, from, from + width < count ? from + width : count, least_gain, proposed);
  size_t found = 0;
  for (size_t i = 0; i <= count; i++)
    if (proposed[i] || i == 0 || i == count) places[found++] = i;
  free(proposed);
  return found;
}

void gb_segments_find(gb_segments *segments, const double *values, const double *weights,
                      size_t count, gb_penalties penalties) {
  sums *all = running_sums(values, weights, count);
  size_t *places = gb_alloc(count + 1, sizeof(size_t));
  size_t found = propose(all, count, penalties.cut / 3, places);
  /* The best way to cover the rest of the series from each place. */
  struct {
    double cost;
    size_t next;
  } *best = gb_alloc(found, sizeof *best);
  gb_segment line;
  for (size_t i = found - 1; i-- > 0;) {
    best[i].cost = INFINITY;
    best[i].next = found - 1;
    for (size_t j = i + 1; j < found; j++) {
      double cost = fit(all, places[i], places[j], count, penalties.slope, &line) + penalties.cut +
                    best[j].cost;
      if (cost >= best[i].cost) continue;
      best[i].cost = cost;
      best[i].next = j;
    }
  }
  segments->count = 0;
  for (size_t i = 0; i + 1 < found; i = best[i].next) {
    fit(all, places[i], places[best[i].next], count, penalties.slope, &line);
    gb_list_push(segments, line);
  }
  free(best);
  free(places);
  free(all);
}
