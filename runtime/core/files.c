#include "runtime/core/files.h"

#include "runtime/core/hash.h"
#include "runtime/core/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

bool gb_file_read(const char *path, gb_text *content, gb_error *err) {
  FILE *file = fopen(path, "rbe");
  if (!file) return gb_fail(err, "cannot read %s: %s", path, strerror(errno));
  char block[1 << 16];
  size_t length;
  do {
    length = fread(block, 1, sizeof block, file);
    gb_text_put(content, block, length);
  } while (length == sizeof block);
  bool ok = !ferror(file) || gb_fail(err, "cannot read %s: %s", path, strerror(errno));
  fclose(file);
  return ok;
}

bool gb_file_write(const char *path, const void *bytes, size_t length, gb_error *err) {
  gb_output output;
  if (!gb_output_open(&output, path, err)) return false;
  fwrite(bytes, 1, length, output.file);
  return gb_output_commit(&output, err);
}

uint64_t gb_file_hash(const char *path) {
  FILE *file = fopen(path, "rbe");
  if (!file) return 0;
  char block[1 << 16];
  uint64_t hash = 1;
  for (size_t length; (length = fread(block, 1, sizeof block, file));)
    hash = gb_hash(hash, block, length);
  fclose(file);
  return hash;
}

/* A network file system asks its server when a file is opened, and not for each stat. */
gb_stamp gb_file_stamp(const char *path) {
  struct stat link = {0}, file = {0};
  struct timespec now;
  int descriptor =
      stat(path, &file) == 0 && S_ISREG(file.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  if (descriptor >= 0) {
    fstat(descriptor, &file);
    close(descriptor);
  }
  lstat(path, &link);
  clock_gettime(CLOCK_REALTIME, &now);
  const int64_t facts[] = {(int64_t)file.st_dev, (int64_t)file.st_ino, file.st_size,
                           file.st_ctim.tv_sec,  file.st_ctim.tv_nsec, link.st_ctim.tv_sec,
                           link.st_ctim.tv_nsec};
  double age = (double)(now.tv_sec - file.st_ctim.tv_sec) +
               1e-9 * (double)(now.tv_nsec - file.st_ctim.tv_nsec);
  return (gb_stamp){gb_hash(0, facts, sizeof facts), fabs(age) > (file.st_ctim.tv_nsec ? 0.05 : 2)};
}

bool gb_is_file(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

bool gb_is_special_file(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

bool gb_has_content(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size;
}

bool gb_is_folder(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool gb_is_same_file(const char *a, const char *b) {
  char *first = realpath(a, NULL), *second = realpath(b, NULL);
  bool same = first && second && strcmp(first, second) == 0;
  free(first);
  free(second);
  return same;
}

bool gb_make_folders(const char *path, gb_error *err) {
  if (gb_is_folder(path)) return true;
  char *parent = gb_path_folder(path);
  bool ok = strcmp(parent, path) == 0 || gb_make_folders(parent, err);
  free(parent);
  if (!ok || mkdir(path, 0777) == 0) return ok;
  int cause = errno;
  return gb_is_folder(path) || gb_fail(err, "cannot make the folder %s: %s", path, strerror(cause));
}

const char *gb_scratch_folder(void) {
  const char *folder = getenv("TMPDIR");
  return folder && *folder ? folder : "/tmp";
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
  remove(path);
  return 0;
}

static int open_up(const char *path, const struct stat *status, int kind, struct FTW *walk) {
  if (S_ISDIR(status->st_mode) && (status->st_mode & S_IRWXU) != S_IRWXU) chmod(path, S_IRWXU);
  return 0;
}

void gb_remove_tree(const char *path) {
  nftw(path, open_up, 16, FTW_PHYS);
  nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

FILE *gb_scratch_file(gb_error *err) {
  char *path = gb_path_join(gb_scratch_folder(), "gbrun-XXXXXX");
  int descriptor = mkostemp(path, O_CLOEXEC);
  FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w+");
  if (file)
    unlink(path);
  else
    gb_fail(err, "cannot make a temporary file in %s: %s", gb_scratch_folder(), strerror(errno));
  free(path);
  return file;
}

char *gb_path_join(const char *folder, const char *name) {
  if (name[0] == '/' || strcmp(folder, ".") == 0) return gb_strdup(name);
  return gb_format("%s%s%s", folder, gb_ends_with(folder, "/") ? "" : "/", name);
}

char *gb_path_folder(const char *path) {
  char *copy = gb_strdup(path), *folder = gb_strdup(dirname(copy));
  free(copy);
  return folder;
}

const char *gb_path_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

const char *gb_path_below(const char *path, const char *folder) {
  size_t length = strlen(folder) - gb_ends_with(folder, "/");
  if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/')) return NULL;
  return path + length + (path[length] == '/');
}

char *gb_path_absolute(const char *path) {
  char *here = getcwd(NULL, 0), *absolute = gb_path_join(here ? here : ".", path);
  free(here);
  return absolute;
}

char *gb_path_resolve(const char *path) {
  enum { MOST_LINKS = 40 };
  char *resolved = gb_strdup(path), link[PATH_MAX];
  for (ssize_t links = 0, length = 1; length > 0 && links < MOST_LINKS; links++) {
    char *folder = gb_path_folder(resolved), *real = realpath(folder, NULL);
    length = readlink(resolved, link, sizeof link - 1);
    if (length > 0) link[length] = 0;
    char *next = gb_path_join(real ? real : folder, length > 0 ? link : gb_path_name(resolved));
    free(resolved);
    free(folder);
    free(real);
    resolved = next;
  }
  return resolved;
}

/* It is private until it has the owner and mode of the file that it will replace, if there is one.
 */
static FILE *open_replacement(const char *temporary, const struct stat *old) {
  unlink(temporary);
  int descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666);
  if (descriptor >= 0 && old) {
    bool has_group = fchown(descriptor, old->st_uid, old->st_gid) == 0 ||
                     fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
    mode_t group_as_others = (old->st_mode & 0707) | (old->st_mode & 07) << 3;
    fchmod(descriptor, has_group ? old->st_mode & 0777 : group_as_others);
  }
  return descriptor < 0 ? NULL : fdopen(descriptor, "wb");
}

bool gb_output_open(gb_output *output, const char *path, gb_error *err) {
  struct stat status;
  bool exists = stat(path, &status) == 0, in_place = exists && !S_ISREG(status.st_mode);
  /* Renaming onto a link would replace the link, not the file that it names. */
  char *target = exists && !in_place ? realpath(path, NULL) : NULL;
  *output = (gb_output){.path = target ? target : gb_strdup(path)};
  char *folder = gb_path_folder(output->path);
  if (gb_make_folders(folder, err)) {
    if (!in_place)
      output->temporary =
          gb_format("%s/.%.200s.%d.part", folder, gb_path_name(path), (int)getpid());
    output->file = in_place ? fopen(path, "wbe")
                            : open_replacement(output->temporary, exists ? &status : NULL);
    if (!output->file) gb_fail(err, "cannot write %s: %s", path, strerror(errno));
  }
  free(folder);
  if (output->file) return true;
  gb_output_discard(output);
  return false;
}

bool gb_output_commit(gb_output *output, gb_error *err) {
  bool ok = fflush(output->file) == 0 && !ferror(output->file);
  int cause = errno;
  bool closed = fclose(output->file) == 0;
  output->file = NULL;
  if (ok) {
    ok = closed && (!output->temporary || rename(output->temporary, output->path) == 0);
    cause = errno;
  }
  if (!ok) gb_fail(err, "cannot write %s: %s", output->path, strerror(cause));
  gb_output_discard(output);
  return ok;
}

void gb_output_discard(gb_output *output) {
  if (output->file) fclose(output->file);
  if (output->temporary) unlink(output->temporary);
  free(output->temporary);
  free(output->path);
  *output = (gb_output){0};
}
