/* Finding the headers that a source may include. */
#include "runtime/compile/scan.h"

#include "runtime/core/files.h"
#include "runtime/core/hash.h"

typedef struct {
  gb_strings folders, seen;
  const gb_build_events *events;
  uint64_t hash;
  bool knowable;
} header_scan;

static void scan_text(header_scan *scan, const char *text, const char *folder);

/* True if the file exists. */
static bool visit(header_scan *scan, const char *folder, const char *name) {
  char *path = gb_path_join(folder, name), *real = gb_is_file(path) ? realpath(path, NULL) : NULL;
  gb_text text = {0};
  bool found = real;
  if (found && gb_strings_find(&scan->seen, real) < 0 && gb_file_read(path, &text, GB_IGNORED)) {
    gb_strings_add(&scan->seen, real);
    scan->hash = gb_hash(gb_hash_text(scan->hash, name), text.data, text.length);
    if (scan->events) scan->events->reads(scan->events->context, path, gb_file_hash(path));
    char *own_folder = gb_path_folder(path);
    scan_text(scan, text.data, own_folder);
    free(own_folder);
  }
  gb_text_free(&text);
  free(real);
  free(path);
  return found;
}

static void scan_text(header_scan *scan, const char *text, const char *folder) {
  for (const char *at = text; (at = strchr(at, '#'));) {
    at += 1 + strspn(at + 1, " \t");
    if (!gb_starts_with(at, "include")) continue;
    at += strlen("include");
    at += strspn(at, " \t");
    if (*at != '"' && *at != '<') {
      scan->knowable = false;
      continue;
    }
    char *name = gb_strndup(at + 1, strcspn(at + 1, "\">\n"));
    bool found = *at == '"' && visit(scan, folder, name);
    for (size_t i = 0; i < scan->folders.count && !found; i++)
      found = visit(scan, scan->folders.items[i], name);
    free(name);
  }
}

static bool may_read_files(const char *option) {
  static const char *const patterns[] = {"-I",         "-L",
                                         "-include",   "-imacros",
                                         "-isystem",   "-iquote",
                                         "-idirafter", "-library-path",
                                         "-optf",      "-options-file",
                                         "-Wl,",       "-Xlinker",
                                         "@"};
  for (size_t i = 0; i < GB_COUNT(patterns); i++)
    if (strstr(option, patterns[i])) return true;
  return gb_is_file(option);
}

bool gb_scan_headers(const gb_source *source, const gb_build_events *events, uint64_t *hash) {
  header_scan scan = {.events = events, .hash = *hash, .knowable = true};
  gb_source_add_folders(source, &scan.folders);
  GB_EACH (item, source->options) {
    const char *option = *item;
    if (gb_starts_with(option, "-I") && option[2])
      gb_strings_add(&scan.folders, option + 2);
    else if (may_read_files(option))
      scan.knowable = false;
  }
  static const char *const variables[] = {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"};
  for (size_t i = 0; i < GB_COUNT(variables); i++) {
    const char *folders = getenv(variables[i]);
    if (folders) gb_strings_split(&scan.folders, folders, ':');
  }
  scan_text(&scan, gb_text_get(&source->text), source->folder);
  *hash = scan.hash;
  gb_strings_free(&scan.folders);
  gb_strings_free(&scan.seen);
  return scan.knowable;
}
