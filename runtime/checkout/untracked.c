/* What git does not track. Data and installed packages are the same for both revisions, so the copy
 * shares them. Other code may have been made from the new sources, so it is withheld. */
#include "runtime/checkout/parts.h"

#include "runtime/core/file_kind.h"
#include "runtime/core/names.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* A folder with more entries than this, and no code among them, is shared whole. */
enum { MOST_ENTRIES = 2000 };
/* A small file is copied, as it may be one that the scripts write. */
enum { LARGEST_COPY = 1 << 20 };

static bool has_entry(const char *folder, const char *name) {
  char *path = gb_path_join(folder, name);
  bool has = access(path, F_OK) == 0;
  free(path);
  return has;
}

/* An environment of Python's or conda's, or a clone of another project. */
static bool holds_packages(const char *folder) {
  return gb_name_index(GB_NAMES("site-packages", "dist-packages", "node_modules"),
                       gb_path_name(folder)) >= 0 ||
         has_entry(folder, "pyvenv.cfg") || has_entry(folder, "conda-meta") ||
         has_entry(folder, ".git");
}

static bool is_program(const char *path, const struct stat *status) {
  char start[4] = "";
  FILE *file = status->st_mode & S_IXUSR ? fopen(path, "rbe") : NULL;
  bool is_elf =
      file && fread(start, sizeof start, 1, file) && memcmp(start, "\177ELF", sizeof start) == 0;
  if (file) fclose(file);
  return is_elf;
}

/* Python's packaging writes the version into a module. */
static bool is_code(const char *path) {
  return gb_file_kind_of(path) >= GB_SOURCE_FILE && !gb_ends_with(path, "version.py");
}

/* Makes the folders above `path` in the copy. False if one is a link, which could lead anywhere. */
static bool make_parents(const gb_checkout *checkout, const char *path) {
  char *whole = gb_path_join(checkout->root, path);
  bool ok = true;
  for (char *slash = whole + strlen(checkout->root); ok && (slash = strchr(slash + 1, '/'));
       *slash = '/') {
    struct stat status;
    *slash = 0;
    ok = mkdir(whole, 0777) == 0 || (lstat(whole, &status) == 0 && S_ISDIR(status.st_mode));
  }
  free(whole);
  return ok;
}

static bool copy_file(const char *from, const char *to) {
  gb_output output;
  FILE *file = fopen(from, "rbe");
  bool ok = file && gb_output_open(&output, to, GB_IGNORED);
  char block[1 << 16];
  for (size_t length; ok && (length = fread(block, 1, sizeof block, file));)
    fwrite(block, 1, length, output.file);
  if (file) fclose(file);
  return ok && gb_output_commit(&output, GB_IGNORED);
}

/* `room` is how many more bytes may be copied. A copy keeps its time, so that make takes it for
 * older than the revision's sources. A link is made again, so that it leads to the copy's files. */
void gb_share(const gb_checkout *checkout, const char *path, int64_t *room) {
  char *original = gb_path_join(checkout->lent, path), *own = gb_path_join(checkout->root, path),
       target[PATH_MAX] = "";
  struct stat status;
  if (make_parents(checkout, path) && lstat(own, &status) != 0 && lstat(original, &status) == 0) {
    bool copies = S_ISREG(status.st_mode) && status.st_size <= LARGEST_COPY &&
                  status.st_size < *room && copy_file(original, own);
    if (copies) {
      chmod(own, status.st_mode & 0777);
      utimensat(AT_FDCWD, own, (struct timespec[]){status.st_atim, status.st_mtim}, 0);
      *room -= status.st_size;
    } else if (symlink(readlink(original, target, sizeof target - 1) > 0 ? target : original,
                       own) != 0) {
      unlink(own);
    }
  }
  free(original);
  free(own);
}

void gb_unshare_file(const char *path, const char *lent) {
  char target[PATH_MAX] = "", *link = gb_strdup(path);
  /* The view's link leads to the copy's. */
  for (int hops = 0;
       hops < 2 && readlink(link, memset(target, 0, sizeof target), sizeof target - 1) > 0;
       hops++) {
    if (gb_starts_with(target, lent) && !gb_is_folder(target) && !gb_is_special_file(target) &&
        unlink(link) == 0)
      copy_file(target, link);
    free(link);
    link = gb_strdup(target);
  }
  free(link);
}

