#include "runtime/watch/watched.h"

#include "runtime/core/clock.h"
#include "runtime/core/files.h"
#include "runtime/core/hash.h"
#include "runtime/suite/inputs.h"

#include <errno.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  SAVES = IN_CLOSE_WRITE | IN_MOVED_TO,
  EVENTS = SAVES | IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVE_SELF
};
/* How long it must be quiet after a save, and after anything else; and the longest wait in all. */
enum { AFTER_A_SAVE_MS = 2, IN_MID_SAVE_MS = 200, LONGEST_MS = 500 };

bool gb_watched_open(gb_watched *watched, gb_error *err) {
  *watched = (gb_watched){inotify_init1(IN_CLOEXEC | IN_NONBLOCK)};
  return watched->descriptor >= 0 || gb_fail(err, "cannot watch files: %s", strerror(errno));
}

void gb_watched_close(gb_watched *watched) {
  if (watched->descriptor >= 0) close(watched->descriptor);
  GB_EACH (file, watched->files) free(file->name);
  free(watched->files.items);
}

/* For a folder that is gone, the nearest one above it tells when it is back. */
static void watch_folder_of(const gb_watched *watched, const char *path) {
  char *folder = gb_path_folder(path);
  if (inotify_add_watch(watched->descriptor, folder, EVENTS) < 0 && errno == ENOENT &&
      strlen(folder) < strlen(path))
    watch_folder_of(watched, folder);
  free(folder);
}

/* Returns the file's stamp. */
static uint64_t follow(const gb_watched *watched, const char *name) {
  char *path = gb_input_file(name), *target = realpath(path, NULL);
  struct stat status = {0};
  watch_folder_of(watched, path);
  if (target) watch_folder_of(watched, target);
  stat(path, &status);
  free(path);
  free(target);
  int64_t facts[] = {(int64_t)status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec};
  /* The clock of files is coarse, so one that is new could change again and keep its stamp. */
  return time(NULL) - status.st_ctim.tv_sec < 2 ? 0 : gb_hash(0, facts, sizeof facts);
}

size_t gb_watched_find(gb_watched *watched, const char *name, uint64_t hash) {
  size_t file = 0;
  while (file < watched->files.count && strcmp(watched->files.items[file].name, name) != 0) file++;
  if (file < watched->files.count) return file;
  follow(watched, name);
  gb_list_push(&watched->files, (gb_watched_file){gb_strdup(name), hash});
  return file;
}

static bool is_empty(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && !status.st_size;
}

bool gb_watched_has_changed(gb_watched *watched, size_t number, bool take) {
  gb_watched_file *file = &watched->files.items[number];
  uint64_t stamp = file->own ? 0 : follow(watched, file->name);
  if (file->own || (stamp && stamp == file->stamp)) return false;
  uint64_t hash = gb_input_hash(file->name);
  /* A file that has become empty is most likely being written. */
  if (hash != file->hash && is_empty(file->name)) {
    if (!take) return false;
    for (int waited = 0; waited < IN_MID_SAVE_MS && is_empty(file->name); waited++)
      poll(NULL, 0, 1);
    hash = gb_input_hash(file->name);
    stamp = 0;
  }
  bool changed = hash != file->hash;
  if (take || !changed) {
    file->hash = hash;
    file->stamp = stamp;
  }
  return changed;
}

bool gb_watched_take(gb_watched *watched, gb_strings *saved) {
  _Alignas(struct inotify_event) char events[1 << 14];
  bool finished = false;
  ssize_t length = read(watched->descriptor, events, sizeof events);
  for (const char *at = events; at < events + (length > 0 ? length : 0);) {
    const struct inotify_event *event = (const void *)at;
    finished |= (event->mask & SAVES) != 0;
    if (event->mask & SAVES && event->len) gb_strings_note(saved, "%s", event->name);
    at += sizeof *event + event->len;
  }
  return finished;
}

void gb_watched_settle(gb_watched *watched, gb_strings *saved) {
  bool finished = false;
  for (double start = gb_now(); 1e3 * (gb_now() - start) < LONGEST_MS;) {
    finished |= gb_watched_take(watched, saved);
    if (poll(&(struct pollfd){watched->descriptor, POLLIN}, 1,
             finished ? AFTER_A_SAVE_MS : IN_MID_SAVE_MS) < 1)
      break;
  }
}
