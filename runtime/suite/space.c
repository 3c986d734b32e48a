#include "runtime/suite/space.h"

#include "runtime/core/hash.h"

enum { MOST_HINTS = 3 };
_Static_assert((int)GB_MAX_AXES <= (int)GB_MAX_DIMENSIONS, "any axis may be tuned");

static bool is_tuned(const gb_bench *bench, size_t axis) {
  return gb_strings_find(&bench->tune, bench->axes[axis].names.items[0]) >= 0;
}

static int64_t rows_of(const gb_bench *bench, size_t axis) {
  return (int64_t)gb_axis_rows(&bench->axes[axis]);
}

bool gb_space_check(const gb_bench *bench, gb_error *err) {
  for (size_t a = 0; a < bench->axis_count; a++) {
    const gb_strings *names = &bench->axes[a].names;
    for (size_t i = 1; i < names->count; i++)
      if ((gb_strings_find(&bench->tune, names->items[i]) >= 0) != is_tuned(bench, a))
        return gb_fail(err, "'%s' and '%s' are zipped, so a search must tune both or neither",
                       names->items[0], names->items[i]);
  }
  return true;
}

int64_t gb_space_groups(const gb_bench *bench) {
  int64_t groups = 1;
  for (size_t a = 0; a < bench->axis_count; a++)
    groups *= is_tuned(bench, a) ? 1 : rows_of(bench, a);
  return groups;
}

int64_t gb_space_group_of(const gb_case *c) {
  int64_t group = 0;
  for (size_t a = 0; a < c->bench->axis_count; a++)
    if (!is_tuned(c->bench, a)) group = group * rows_of(c->bench, a) + (int64_t)c->rows[a];
  return group;
}

bool gb_space_keeps(const gb_script_host *host, gb_script *script, const gb_bench *bench,
                    int64_t index) {
  if (!bench->has_where) return true;
  gb_case c = {0};
  bool keep;
  gb_case_at(bench, index, &c);
  keep = !host->keeps(script, &c, &keep, GB_IGNORED) || keep;
  gb_text_free(&c.id);
  return keep;
}

static int64_t index_of(const gb_group_search *s, const gb_point *point) {
  int64_t index = 0, weight = 1, group = s->group;
  for (size_t a = s->bench->axis_count, d = s->space.count; a-- > 0;
       weight *= rows_of(s->bench, a)) {
    bool tuned = is_tuned(s->bench, a);
    index += weight * (tuned ? point->at[--d] : group % rows_of(s->bench, a));
    if (!tuned) group /= rows_of(s->bench, a);
  }
  return index;
}

/* Also gives how many rows apart the case's group is from this one. */
static gb_point point_of(const gb_group_search *s, int64_t index, int64_t *distance) {
  gb_point point = {0};
  int64_t group = s->group;
  *distance = 0;
  for (size_t a = s->bench->axis_count, d = s->space.count; a-- > 0;
       index /= rows_of(s->bench, a)) {
    int64_t rows = rows_of(s->bench, a);
    if (is_tuned(s->bench, a)) {
      point.at[--d] = (uint32_t)(index % rows);
    } else {
      *distance += llabs(index % rows - group % rows);
      group /= rows;
    }
  }
  return point;
}

static bool allows(void *context, const gb_point *point) {
  const gb_group_search *s = context;
  return gb_space_keeps(s->host, s->script, s->bench, index_of(s, point));
}

/* NULL unless it is a plain axis of numbers. */
static double *numbers_of(const gb_axis *axis) {
  if (axis->names.count > 1) return NULL;
  double *numbers = gb_alloc(axis->cells.count, sizeof(double));
  for (size_t row = 0; row < axis->cells.count; row++) {
    const gb_value *value = &axis->cells.items[row];
    if (value->type != GB_INTEGER && value->type != GB_FLOAT) {
      free(numbers);
      return NULL;
    }
    numbers[row] = value->type == GB_FLOAT ? value->number : (double)value->integer;
  }
  return numbers;
}

static void hint_at_nearest(gb_group_search *s, const int64_t *winners, size_t count) {
  bool *used = gb_alloc(count + 1, sizeof(bool));
  for (size_t hints = 0; hints < MOST_HINTS && hints < count; hints++) {
    int64_t least = INT64_MAX, distance;
    size_t nearest = 0;
    for (size_t i = 0; i < count; i++) {
      point_of(s, winners[i], &distance);
      if (used[i] || distance > least) continue;
      least = distance;
      nearest = i;
    }
    used[nearest] = true;
    gb_point point = point_of(s, winners[nearest], &distance);
    gb_search_hint(s->search, &point);
  }
  free(used);
}

void gb_group_search_open(gb_group_search *s, uint64_t seed, const int64_t *winners, size_t count) {
  const gb_bench *bench = s->bench;
  s->space = (gb_space){.allows = bench->has_where ? allows : NULL, .context = s};
  for (size_t a = 0; a < bench->axis_count; a++)
    if (is_tuned(bench, a))
      s->space.dimensions[s->space.count++] =
          (struct gb_dimension){gb_axis_rows(&bench->axes[a]), numbers_of(&bench->axes[a])};
  s->search = gb_search_open(&s->space,
                             gb_hash(gb_hash_text(seed, bench->name), &s->group, sizeof s->group),
                             bench->budget.points);
  hint_at_nearest(s, winners, count);
}

void gb_group_search_tell(gb_group_search *s, int64_t index, double cost) {
  int64_t distance;
  gb_point point = point_of(s, index, &distance);
  gb_search_tell(s->search, &point, cost);
}

size_t gb_group_search_next(gb_group_search *s, int64_t *indices, size_t most) {
  gb_point *points = gb_alloc(most, sizeof(gb_point));
  size_t count = gb_search_next(s->search, points, most);
  for (size_t i = 0; i < count; i++) indices[i] = index_of(s, &points[i]);
  free(points);
  return count;
}

void gb_group_search_close(gb_group_search *s) {
  if (s->search) gb_search_close(s->search);
  for (size_t d = 0; d < s->space.count; d++) free((void *)s->space.dimensions[d].values);
  *s = (gb_group_search){0};
}
