#include "runtime/core/names.h"

#include "runtime/core/memory.h"
#include "runtime/core/text.h"

#include <string.h>

enum { LONGEST = 160, MOST_LISTED = 24 };

int gb_name_index(const char *const *names, const char *name) {
  for (int i = 0; names[i]; i++)
    if (strcmp(names[i], name) == 0) return i;
  return -1;
}

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

/* Edits, counting a swap of neighbours as one and ignoring case. */
static size_t distance(const char *a, const char *b) {
  size_t rows = strnlen(a, LONGEST), columns = strnlen(b, LONGEST);
  size_t recent[3][LONGEST + 1] = {{0}};
  for (size_t i = 0; i <= rows; i++) {
    size_t *row = recent[i % 3], *above = recent[(i + 2) % 3], *two_above = recent[(i + 1) % 3];
    for (size_t j = 0; j <= columns; j++) {
      row[j] = i + j;
      if (!i || !j) continue;
      size_t differs = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
      row[j] = least(least(above[j], row[j - 1]) + 1, above[j - 1] + differs);
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = least(row[j], two_above[j - 2] + 1);
    }
  }
  return recent[rows % 3][columns];
}

typedef struct {
  const char *name;
  size_t distance;
} candidate;

static int by_distance(const void *first, const void *second) {
  const candidate *a = first, *b = second;
  if (a->distance != b->distance) return a->distance < b->distance ? -1 : 1;
  return strcmp(a->name, b->name);
}

void gb_names_sort_by_nearness(const char *name, const char **names, size_t count) {
  candidate *all = gb_alloc(count, sizeof *all);
  for (size_t i = 0; i < count; i++)
    all[i] =
        (candidate){names[i], distance(name, names[i]) + (strstr(names[i], name) ? 0 : LONGEST)};
  qsort(all, count, sizeof *all, by_distance);
  for (size_t i = 0; i < count; i++) names[i] = all[i].name;
  free(all);
}

const char *gb_name_nearest(const char *name, const char *const *names, size_t count) {
  const char *best = NULL;
  size_t bound = strlen(name) / 3 + 2;
  for (size_t i = 0; i < count; i++) {
    size_t edits = distance(name, names[i]);
    if (edits < bound) {
      bound = edits;
      best = names[i];
    }
  }
  return best;
}

void gb_name_unknown(const char *what, const char *name, const char *const *names, size_t count,
                     gb_error *err) {
  gb_text hint = {0};
  const char *nearest = gb_name_nearest(name, names, count);
  if (nearest) gb_text_printf(&hint, "; did you mean '%s'?", nearest);
  /* A very short name is near to much that it did not mean: "gpu" to "cpu", "!=" to "<=". */
  bool lists = count <= MOST_LISTED && (!nearest || (strlen(name) <= 3 && count > 1));
  for (size_t i = 0; lists && i < count; i++)
    gb_text_printf(&hint, "%s%s",
                   i         ? ", "
                   : nearest ? " The choices are "
                             : "; the choices are ",
                   names[i]);
  gb_fail(err, "unknown %s '%.200s'%s", what, name, gb_text_get(&hint));
  gb_text_free(&hint);
}

bool gb_name_choose(const char *what, const char *const *names, const char *name, int *index,
                    gb_error *err) {
  *index = gb_name_index(names, name);
  if (*index >= 0) return true;
  size_t count = 0;
  while (names[count]) count++;
  gb_name_unknown(what, name, names, count, err);
  return false;
}
