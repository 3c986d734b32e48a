#include "runtime/device/toolkit.h"

#include "runtime/core/files.h"
#include "runtime/core/memory.h"

#include <dlfcn.h>
#include <string.h>

char *gb_toolkit_find(const char *relative) {
  const char *roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), GB_TOOLKIT_ROOT,
                         "/usr/local/cuda"};
  for (size_t i = 0; i < GB_COUNT(roots); i++) {
    if (!roots[i] || !*roots[i]) continue;
    char *path = gb_path_join(roots[i], relative);
    if (gb_is_file(path)) return path;
    free(path);
  }
  return NULL;
}

static void *open_in_toolkit(const char *soname) {
  static const char *const folders[] = {"lib64", "lib", "extras/CUPTI/lib64"};
  void *library = NULL;
  for (size_t i = 0; i < GB_COUNT(folders) && !library; i++) {
    char *relative = gb_path_join(folders[i], soname), *path = gb_toolkit_find(relative);
    if (path) library = dlopen(path, RTLD_LAZY);
    free(relative);
    free(path);
  }
  return library;
}

bool gb_library_open(const char *soname, const gb_symbol *symbols, size_t count, void *table,
                     gb_error *err) {
  void *library = dlopen(soname, RTLD_LAZY);
  if (!library) {
    const char *why = dlerror();
    bool absent = gb_starts_with(why, soname) && strstr(why, "No such file");
    gb_fail_because(err, absent ? GB_CAUSE_ABSENT : GB_CAUSE_OTHER, "%s%s", absent ? soname : why,
                    absent ? " was not found" : "");
    library = open_in_toolkit(soname);
  }
  if (!library) return false;
  for (size_t i = 0; i < count; i++) {
    void *function = dlsym(library, symbols[i].name);
    if (!function) return gb_fail(err, "%s is too old: it lacks %s", soname, symbols[i].name);
    memcpy((char *)table + symbols[i].offset, &function, sizeof function);
  }
  return true;
}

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
