/* What the files of this folder share. */
#pragma once

#include "runtime/checkout/checkout.h"
#include "runtime/core/names.h"

/* git.c */

/* A repository's top folder, and the index to use in place of its own, or NULL. */
typedef struct {
  const char *folder, *index;
} gb_git;

/* Replaces `output`, which may be NULL. It fails with git's own words. */
bool gb_git_run(gb_git git, const char *const *words, gb_text *output, gb_error *err);
/* The line that it prints, or NULL. The caller frees it. */
char *gb_git_line(gb_git git, const char *const *words, gb_error *err);
/* Appends what it prints with -z. */
bool gb_git_list(gb_git git, const char *const *words, gb_strings *list, gb_error *err);

/* tree.c: copies a commit of the repository or submodule at `prefix`, which is "" or ends with a
 * slash. */
bool gb_copy_tree(gb_checkout *checkout, const char *prefix, const char *commit, gb_error *err);

/* untracked.c */

/* Sorts what git does not track there into the lists, and links installed packages into the copy at
 * once. */
bool gb_find_untracked(gb_checkout *checkout, const char *prefix, gb_error *err);
/* Gives the copy the working tree's `path`, unless it has its own. */
void gb_share(const gb_checkout *checkout, const char *path, int64_t *room);

/* view.c */

/* Makes `folder`, with a link for each entry of `original` that it lacks. */
void gb_link_entries(const char *folder, const char *original);
/* Sets `lent`, and `view` if this system lets a process mount one. */
bool gb_make_view(gb_checkout *checkout, gb_error *err);
/* Gives the view what the copy has by now. The untracked data comes last. */
void gb_fill_view(const gb_checkout *checkout, bool with_untracked);
