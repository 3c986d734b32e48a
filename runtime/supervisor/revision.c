#include "runtime/supervisor/revision.h"

#include "runtime/core/command.h"
#include "runtime/core/hash.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* A hook's variables would make git take any folder for the top of the working tree. */
#define GIT_WITH(setting, folder, ...)                                                       \
  (const char *const[]) {                                                                    \
    "env", "-uGIT_DIR", "-uGIT_WORK_TREE", "-uGIT_INDEX_FILE", setting, "git", "-C", folder, \
        __VA_ARGS__, NULL                                                                    \
  }
#define GIT(folder, ...) GIT_WITH("--", folder, __VA_ARGS__)

/* Fails with the program's own words. */
static bool run(const char *const *command, gb_text *output, gb_error *err) {
  bool succeeded;
  gb_text_truncate(output, 0);
  if (!gb_command_run(command, output, &succeeded, err)) return false;
  if (gb_ends_with(gb_text_get(output), "\n")) gb_text_truncate(output, output->length - 1);
  return succeeded || gb_fail(err, "%.1000s", gb_text_get(output));
}

/* The last line that it prints, after any warnings, or NULL. The caller frees it. */
static char *ask(const char *const *command, gb_error *err) {
  gb_text output = {0};
  const char *text = run(command, &output, err) ? gb_text_get(&output) : NULL,
             *last = text ? strrchr(text, '\n') : NULL;
  char *answer = text ? gb_strdup(last ? last + 1 : text) : NULL;
  gb_text_free(&output);
  return answer;
}

static bool find_commit(gb_revision *revision, const char *name, gb_error *err) {
  const char *top = revision->top;
  char *wanted = gb_format("%s^{commit}", name),
       *shallow = ask(GIT(top, "rev-parse", "--is-shallow-repository"), err),
       *outer = ask(GIT(top, "rev-parse", "--show-superproject-working-tree"), err);
  bool is_shallow = shallow && strcmp(shallow, "true") == 0, is_submodule = outer && *outer;
  revision->commit = ask(GIT(top, "rev-parse", "--verify", "--quiet", wanted), err);
  if (!revision->commit)
    gb_fail(err, "git knows no revision '%.200s' in %s%s%s", name, top,
            is_submodule ? ", which is a submodule with revisions of its own" : "",
            is_shallow ? "; the clone is shallow, so fetch it first, as with git fetch --unshallow"
                       : "");
  if (is_submodule)
    gb_list_push(&revision->warnings,
                 gb_format("%s is a submodule, so '%s' is one of its own revisions", top, name));
  free(wanted);
  free(shallow);
  free(outer);
  return revision->commit;
}

/* Compiled code is cached by its path, so a revision gets the same folder each time if it can. */
static bool make_scratch(gb_revision *revision, gb_error *err) {
  uint64_t hash = gb_hash_text(gb_hash_text(getuid(), revision->top), revision->commit);
  char *folder = gb_format("%s/gbrun-%s", gb_scratch_folder(), gb_hash_hex(hash).text),
       *other = gb_format("%s-XXXXXX", folder);
  const char *made = mkdir(folder, 0700) == 0 ? folder : mkdtemp(other);
  revision->scratch = made ? realpath(made, NULL) : NULL;
  if (revision->scratch)
    revision->root = gb_path_join(revision->scratch, "tree");
  else
    gb_fail(err, "cannot make a folder in %s: %s", gb_scratch_folder(), strerror(errno));
  free(folder);
  free(other);
  return revision->scratch;
}

static bool copy_tree(gb_revision *revision, const char *from, const char *commit, const char *to,
                      gb_error *err);

/* `entry` is "160000 commit HASH\tPATH". */
static void copy_submodule(gb_revision *revision, const char *from, char *entry, const char *to) {
  char *tab = strchr(entry, '\t');
  *tab = 0;
  char *source = gb_path_join(from, tab + 1), *target = gb_path_join(to, tab + 1);
  gb_error err;
  if (!copy_tree(revision, source, strrchr(entry, ' ') + 1, target, &err))
    gb_list_push(
        &revision->warnings,
        gb_format("the submodule %s lacks the commit that the other revision has, so it is "
                  "empty there; fetch it, as with git submodule update --init",
                  source));
  free(source);
  free(target);
}

