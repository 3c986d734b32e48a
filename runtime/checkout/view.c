/* The view is a folder of links, to the copy's files and to untracked data. A process that enters
 * it gets a mount namespace in which the view covers the working tree. The working tree is then at
 * `lent`, where it cannot be written. */
#include "runtime/checkout/parts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

static bool make_link(const char *folder, const char *original, const char *name) {
  char *link = gb_path_join(folder, name), *target = gb_path_join(original, name);
  bool made = symlink(target, link) == 0;
  free(link);
  free(target);
  return made;
}

void gb_link_entries(const char *folder, const char *original) {
  mkdir(folder, 0777);
  DIR *listing = opendir(original);
  for (const struct dirent *entry; listing && (entry = readdir(listing));)
    make_link(folder, original, entry->d_name);
  if (listing) closedir(listing);
}

static bool write_setting(const char *path, char *text) {
  int file = open(path, O_WRONLY | O_CLOEXEC);
  bool ok = file >= 0 && write(file, text, strlen(text)) > 0;
  if (file >= 0) close(file);
  free(text);
  return ok;
}

/* Whoever may not mount can do so in a user namespace, where the ids stay what they were. */
static bool unshare_mounts(void) {
  unsigned user = geteuid(), group = getegid();
  return unshare(CLONE_NEWNS) == 0 ||
         (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
          write_setting("/proc/self/setgroups", gb_strdup("deny")) &&
          write_setting("/proc/self/uid_map", gb_format("%u %u 1", user, user)) &&
          write_setting("/proc/self/gid_map", gb_format("%u %u 1", group, group)));
}

/* A user namespace may not clear a mount's other flags. */
static bool mount_read_only(const char *folder, const char *at) {
  struct statvfs status;
  return statvfs(folder, &status) == 0 && mount(folder, at, NULL, MS_BIND | MS_REC, NULL) == 0 &&
         mount(NULL, at, NULL,
               MS_REMOUNT | MS_BIND | MS_RDONLY |
                   (status.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC)),
               NULL) == 0;
}

/* Outside, `lent` is a link, and nothing can be mounted on a link. */
static bool mount_view(const gb_checkout *checkout) {
  char *holder = gb_path_folder(checkout->lent);
  bool ok = unshare_mounts() && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
            mount("gbrun", holder, "tmpfs", 0, NULL) == 0 && mkdir(checkout->lent, 0700) == 0 &&
            mount_read_only(checkout->top, checkout->lent) &&
            mount(checkout->view, checkout->top, NULL, MS_BIND, NULL) == 0;
  free(holder);
  return ok;
}

/* Some caches go by a source's path and time, and would give one revision's code to the other. And
 * pip would replace the user's own packages. */
static void set_variables(const gb_checkout *checkout) {
  char *extensions = gb_path_join(checkout->scratch.path, "torch_extensions"),
       *temporary = gb_path_folder(checkout->scratch.path);
  setenv("TORCH_EXTENSIONS_DIR", extensions, true);
  char *packages = gb_path_join(checkout->scratch.path, "packages");
  setenv("PIP_PREFIX", packages, true);
  setenv("PIP_IGNORE_INSTALLED", "1", true);
  free(packages);
  unsetenv("PYTHONPYCACHEPREFIX");
  setenv("TMPDIR", temporary, true);
  setenv("GBRUN_WORKING_TREE", checkout->top, true);
  setenv("GBRUN_COPY", checkout->root, true);
  free(extensions);
  free(temporary);
}

bool gb_checkout_enter(const gb_checkout *checkout, gb_error *err) {
  set_variables(checkout);
  return !checkout->view || mount_view(checkout) ||
         gb_fail(err, "cannot mount the other revision at %s: %s", checkout->top, strerror(errno));
}

/* An attempt that fails half way cannot be undone, so a child makes it. */
static bool can_mount(const gb_checkout *checkout) {
  int status = -1;
  pid_t child = fork();
  if (!child) _exit(!mount_view(checkout));
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return status == 0;
}

bool gb_make_view(gb_checkout *checkout, gb_error *err) {
  char *holder = gb_path_join(checkout->scratch.path, "lent");
  checkout->lent = gb_path_join(holder, "tree");
  checkout->view = gb_path_join(checkout->scratch.path, "view");
  bool ok = (mkdir(checkout->view, 0777) == 0 && mkdir(holder, 0700) == 0 &&
             symlink(checkout->top, checkout->lent) == 0) ||
            gb_fail(err, "cannot write to %s: %s", checkout->scratch.path, strerror(errno));
  if (!ok || gb_path_below(checkout->scratch.path, checkout->top) || !can_mount(checkout)) {
    free(checkout->view);
    checkout->view = NULL;
  }
  free(holder);
  return ok;
}

/* Turns the view's link to one of the copy's folders into a folder of links. False if the copy has
 * something else there. */
static bool open_folder(const gb_checkout *checkout, const char *path) {
  char *own = gb_path_join(checkout->view, path), *copied = gb_path_join(checkout->root, path);
  struct stat status;
  bool can = lstat(copied, &status) != 0 || S_ISDIR(status.st_mode);
  if (can && (lstat(own, &status) != 0 || !S_ISDIR(status.st_mode))) {
    unlink(own);
    gb_link_entries(own, copied);
  }
  free(own);
  free(copied);
  return can;
}

static void add_untracked(const gb_checkout *checkout, const char *path) {
  char *part = gb_strdup(path);
  bool ok = true;
  for (char *slash = part; ok && (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = 0;
    ok = open_folder(checkout, part);
  }
  if (ok) make_link(checkout->view, checkout->lent, path);
  free(part);
}

void gb_fill_view(const gb_checkout *checkout, bool with_untracked) {
  if (!checkout->view) return;
  gb_link_entries(checkout->view, checkout->root);
  for (size_t i = 0; with_untracked && i < checkout->untracked.count; i++)
    add_untracked(checkout, checkout->untracked.items[i]);
}
