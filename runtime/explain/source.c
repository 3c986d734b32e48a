#include "runtime/explain/source.h"

#include "runtime/compile/compiler.h"
#include "runtime/core/files.h"
#include "runtime/device/toolkit.h"

#include <string.h>
#include <sys/stat.h>

enum { LARGEST_FILE = 16 << 20 };

typedef struct {
  uint64_t code_hash;
  char *text;
} kept_source;
static GB_LIST(kept_source) kept;

void gb_keep_source(uint64_t code_hash, const char *text) {
  gb_list_push(&kept, (kept_source){code_hash, gb_strdup(text)});
}

static const char *kept_text(uint64_t code_hash) {
  const char *latest = NULL;
  GB_EACH (source, kept)
    if (source->code_hash == code_hash) latest = source->text;
  return latest;
}

static void split_lines(gb_strings *lines, const char *text) {
  text += gb_bom_length(text);
  while (*text) {
    size_t length = strcspn(text, "\n"), shown = length;
    while (shown && isspace((unsigned char)text[shown - 1])) shown--;
    gb_list_push(lines, gb_strndup(text, shown));
    text += length + (text[length] == '\n');
  }
}

static void read_lines(gb_source_file *file, uint64_t code_hash) {
  const char *given =
      strcmp(gb_path_name(file->path), GB_SOURCE_AS_TEXT) == 0 ? kept_text(code_hash) : NULL;
  struct stat status;
  gb_text text = {0};
  if (!given && stat(file->path, &status) == 0 && S_ISREG(status.st_mode) &&
      status.st_size <= LARGEST_FILE)
    gb_file_read(file->path, &text, GB_IGNORED);
  split_lines(&file->lines, given ? given : gb_text_get(&text));
  gb_text_free(&text);
}

static bool is_in_toolkit(const char *path) {
  gb_strings folders = {0};
  bool inside = false;
  gb_add_toolkit_headers(12, &folders);
  gb_add_toolkit_headers(13, &folders);
  GB_EACH (folder, folders) {
    char *real = gb_path_resolve(*folder);
    inside |= gb_path_below(path, real) != NULL;
    free(real);
  }
  gb_strings_free(&folders);
  return inside;
}

int gb_source_file_at(gb_source_files *files, const char *path, uint64_t code_hash) {
  GB_EACH (file, *files)
    if (strcmp(file->path, path) == 0) return (int)file_index;
  gb_source_file file = {gb_strdup(path)};
  char *real = gb_path_resolve(path);
  read_lines(&file, code_hash);
  file.is_users = file.lines.count && !is_in_toolkit(real) && !strstr(real, "/triton/language/") &&
                  !strstr(real, "/include/c++/");
  free(real);
  gb_list_push(files, file);
  return (int)files->count - 1;
}

const char *gb_source_line(const gb_source_file *file, int line) {
  return line > 0 && (size_t)line <= file->lines.count ? file->lines.items[line - 1] : NULL;
}

void gb_source_files_free(gb_source_files *files) {
  GB_EACH (file, *files) {
    free(file->path);
    gb_strings_free(&file->lines);
  }
  gb_list_free(files);
}
