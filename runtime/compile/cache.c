#include "runtime/compile/cache.h"

#include "runtime/core/files.h"
#include "runtime/core/hash.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* An entry is the hash of the rest, then each part as its length and its bytes. */
#define PARTS(compiled)                                                               \
  {                                                                                   \
    &(compiled)->symbol, &(compiled)->probe, &(compiled)->log, &(compiled)->compiler, \
        &(compiled)->image                                                            \
  }
enum { WORD = sizeof(uint64_t) };

static char *entry_path(uint64_t key) {
  const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
  if (cache && *cache) return gb_format("%s/gbrun/%s", cache, gb_hash_hex(key).text);
  return home && *home ? gb_format("%s/.cache/gbrun/%s", home, gb_hash_hex(key).text) : NULL;
}

static uint64_t word_at(const char *bytes) {
  uint64_t word;
  memcpy(&word, bytes, WORD);
  return word;
}

bool gb_cache_load(uint64_t key, gb_compiled *out) {
  char *path = entry_path(key);
  gb_text entry = {0};
  gb_error ignored;
  bool sound = path && gb_file_read(path, &entry, &ignored) && entry.length > WORD &&
               word_at(entry.data) == gb_hash(key, entry.data + WORD, entry.length - WORD);
  if (sound) {
    gb_text *parts[] = PARTS(out);
    const char *at = entry.data + WORD;
    for (size_t i = 0; i < GB_COUNT(parts); at += WORD + word_at(at), i++)
      gb_text_put(parts[i], at + WORD, word_at(at));
    utimensat(AT_FDCWD, path, NULL, 0);
  }
  gb_text_free(&entry);
  free(path);
  return sound;
}

typedef struct {
  char *name;
  double used;
  int64_t bytes;
} entry_info;

static int newest_first(const void *a, const void *b) {
  double x = ((const entry_info *)a)->used, y = ((const entry_info *)b)->used;
  return (x < y) - (x > y);
}

static void evict(DIR *listing) {
  double megabytes;
  const char *setting = getenv("GBRUN_CACHE_MB");
  if (!setting || !gb_parse_number(setting, &megabytes)) megabytes = 512;
  GB_LIST(entry_info) entries = {0};
  struct stat status;
  for (struct dirent *file; (file = readdir(listing));)
    if (fstatat(dirfd(listing), file->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
      gb_list_push(&entries, (entry_info){gb_strdup(file->d_name),
                                          (double)status.st_mtim.tv_sec +
                                              1e-9 * (double)status.st_mtim.tv_nsec,
                                          status.st_size});
  if (entries.count) qsort(entries.items, entries.count, sizeof(entry_info), newest_first);
  int64_t kept = 0;
  for (size_t i = 0; i < entries.count; i++) {
    kept += entries.items[i].bytes;
    if ((double)kept > megabytes * (1 << 20)) unlinkat(dirfd(listing), entries.items[i].name, 0);
    free(entries.items[i].name);
  }
  free(entries.items);
}

/* Writers take turns. Otherwise each could count and evict what another is storing, and leave
 * nothing. Readers need no lock, because entries appear by rename. */
static void write_and_evict(const char *path, const gb_text *entry) {
  gb_error ignored;
  char *folder = gb_path_folder(path);
  DIR *listing = gb_make_folders(folder, &ignored) ? opendir(folder) : NULL;
  free(folder);
  if (!listing) return;
  flock(dirfd(listing), LOCK_EX);
  gb_file_write(path, entry->data, entry->length, &ignored);
  rewinddir(listing);
  evict(listing);
  closedir(listing);
}

void gb_cache_store(uint64_t key, const gb_compiled *compiled) {
  char *path = entry_path(key);
  if (!path) return;
  const gb_text *parts[] = PARTS(compiled);
  gb_text entry = {0};
  gb_text_put(&entry, (const char *)&key, WORD);
  for (size_t i = 0; i < GB_COUNT(parts); i++) {
    uint64_t length = parts[i]->length;
    gb_text_put(&entry, (const char *)&length, WORD);
    gb_text_put(&entry, gb_text_get(parts[i]), length);
  }
  uint64_t hash = gb_hash(key, entry.data + WORD, entry.length - WORD);
  memcpy(entry.data, &hash, WORD);
  write_and_evict(path, &entry);
  gb_text_free(&entry);
  free(path);
}
