#include "runtime/watch/watched.h"

#include "runtime/core/clock.h"
#include "runtime/core/files.h"
#include "runtime/suite/inputs.h"

#include <linux/magic.h>
#include <poll.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
  SAVES = IN_CLOSE_WRITE | IN_MOVED_TO,
  EVENTS = SAVES | IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVE_SELF
};
/* How long it must be quiet after a save, and after anything else; and the longest wait in all. */
enum { AFTER_A_SAVE_MS = 2, IN_MID_SAVE_MS = 200, LONGEST_MS = 500 };

void gb_watched_open(gb_watched *watched) {
  *watched = (gb_watched){inotify_init1(IN_CLOEXEC | IN_NONBLOCK)};
}

void gb_watched_close(gb_watched *watched) {
  if (watched->descriptor >= 0) close(watched->descriptor);
  GB_EACH (file, watched->files) free(file->name);
  free(watched->files.items);
}

/* The kernel does not hear what another machine writes. */
static bool is_local(const char *folder) {
  enum { ZFS_MAGIC = 0x2FC12FC1 };
  static const unsigned local[] = {EXT4_SUPER_MAGIC,     XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                   F2FS_SUPER_MAGIC,     ZFS_MAGIC,       TMPFS_MAGIC,
                                   OVERLAYFS_SUPER_MAGIC};
  struct statfs status = {0};
  statfs(folder, &status);
  for (size_t i = 0; i < GB_COUNT(local); i++)
    if ((unsigned)status.f_type == local[i]) return true;
  return false;
}

/* For a folder that is gone, the nearest one above it tells when it is back. */
static void watch_folder_of(gb_watched *watched, const char *path) {
  char *folder = gb_path_folder(path);
  if (!gb_is_folder(folder) && strlen(folder) < strlen(path))
    watch_folder_of(watched, folder);
  else if (inotify_add_watch(watched->descriptor, folder, EVENTS) < 0 || !is_local(folder))
    watched->polls = true;
  free(folder);
}

/* Returns the file's stamp. */
static uint64_t follow(gb_watched *watched, const char *name) {
  char *path = gb_input_file(name), *target = realpath(path, NULL);
  watch_folder_of(watched, path);
  if (target) watch_folder_of(watched, target);
  gb_stamp stamp = gb_file_stamp(path);
  free(path);
  free(target);
  return stamp.is_settled ? stamp.hash : 0;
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

void gb_watched_end_run(gb_watched *watched) {
  GB_EACH (file, watched->files) {
    file->has_changed |= gb_watched_has_changed(watched, file_index, gb_watched_is_generated(file));
    file->has_stayed |= file->was_read && !file->has_changed;
    if (file->has_changed || file->was_read)
      file->changing_runs = file->has_changed ? file->changing_runs + 1 : 0;
    file->was_read = file->has_changed = false;
  }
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
