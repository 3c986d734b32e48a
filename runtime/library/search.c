/* The search of a script's `tune`, over a list of candidates. */
#include "runtime/library/library.h"
#include "runtime/search/points.h"

typedef struct {
  gb_space space;
  GB_LIST(double) values[GB_MAX_DIMENSIONS];
  gb_points points; /* one for each candidate */
  gb_point_set listed;
} listed_space;

static bool is_listed(void *context, const gb_point *point) {
  const listed_space *s = context;
  return gb_point_set_has(&s->listed, &s->space, point);
}

static uint32_t choice_of(listed_space *s, size_t d, double value) {
  uint32_t at = 0;
  while (at < s->values[d].count && s->values[d].items[at] != value) at++;
  if (at == s->values[d].count) gb_list_push(&s->values[d], value);
  s->space.dimensions[d] = (struct gb_dimension){s->values[d].count, s->values[d].items};
  return at;
}

static void open_space(listed_space *s, const gbrun_candidate *candidates, size_t count,
                       size_t parameters) {
  s->space = (gb_space){.count = parameters < GB_MAX_DIMENSIONS ? parameters : GB_MAX_DIMENSIONS,
                        .allows = is_listed,
                        .context = s};
  for (size_t i = 0; i < count; i++) {
    gb_point point = {0};
    for (size_t d = 0; d < s->space.count; d++)
      point.at[d] = choice_of(s, d, candidates[i].values[d]);
    gb_list_push(&s->points, point);
    gb_point_set_add(&s->listed, &s->space, &point);
  }
}

static void close_space(listed_space *s) {
  for (size_t d = 0; d < s->space.count; d++) free(s->values[d].items);
  gb_list_free(&s->points);
  gb_point_set_free(&s->listed);
}

size_t gbrun_search(const gbrun_candidate *candidates, size_t count, size_t parameters,
                    size_t budget, size_t *next, size_t most) {
  if (!count || !most) return 0;
  listed_space s = {0};
  open_space(&s, candidates, count, parameters);
  gb_search *search = gb_search_open(&s.space, 0, (int64_t)budget);
  bool *taken = gb_alloc(count, sizeof *taken);
  for (size_t i = 0; i < count; i++)
    if ((taken[i] = candidates[i].tried))
      gb_search_tell(search, &s.points.items[i], candidates[i].cost);
  gb_point *chosen = gb_alloc(most, sizeof *chosen);
  size_t found = gb_search_next(search, chosen, most), given = 0;
  /* The last pass takes any: the search may miss those that are alike, or few in a vast space. */
  for (size_t c = 0; c <= found; c++)
    for (size_t i = 0; i < count && given < most; i++) {
      if (taken[i] || (c < found && memcmp(chosen[c].at, s.points.items[i].at,
                                           s.space.count * sizeof *chosen->at) != 0))
        continue;
      taken[i] = true;
      next[given++] = i;
    }
  free(chosen);
  free(taken);
  gb_search_close(search);
  close_space(&s);
  return given;
}