static bool copy_tree(gb_revision *revision, const char *from, const char *commit, const char *to,
                      gb_error *err) {
  char *index = gb_format("GIT_INDEX_FILE=%s/index", revision->scratch),
       *prefix = gb_format("--prefix=%s/", to);
  gb_text output = {0};
  bool ok = gb_make_folders(to, err) &&
            run(GIT_WITH(index, from, "-c", "core.splitIndex=false", "read-tree",
                         "--no-recurse-submodules", commit),
                &output, err) &&
            run(GIT_WITH(index, from, "checkout-index", "--all", prefix), &output, err) &&
            run(GIT(from, "ls-tree", "-r", "-d", "-z", commit), &output, err);
  for (size_t at = 0, length; ok && at < output.length; at += length + 1) {
    length = strlen(output.data + at);
    if (gb_starts_with(output.data + at, "160000 "))
      copy_submodule(revision, from, output.data + at, to);
  }
  gb_text_free(&output);
  free(index);
  free(prefix);
  return ok;
}

char *gb_revision_path(const gb_revision *revision, const char *path) {
  char *real = realpath(path, NULL);
  bool is_old = real && gb_starts_with(real, revision->root);
  const char *rest =
      real && !is_old && gb_starts_with(real, revision->top) ? real + strlen(revision->top) : NULL;
  char *old = rest && (!*rest || *rest == '/') ? gb_format("%s%s", revision->root, rest) : NULL;
  free(real);
  return old;
}

static bool add_path(gb_revision *revision, const char *path, gb_error *err) {
  char *folder = gb_path_folder(path), *old = gb_revision_path(revision, folder);
  bool ok = old || gb_fail(err, "%s is outside the repository %s", path, revision->top);
  if (old) gb_list_push(&revision->paths, gb_path_join(old, gb_path_name(path)));
  free(folder);
  free(old);
  return ok;
}

static void find_vanished(gb_revision *revision, const char *folder) {
  char *old = gb_revision_path(revision, folder);
  gb_script_files found = {0};
  if (old) gb_find_scripts(&(gb_strings){.items = &old, .count = 1}, &found, GB_IGNORED);
  GB_EACH (item, found)
    if (gb_strings_find(&revision->paths, item->path) < 0)
      gb_list_push(&revision->vanished, (gb_script_file){.name = gb_strdup(item->name)});
  gb_script_files_free(&found);
  free(old);
}

static bool find_files(gb_revision *revision, const gb_script_files *scripts, gb_error *err) {
  GB_EACH (script, *scripts)
    if (!add_path(revision, script->path, err)) return false;
  for (size_t i = 0; i < scripts->count; i++)
    if (scripts->items[i].folder && (!i || scripts->items[i].input != scripts->items[i - 1].input))
      find_vanished(revision, scripts->items[i].folder);
  revision->new_folder = gb_path_absolute("");
  revision->old_folder = gb_revision_path(revision, ".");
  if (!revision->old_folder) revision->old_folder = gb_strdup(revision->new_folder);
  return gb_make_folders(revision->old_folder, err);
}

static bool redirect_settings(gb_revision *revision, const gb_settings *settings) {
  revision->library_folder = gb_revision_path(revision, settings->library_folder);
  if (revision->library_folder && !gb_is_folder(revision->library_folder)) {
    free(revision->library_folder);
    revision->library_folder = NULL;
  }
  GB_EACH (define, settings->defines) {
    const char *value = strchr(*define, '=') + 1;
    bool leads_in = *value == '/' || strcmp(revision->old_folder, revision->new_folder) == 0;
    char *path = leads_in && strchr(value, '/') ? gb_revision_path(revision, value) : NULL;
    bool was_there = path && access(path, F_OK) == 0;
    gb_list_push(&revision->defines,
                 gb_format("%.*s%s", (int)(value - *define), *define, was_there ? path : value));
    free(path);
  }
  return true;
}

bool gb_revision_open(gb_revision *revision, const char *name, const gb_script_files *scripts,
                      const gb_settings *settings, gb_error *err) {
  const gb_script_file *first = scripts->items;
  char *folder = first->folder ? gb_strdup(first->folder) : gb_path_folder(first->path);
  revision->top = ask(GIT(folder, "rev-parse", "--show-toplevel"), err);
  free(folder);
  if (!revision->top) gb_error_prefix(err, "cannot find the git repository of %s: ", first->input);
  return (revision->top && find_commit(revision, name, err) && make_scratch(revision, err) &&
          copy_tree(revision, revision->top, revision->commit, revision->root, err) &&
          find_files(revision, scripts, err) && redirect_settings(revision, settings)) ||
         gb_fail_within(err, "--against: ");
}

void gb_revision_close(gb_revision *revision) {
  if (revision->scratch) gb_remove_tree(revision->scratch);
  char *texts[] = {revision->scratch,       revision->top,        revision->root,
                   revision->commit,        revision->new_folder, revision->old_folder,
                   revision->library_folder};
  for (size_t i = 0; i < GB_COUNT(texts); i++) free(texts[i]);
  gb_strings_free(&revision->paths);
  gb_strings_free(&revision->defines);
  gb_script_files_free(&revision->vanished);
  gb_strings_free(&revision->warnings);
}
