/* Copying the files of a commit, with its submodules. */
#include "runtime/checkout/parts.h"

#include <unistd.h>

typedef struct {
  gb_checkout *checkout;
  const char *prefix, *commit;
  gb_git git; /* with an index that holds the commit */
  char *into; /* as an option */
} tree;

/* A command line has room for only so many. */
static bool copy_files(const tree *t, char **paths, size_t count, gb_error *err) {
  enum { AT_ONCE = 200, OPTIONS = 4 };
  bool ok = true;
  for (size_t done = 0; ok && done < count; done += AT_ONCE) {
    const char *words[OPTIONS + AT_ONCE + 1] = {"checkout-index", "--force", t->into, "--"};
    memcpy(words + OPTIONS, paths + done,
           (count - done < AT_ONCE ? count - done : AT_ONCE) * sizeof *paths);
    ok = gb_git_run(t->git, words, NULL, err);
  }
  return ok;
}

/* The working tree's file serves if it has not changed. One that has only been touched looks
 * changed at first. */
static void copy_filtered_file(const tree *t, char *path, bool has_changed) {
  char *own = gb_format("%s%s", t->prefix, path);
  gb_error err;
  if (!has_changed ||
      gb_git_run(t->git, GB_NAMES("diff", "--quiet", "--no-ext-diff", "--", path), NULL, &err))
    gb_share(t->checkout, own, &(int64_t){0});
  else if (!copy_files(t, &path, 1, &err))
    gb_list_push(&t->checkout->warnings,
                 gb_format("the other revision lacks %s, because its filter failed: %.*s", own,
                           (int)strcspn(err.message, "\n"), err.message));
  free(own);
}

/* One filter that fails, as LFS does with no server, ends git's whole checkout. Without filtered
 * files, `err` stands. */
static bool copy_around_filters(const tree *t, gb_error *err) {
  gb_strings plain = {0}, filtered = {0}, changed = {0};
  bool ok = gb_git_list(t->git, GB_NAMES("ls-files", "-z", ":(exclude,attr:!filter)"), &filtered,
                        GB_IGNORED) &&
            filtered.count &&
            gb_git_list(t->git, GB_NAMES("ls-files", "-z", ":(attr:!filter)"), &plain, err) &&
            copy_files(t, plain.items, plain.count, err);
  bool knows_changes =
      ok && gb_git_list((gb_git){t->git.folder},
                        GB_NAMES("diff-index", "--name-only", "-z", t->commit, "--"), &changed,
                        GB_IGNORED);
  for (size_t i = 0; ok && i < filtered.count; i++)
    copy_filtered_file(t, filtered.items[i],
                       !knows_changes || gb_strings_find(&changed, filtered.items[i]) >= 0);
  gb_strings_free(&plain);
  gb_strings_free(&filtered);
  gb_strings_free(&changed);
  return ok;
}

/* `entry` is "160000 commit HASH\tPATH". */
static void copy_submodule(const tree *t, char *entry) {
  char *tab = strchr(entry, '\t'), *prefix = gb_format("%s%s/", t->prefix, tab + 1);
  *tab = 0;
  if (!gb_copy_tree(t->checkout, prefix, strrchr(entry, ' ') + 1, GB_IGNORED))
    gb_list_push(
        &t->checkout->warnings,
        gb_format("the submodule %s lacks the commit that the other revision has, so it is "
                  "empty there; fetch it, as with git submodule update --init",
                  prefix));
  free(prefix);
}

/* git keeps a submodule that has been moved under its old path. NULL if it is in the working tree.
 */
static char *moved_repository(const gb_checkout *checkout, const char *prefix) {
  char *mark = gb_format("%s/%s.git", checkout->top, prefix),
       *name = gb_format("modules/%s", prefix);
  char *found = *prefix && access(mark, F_OK) != 0
                    ? gb_git_line((gb_git){checkout->top},
                                  GB_NAMES("rev-parse", "--git-path", name), GB_IGNORED)
                    : NULL,
       *folder = found ? gb_path_join(checkout->top, found) : NULL;
  free(mark);
  free(name);
  free(found);
  return folder;
}

bool gb_copy_tree(gb_checkout *checkout, const char *prefix, const char *commit, gb_error *err) {
  char *moved = moved_repository(checkout, prefix),
       *folder = moved ? moved : gb_format("%s/%s", checkout->top, prefix),
       *index = gb_path_join(checkout->scratch.path, "index");
  tree t = {checkout,
            prefix,
            commit,
            {folder, index},
            gb_format("--prefix=%s/%s", checkout->root, prefix)};
  gb_strings folders = {0};
  bool ok =
      gb_git_run(t.git,
                 GB_NAMES("read-tree", "--no-recurse-submodules", "--no-sparse-checkout", commit),
                 NULL, err) &&
      (gb_git_run(t.git, GB_NAMES("checkout-index", "--all", t.into), NULL, err) ||
       copy_around_filters(&t, err)) &&
      gb_git_list(t.git, GB_NAMES("ls-tree", "-r", "-d", "-z", commit), &folders, err);
  GB_EACH (entry, folders)
    if (gb_starts_with(*entry, "160000 ")) copy_submodule(&t, *entry);
  ok = ok && (moved || gb_find_untracked(checkout, prefix, err));
  gb_strings_free(&folders);
  free(t.into);
  free(index);
  free(folder);
  return ok;
}
