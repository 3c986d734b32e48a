#include "runtime/checkout/parts.h"

#include "runtime/core/hash.h"

#include <unistd.h>

static bool find_commit(gb_checkout *checkout, const char *name, gb_error *err) {
  const char *top = checkout->top;
  gb_git git = {top};
  char *wanted = gb_format("%s^{commit}", name),
       *shallow = gb_git_line(git, GB_WORDS("rev-parse", "--is-shallow-repository"), err),
       *outer = gb_git_line(git, GB_WORDS("rev-parse", "--show-superproject-working-tree"), err);
  bool is_shallow = shallow && strcmp(shallow, "true") == 0, is_submodule = outer && *outer;
  checkout->commit = gb_git_line(git, GB_WORDS("rev-parse", "--verify", "--quiet", wanted), err);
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

/* The copy lies as deep as the working tree, among links to all that is around it. So a relative
 * path that leaves the repository leads where it always did. */
static bool make_root(gb_checkout *checkout, gb_error *err) {
  checkout->root = gb_format("%s/copy%s", checkout->scratch.path, checkout->top);
  if (!gb_make_folders(checkout->root, err)) return false;
  for (const char *slash = checkout->top; slash; slash = strchr(slash + 1, '/')) {
    char *original = gb_strndup(checkout->top, (size_t)(slash + 1 - checkout->top)),
         *folder = gb_format("%s/copy%s", checkout->scratch.path, original);
    gb_link_entries(folder, original);
    free(original);
    free(folder);
  }
  return true;
}

bool gb_checkout_open(gb_checkout *checkout, const char *folder, const char *name, gb_error *err) {
  checkout->withheld = json_object();
  checkout->top = gb_git_line((gb_git){folder}, GB_WORDS("rev-parse", "--show-toplevel"), err);
  if (!checkout->top) return gb_fail_within(err, "cannot find the git repository of %s: ", folder);
  bool ok = find_commit(checkout, name, err) && make_scratch(checkout, err) &&
            make_root(checkout, err) && gb_make_view(checkout, err) &&
            gb_copy_tree(checkout, "", checkout->commit, err);
  if (ok) gb_fill_view(checkout, false);
  return ok;
}

void gb_checkout_share_data(gb_checkout *checkout) {
  int64_t room = 256 << 20;
  GB_EACH (path, checkout->shared) gb_share(checkout, *path, &room);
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

bool gb_checkout_lacks_code(const gb_checkout *checkout, const char *path) {
  char *old = gb_checkout_path(checkout, path);
  bool lacks = old && json_object_get(checkout->withheld, gb_path_below(old, checkout->root)) &&
               !gb_is_file(old);
  free(old);
  return lacks;
}

void gb_checkout_close(gb_checkout *checkout) {
  char *texts[] = {checkout->top, checkout->root, checkout->lent, checkout->view, checkout->commit};
  for (size_t i = 0; i < GB_COUNT(texts); i++) free(texts[i]);
  gb_scratch_remove(&checkout->scratch);
  gb_strings_free(&checkout->shared);
  gb_strings_free(&checkout->untracked);
  gb_strings_free(&checkout->warnings);
  json_decref(checkout->withheld);
}
