#include "runtime/core/names.h"

#include "runtime/core/text.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST = 48, MOST_LISTED = 24 };

int gb_name_index(const char *const *names, const char *name) {
  for (int i = 0; names[i]; i++)
    if (strcmp(names[i], name) == 0) return i;
  return -1;
}

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

/* Edits, counting a swap of neighbours as one and ignoring case. */
static size_t distance(const char *a, const char *b) {
  size_t rows = strnlen(a, LONGEST), columns = strnlen(b, LONGEST);
  size_t d[LONGEST + 1][LONGEST + 1] = {{0}};
  for (size_t i = 0; i <= rows; i++) {
    for (size_t j = 0; j <= columns; j++) {
      d[i][j] = i + j;
      if (!i || !j) continue;
      size_t differs = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
      d[i][j] = least(least(d[i - 1][j], d[i][j - 1]) + 1, d[i - 1][j - 1] + differs);
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        d[i][j] = least(d[i][j], d[i - 2][j - 2] + 1);
    }
  }
  return d[rows][columns];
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
