/* A git revision's files in a temporary folder (the copy), and a process's way to see them in place
 * of the working tree's. The working tree and its index are only read. */
#pragma once

#include "runtime/core/json.h"
#include "runtime/core/scratch.h"

/* It starts zeroed. Paths in the lists are relative to `top`. */
typedef struct {
  gb_scratch scratch;
  char *top, *root; /* of the working tree, and of the copy */
  char *lent;       /* the working tree again, by a path that `view` does not cover */
  char *view; /* what a process that has entered sees at `top`; NULL where none can be mounted */
  char *commit;
  gb_strings shared;    /* ignored data, which the copy gets too */
  gb_strings settings;  /* those small files of it that git ignores one by one */
  gb_strings untracked; /* other data that git does not track, which only the view gets */
  json_t *withheld;     /* as keys: code that git does not track, which neither gets */
  json_t *links;        /* as keys: untracked links, which may lead to such code */
  gb_strings warnings;
} gb_checkout;

/* Copies revision `name` of the repository that `folder` is in. Close it even after a failure. */
bool gb_checkout_open(gb_checkout *checkout, const char *folder, const char *name, gb_error *err);
/* Gives the copy what a build may need: a repository of its own, and small ignored files outside
 * ignored folders. */
void gb_checkout_prepare_build(gb_checkout *checkout);
/* Adds the data that git does not track, and what lies around the repository. What a build has made
 * by then stays. */
void gb_checkout_share_data(gb_checkout *checkout);
void gb_checkout_close(gb_checkout *checkout);

/* What stands for a path in the copy; NULL if it is not in the working tree. The caller frees it.
 */
char *gb_checkout_path(const gb_checkout *checkout, const char *path);
/* If that file of the working tree is untracked code that the copy has no version of, its path from
 * the top; otherwise NULL. The caller frees it. */
char *gb_checkout_lacking(const gb_checkout *checkout, const char *path);

/* view.c */

/* For a child with one thread: from now on it and its children find the revision's files at the
 * working tree's paths, if there is a view. */
bool gb_checkout_enter(const gb_checkout *checkout, gb_error *err);

/* untracked.c */

/* If `path` is a link into the folder `lent`, it becomes a file of its own, so that writing to it
 * spares the working tree. */
void gb_unshare_file(const char *path, const char *lent);
