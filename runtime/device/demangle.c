#include "runtime/device/toolkit.h"

#include "runtime/core/text.h"

#include <string.h>

/* Cuts "void f<int>(float*)" down to "f<int>". */
static void trim_signature(char *name) {
  size_t end = strlen(name);
  for (int depth = 0; end && (depth || name[end - 1] == ')');) {
    end--;
    depth += (name[end] == ')') - (name[end] == '(');
  }
  name[end] = '\0';
  if (gb_starts_with(name, "void ")) memmove(name, name + 5, end - 4);
}

char *gb_demangle(const char *symbol) {
  static const gb_symbol wanted = {"__cxa_demangle", 0};
  static char *(*demangle)(const char *, char *, size_t *, int *);
  char *name = NULL;
  if (gb_starts_with(symbol, "_Z") &&
      (demangle || gb_library_open("libstdc++.so.6", &wanted, 1, &demangle, GB_IGNORED)))
    name = demangle ? demangle(symbol, NULL, NULL, NULL) : NULL;
  if (!name) return gb_strdup(symbol);
  trim_signature(name);
  return name;
}
