#include "runtime/core/scratch.h"

#include "runtime/core/hash.h"
#include "runtime/core/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "gbrun-"
#define LOCK ".gbrun-scratch-lock"

/* The lock gets its name once it is held, so that no sweep finds it free. */
static int take_lock(const char *folder) {
  char *path = gb_path_join(folder, LOCK), *early = gb_format("%s.new", path);
  int lock = open(early, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (lock >= 0 && flock(lock, LOCK_EX) == 0) rename(early, path);
  free(early);
  free(path);
  return lock;
}

bool gb_scratch_make(gb_scratch *scratch, const char *parent, uint64_t key, gb_error *err) {
  char *named = gb_format("%s/" PREFIX "%s", parent, gb_hash_hex(key).text),
       *random = gb_format("%s/" PREFIX "XXXXXX", parent);
  if (key) gb_scratch_sweep(parent);
  const char *made = key && mkdir(named, 0700) == 0 ? named : mkdtemp(random);
  *scratch = (gb_scratch){made ? realpath(made, NULL) : NULL};
  if (scratch->path)
    scratch->lock = take_lock(scratch->path);
  else
    gb_fail(err, "cannot make a folder in %s: %s", parent, strerror(errno));
  free(named);
  free(random);
  return scratch->path;
}

/* The lock goes last, so that a removal that is cut short is finished by a sweep. */
void gb_scratch_remove(gb_scratch *scratch) {
  if (!scratch->path) return;
  DIR *listing = opendir(scratch->path);
  for (const struct dirent *entry; listing && (entry = readdir(listing));) {
    char *path = gb_path_join(scratch->path, entry->d_name);
    if (*entry->d_name != '.') gb_remove_tree(path);
    free(path);
  }
  if (listing) closedir(listing);
  close(scratch->lock);
  gb_remove_tree(scratch->path);
  free(scratch->path);
  *scratch = (gb_scratch){0};
}

static void remove_if_abandoned(const char *folder) {
  struct stat status;
  if (lstat(folder, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid()) return;
  char *path = gb_path_join(folder, LOCK);
  int lock = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
  struct stat held, named;
  /* Another sweep may have removed it meanwhile, and a new owner have taken the name. */
  if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0 && fstat(lock, &held) == 0 &&
      stat(path, &named) == 0 && held.st_ino == named.st_ino)
    gb_scratch_remove(&(gb_scratch){gb_strdup(folder), lock});
  else if (lock >= 0)
    close(lock);
  free(path);
}

void gb_scratch_sweep(const char *parent) {
  DIR *listing = opendir(parent);
  for (const struct dirent *entry; listing && (entry = readdir(listing));) {
    char *folder =
        gb_starts_with(entry->d_name, PREFIX) ? gb_path_join(parent, entry->d_name) : NULL;
    if (folder) remove_if_abandoned(folder);
    free(folder);
  }
  if (listing) closedir(listing);
}
