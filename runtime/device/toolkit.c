#include "runtime/device/toolkit.h"

#include "runtime/core/files.h"
#include "runtime/core/memory.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static void add_roots(gb_strings *roots) {
  const char *named[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), GB_TOOLKIT_ROOT,
                         "/usr/local/cuda"},
             *listed = getenv("GBRUN_CUDA_ROOTS"), *conda = getenv("CONDA_PREFIX");
  for (size_t i = 0; i < GB_COUNT(named); i++)
    if (named[i] && *named[i]) gb_strings_add(roots, named[i]);
  if (listed && *listed) gb_strings_split(roots, listed, ':');
  if (conda && *conda) gb_strings_add(roots, conda);
}

char *gb_toolkit_find(const char *relative) {
  gb_strings roots = {0};
  char *found = NULL;
  add_roots(&roots);
  for (size_t i = 0; i < roots.count && !found; i++) {
    char *path = gb_path_join(roots.items[i], relative);
    if (gb_is_file(path))
      found = path;
    else
      free(path);
  }
  gb_strings_free(&roots);
  return found;
}

static bool has_headers_of(int major, const char *folder) {
  static const char definition[] = "#define CUDART_VERSION";
  char *path = gb_path_join(folder, "cuda_runtime_api.h");
  gb_text header = {0};
  const char *at = gb_file_read(path, &header, GB_IGNORED) ? strstr(header.data, definition) : NULL;
  bool matches = at && strtol(at + strlen(definition), NULL, 10) / 1000 == major;
  gb_text_free(&header);
  free(path);
  return matches;
}

/* conda has the headers below `targets`. pip has those of CUDA 12 in several packages. */
void gb_add_toolkit_headers(int major, gb_strings *folders) {
  static const char *const places[] = {"include", "targets/x86_64-linux/include",
                                       "targets/sbsa-linux/include"},
                           *const others[] = {"cccl", "../../cuda_cccl/include",
                                              "../../cuda_nvcc/include"};
  gb_strings roots = {0};
  size_t before = folders->count;
  add_roots(&roots);
  for (size_t i = 0; i < roots.count * GB_COUNT(places) && folders->count == before; i++) {
    char *folder = gb_path_join(roots.items[i / GB_COUNT(places)], places[i % GB_COUNT(places)]);
    if (has_headers_of(major, folder)) {
      gb_strings_add(folders, folder);
      for (size_t o = 0; o < GB_COUNT(others); o++)
        gb_list_push(folders, gb_path_join(folder, others[o]));
    }
    free(folder);
  }
  gb_strings_free(&roots);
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

void gb_open_beside(const void *function, const char *soname) {
  Dl_info owner;
  if (!dladdr(function, &owner)) return;
  char *folder = gb_path_folder(owner.dli_fname), *path = gb_path_join(folder, soname);
  dlopen(path, RTLD_LAZY);
  free(folder);
  free(path);
}

/* The major versions of CUDA that one build works with. */
#if defined(GB_CUDA_MAJOR) && GB_CUDA_MAJOR == 12
static const int majors[] = {12, 13};
#else
static const int majors[] = {13, 12};
#endif

/* Asking does not start the driver. With none, any version will do. */
static bool driver_can_run(int major) {
  static const gb_symbol wanted = {"cuDriverGetVersion", 0};
  int (*get_version)(int *) = NULL, version = 0;
  return !gb_library_open("libcuda.so.1", &wanted, 1, &get_version, GB_IGNORED) || !get_version ||
         get_version(&version) != 0 || version / 1000 >= major;
}

bool gb_cuda_library_open(const char *name, const gb_symbol *symbols, size_t count, void *table,
                          gb_error *err) {
  gb_text tried = {0};
  bool ok = false;
  err->cause = GB_CAUSE_ABSENT;
  for (size_t i = 0; i < GB_COUNT(majors) && !ok && err->cause == GB_CAUSE_ABSENT; i++) {
    if (!driver_can_run(majors[i])) continue;
    char *soname = gb_format("%s.so.%d", name, majors[i]);
    gb_text_printf(&tried, "%s%s", tried.length ? " or " : "", soname);
    ok = gb_library_open(soname, symbols, count, table, err);
    free(soname);
  }
  if (!ok && err->cause == GB_CAUSE_ABSENT)
    gb_fail_because(err, GB_CAUSE_ABSENT, "%s was not found", tried.length ? tried.data : name);
  gb_text_free(&tried);
  return ok;
}

bool gb_cupti_open(const gb_symbol *symbols, size_t count, void *table, gb_error *err) {
  for (size_t i = 0; i < GB_COUNT(majors); i++) {
    char soname[32];
    snprintf(soname, sizeof soname, "libcupti.so.%d", majors[i]);
    if (dlopen(soname, RTLD_LAZY | RTLD_NOLOAD))
      return gb_library_open(soname, symbols, count, table, err);
  }
  return gb_cuda_library_open("libcupti", symbols, count, table, err);
}
