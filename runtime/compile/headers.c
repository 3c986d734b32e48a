/* Finding the files that a build may read. */
#include "runtime/compile/scan.h"

#include "runtime/core/file_kind.h"
#include "runtime/core/files.h"
#include "runtime/core/hash.h"

#include <sys/stat.h>

/* A larger one is taken for a vendor's, and is not read for each build. */
enum { LARGEST_OWN_LIBRARY = 64 << 20 };

typedef struct {
  gb_strings folders, seen;
  const gb_build_events *events;
  gb_dependencies found;
} header_scan;

static void scan_text(header_scan *scan, const char *text, const char *folder);

/* True if the file exists. */
static bool visit(header_scan *scan, const char *folder, const char *name) {
  char *path = gb_path_join(folder, name), *real = gb_is_file(path) ? realpath(path, NULL) : NULL;
  gb_text text = {0};
  bool found = real;
  if (found && gb_strings_find(&scan->seen, real) < 0) {
    gb_strings_add(&scan->seen, real);
    scan->found.stamps += gb_file_stamp(path).hash;
    gb_file_read(path, &text, GB_IGNORED);
    scan->found.contents =
        gb_hash(gb_hash_text(scan->found.contents, name), gb_text_get(&text), text.length);
    if (scan->events) scan->events->reads(scan->events->context, path, gb_file_hash(path));
    char *own_folder = gb_path_folder(path);
    scan_text(scan, gb_text_get(&text), own_folder);
    free(own_folder);
  }
  gb_text_free(&text);
  free(real);
  free(path);
  return found;
}

static void report_missing(const header_scan *scan, const char *folder, const char *name) {
  for (size_t i = 0; scan->events && scan->events->seeks && i <= scan->folders.count; i++) {
    char *path = gb_path_join(i ? scan->folders.items[i - 1] : folder, name);
    scan->events->seeks(scan->events->context, path);
    free(path);
  }
}

static void scan_text(header_scan *scan, const char *text, const char *folder) {
  for (const char *at = text; (at = strchr(at, '#'));) {
    at += 1 + strspn(at + 1, " \t");
    if (!gb_starts_with(at, "include")) continue;
    at += strlen("include");
    at += strspn(at, " \t");
    if (*at != '"' && *at != '<') {
      scan->found.are_all = false;
      continue;
    }
    char *name = gb_strndup(at + 1, strcspn(at + 1, "\">\n"));
    bool found = *at == '"' && visit(scan, folder, name);
    for (size_t i = 0; i < scan->folders.count && !found; i++)
      found = visit(scan, scan->folders.items[i], name);
    if (!found && *at == '"') report_missing(scan, folder, name);
    free(name);
  }
}

static const char *const file_options[] = {"-I",         "-L",
                                           "-include",   "-imacros",
                                           "-isystem",   "-iquote",
                                           "-idirafter", "-library-path",
                                           "-optf",      "-options-file",
                                           "-Wl,",       "-Xlinker",
                                           "@"};

static bool may_read_files(const char *option) {
  for (size_t i = 0; i < GB_COUNT(file_options); i++)
    if (strstr(option, file_options[i])) return true;
  return gb_is_file(option);
}

/* A path may be an option of its own, follow an option's name, or be part of a list. */
static void add_possible_paths(gb_strings *paths, const char *option) {
  gb_strings parts = {0};
  gb_strings_add(paths, option);
  gb_strings_split(&parts, option, ',');
  GB_EACH (part, parts) {
    const char *rest = strchr(*part, '=') ? strchr(*part, '=') + 1 : *part;
    for (size_t i = 0; i < GB_COUNT(file_options); i++)
      if (gb_starts_with(rest, file_options[i])) rest += strlen(file_options[i]);
    gb_strings_add(paths, rest);
  }
  gb_strings_free(&parts);
}

/* Such as a second source, a forced header or a library. */
static void scan_options(header_scan *scan, const gb_strings *options) {
  gb_strings paths = {0};
  GB_EACH (option, *options) {
    bool is_plain_folder = gb_starts_with(*option, "-I") && (*option)[2];
    if (!is_plain_folder && may_read_files(*option)) scan->found.are_all = false;
    if (!gb_starts_with(*option, "-D")) add_possible_paths(&paths, *option);
  }
  GB_EACH (path, paths)
    if (gb_is_folder(*path)) gb_strings_note(&scan->folders, "%s", *path);
  GB_EACH (path, paths) {
    if (!visit(scan, ".", *path) && gb_file_kind_of(*path)) report_missing(scan, ".", *path);
    for (size_t i = 0; gb_starts_with(*path, "-l") && i < 2 * scan->folders.count; i++) {
      char *library =
          gb_format("%s/lib%s.%s", scan->folders.items[i / 2], *path + 2, i % 2 ? "a" : "so");
      struct stat status;
      if (stat(library, &status) == 0 && status.st_size < LARGEST_OWN_LIBRARY)
        visit(scan, ".", library);
      free(library);
    }
  }
  gb_strings_free(&paths);
}

gb_dependencies gb_scan_dependencies(const gb_source *source, const gb_build_events *events,
                                     uint64_t seed) {
  static const char *const variables[] = {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"};
  header_scan scan = {.events = events, .found = {seed, .are_all = true}};
  gb_source_add_folders(source, &scan.folders);
  scan_options(&scan, &source->options);
  for (size_t i = 0; i < GB_COUNT(variables); i++) {
    const char *folders = getenv(variables[i]);
    if (folders) gb_strings_split(&scan.folders, folders, ':');
  }
  scan_text(&scan, gb_text_get(&source->text), source->folder);
  gb_strings_free(&scan.folders);
  gb_strings_free(&scan.seen);
  return scan.found;
}