static void sort_entry(gb_checkout *checkout, const char *path, gb_strings *data);

/* False if it is to be shared whole. */
static bool sort_entries(gb_checkout *checkout, const char *path, const char *folder,
                         gb_strings *data) {
  gb_strings names = {0};
  bool has_code = false;
  DIR *listing = opendir(folder);
  for (const struct dirent *entry;
       listing && (has_code || names.count <= MOST_ENTRIES) && (entry = readdir(listing));) {
    if (gb_name_index(GB_NAMES(".", ".."), entry->d_name) >= 0) continue;
    gb_list_push(&names, gb_path_join(path, entry->d_name));
    has_code |= is_code(entry->d_name);
  }
  if (listing) closedir(listing);
  bool is_sorted = has_code || names.count <= MOST_ENTRIES;
  if (is_sorted) gb_list_push(data, gb_format("%s/.", path));
  for (size_t i = 0; is_sorted && i < names.count; i++) sort_entry(checkout, names.items[i], data);
  gb_strings_free(&names);
  return is_sorted;
}

/* A source that is untracked but not ignored is simply new. */
static void sort_entry(gb_checkout *checkout, const char *path, gb_strings *data) {
  char *whole = gb_path_join(checkout->top, path);
  struct stat status = {0};
  lstat(whole, &status);
  bool is_folder = S_ISDIR(status.st_mode), is_file = S_ISREG(status.st_mode);
  bool is_built =
      is_file && (gb_file_kind_of(path) == GB_COMPILED_FILE || is_program(whole, &status));
  if (S_ISLNK(status.st_mode) && !holds_packages(whole))
    json_object_set_new_nocheck(checkout->links, path, json_true());
  if (is_folder && holds_packages(whole))
    gb_share(checkout, path, &(int64_t){0});
  else if (is_built || (is_file && is_code(path) && data == &checkout->shared))
    json_object_set_new_nocheck(checkout->withheld, path, json_true());
  else if (is_folder ? strcmp(whole, checkout->scratch.path) != 0 &&
                           !sort_entries(checkout, path, whole, data)
                     : !is_file || !is_code(path))
    gb_strings_add(data, path);
  free(whole);
}

static bool is_small_file(const gb_checkout *checkout, const char *path) {
  char *whole = gb_path_join(checkout->top, path);
  struct stat status;
  bool is_small =
      lstat(whole, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= LARGEST_COPY;
  free(whole);
  return is_small;
}

/* git lists a folder in which all is ignored, and may then list what is in it too. */
static void sort_listed(gb_checkout *checkout, const char *prefix, const gb_strings *listed,
                        gb_strings *data) {
  const char *folder = NULL;
  GB_EACH (entry, *listed) {
    if (folder && gb_starts_with(*entry, folder)) continue;
    folder = gb_ends_with(*entry, "/") ? *entry : NULL;
    char *path = gb_format("%s%.*s", prefix, (int)strlen(*entry) - (folder != NULL), *entry);
    size_t before = data->count;
    sort_entry(checkout, path, data);
    if (data == &checkout->shared && data->count > before && is_small_file(checkout, path))
      gb_strings_add(&checkout->settings, path);
    free(path);
  }
}

bool gb_find_untracked(gb_checkout *checkout, const char *prefix, gb_error *err) {
  char *folder = gb_format("%s/%s", checkout->top, prefix);
  gb_strings ignored = {0}, others = {0};
  bool ok = gb_git_list((gb_git){folder},
                        GB_NAMES("ls-files", "-z", "--others", "--exclude-standard", "--directory"),
                        &others, err) &&
            gb_git_list((gb_git){folder},
                        GB_NAMES("ls-files", "-z", "--others", "--exclude-standard", "--directory",
                                 "--ignored"),
                        &ignored, err);
  sort_listed(checkout, prefix, &others, &checkout->untracked);
  sort_listed(checkout, prefix, &ignored, &checkout->shared);
  gb_list_push(&checkout->untracked, gb_format("%s.git", prefix));
  gb_strings_free(&ignored);
  gb_strings_free(&others);
  free(folder);
  return ok;
}
