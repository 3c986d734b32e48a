#include "runtime/checkout/parts.h"

#include "runtime/core/file_kind.h"
#include "runtime/core/hash.h"

#include <unistd.h>

static bool find_commit(gb_checkout *checkout, const char *name, gb_error *err) {
  const char *top = checkout->top;
  gb_git git = {top};
  char *wanted = gb_format("%s^{commit}", name),
       *shallow = gb_git_line(git, GB_NAMES("rev-parse", "--is-shallow-repository"), err),
       *outer = gb_git_line(git, GB_NAMES("rev-parse", "--show-superproject-working-tree"), err);
  bool is_shallow = shallow && strcmp(shallow, "true") == 0, is_submodule = outer && *outer;
  checkout->commit = gb_git_line(git, GB_NAMES("rev-parse", "--verify", "--quiet", wanted), err);
  if (!checkout->commit)
    gb_fail(err, "git knows no revision '%.200s' in %s%s%s", name, top,
            is_submodule ? ", which is a submodule with revisions of its own" : "",
            is_shallow ? "; the clone is shallow, so fetch it first, as with git fetch --unshallow"
                       : "");
  if (is_submodule)
    gb_list_push(&checkout->warnings,
                 gb_format("%s is a submodule, so '%s' is one of its own revisions", top, name));
  free(wanted);
  free(shallow);
  free(outer);
  return checkout->commit;
}

/* Compiled code is cached by its path, so a revision gets the same folder each time if it can. The
 * view would hide one in the working tree. */
static bool make_scratch(gb_checkout *checkout, gb_error *err) {
  char *usual = realpath(gb_scratch_folder(), NULL);
  bool is_inside = usual && gb_path_below(usual, checkout->top);
  free(usual);
  return gb_scratch_make(&checkout->scratch, is_inside ? P_tmpdir : gb_scratch_folder(),
                         gb_hash_text(gb_hash_text(getuid(), checkout->top), checkout->commit),
                         err);
}

static bool make_root(gb_checkout *checkout, gb_error *err) {
  checkout->root = gb_format("%s/copy%s", checkout->scratch.path, checkout->top);
  return gb_make_folders(checkout->root, err);
}

/* The copy lies as deep as the working tree, among links to all that is around it. So a relative
 * path that leaves the repository leads where it always did. */
static void link_surroundings(const gb_checkout *checkout) {
  for (const char *slash = checkout->top; slash; slash = strchr(slash + 1, '/')) {
    char *original = gb_strndup(checkout->top, (size_t)(slash + 1 - checkout->top)),
         *folder = gb_format("%s/copy%s", checkout->scratch.path, original);
    gb_link_entries(folder, original);
    free(original);
    free(folder);
  }
}

bool gb_checkout_open(gb_checkout *checkout, const char *folder, const char *name, gb_error *err) {
  checkout->withheld = json_object();
  checkout->links = json_object();
  checkout->top = gb_git_line((gb_git){folder}, GB_NAMES("rev-parse", "--show-toplevel"), err);
  if (!checkout->top) return gb_fail_within(err, "cannot find the git repository of %s: ", folder);
  bool ok = find_commit(checkout, name, err) && make_scratch(checkout, err) &&
            make_root(checkout, err) && gb_make_view(checkout, err) &&
            gb_copy_tree(checkout, "", checkout->commit, err);
  if (ok) gb_fill_view(checkout, false);
  return ok;
}

/* A build may ask git for its version. It gets a clone that borrows the objects, so that it can
 * change nothing. */
void gb_checkout_prepare_build(gb_checkout *checkout) {
  char *clone = gb_path_join(checkout->scratch.path, "clone"), *made = gb_path_join(clone, ".git"),
       *own = gb_path_join(checkout->root, ".git");
  gb_git git = {checkout->root};
  if (gb_git_run(git,
                 GB_NAMES("clone", "--quiet", "--shared", "--no-checkout", checkout->top, clone),
                 NULL, GB_IGNORED) &&
      rename(made, own) == 0 &&
      gb_git_run(git, GB_NAMES("update-ref", "--no-deref", "HEAD", checkout->commit), NULL,
                 GB_IGNORED))
    gb_git_run(git, GB_NAMES("read-tree", "HEAD"), NULL, GB_IGNORED);
  GB_EACH (path, checkout->settings) gb_share(checkout, *path, &(int64_t){INT64_MAX});
  gb_fill_view(checkout, false);
  free(clone);
  free(made);
  free(own);
}

void gb_checkout_share_data(gb_checkout *checkout) {
  int64_t room = 256 << 20;
  GB_EACH (path, checkout->shared) gb_share(checkout, *path, &room);
  link_surroundings(checkout);
  gb_fill_view(checkout, true);
}

char *gb_checkout_path(const gb_checkout *checkout, const char *path) {
  char *real = realpath(path, NULL);
  const char *rest = real && !gb_path_below(real, checkout->scratch.path)
                         ? gb_path_below(real, checkout->top)
                         : NULL;
  char *old = rest ? gb_format("%s%s%s", checkout->root, *rest ? "/" : "", rest) : NULL;
  free(real);
  return old;
}

/* What stands for a path in the copy, if the way to it is through an untracked link. */
static char *path_through_link(const gb_checkout *checkout, const char *path) {
  char *folder = gb_path_folder(path), *old = gb_checkout_path(checkout, folder),
       *own = old ? gb_path_join(old, gb_path_name(path)) : NULL;
  if (!own || !json_object_get(checkout->links, gb_path_below(own, checkout->root))) {
    char *above = strlen(folder) < strlen(path) ? path_through_link(checkout, folder) : NULL;
    free(own);
    own = above ? gb_path_join(above, gb_path_name(path)) : NULL;
    free(above);
  }
  free(folder);
  free(old);
  return own;
}

char *gb_checkout_lacking(const gb_checkout *checkout, const char *path) {
  char *old = gb_checkout_path(checkout, path);
  bool is_untracked =
      old && json_object_get(checkout->withheld, gb_path_below(old, checkout->root));
  if (!old && gb_file_kind_of(path) == GB_COMPILED_FILE)
    is_untracked = (old = path_through_link(checkout, path));
  char *lacking = is_untracked && (!gb_is_file(old) || gb_is_same_file(old, path))
                      ? gb_strdup(gb_path_below(old, checkout->root))
                      : NULL;
  free(old);
  return lacking;
}

void gb_checkout_close(gb_checkout *checkout) {
  char *texts[] = {checkout->top, checkout->root, checkout->lent, checkout->view, checkout->commit};
  for (size_t i = 0; i < GB_COUNT(texts); i++) free(texts[i]);
  gb_scratch_remove(&checkout->scratch);
  gb_strings_free(&checkout->shared);
  gb_strings_free(&checkout->untracked);
  gb_strings_free(&checkout->warnings);
  gb_strings_free(&checkout->settings);
  json_decref(checkout->withheld);
  json_decref(checkout->links);
}
