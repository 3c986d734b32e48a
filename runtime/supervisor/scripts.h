/* Finding the scripts that the command line names. */
#pragma once

#include "runtime/core/error.h"
#include "runtime/core/memory.h"

typedef struct {
  char *path;
  char *name;        /* what the results call it */
  const char *input; /* the file or folder that it came from; not owned */
  char *folder;      /* where that is a folder, its path; else NULL */
} gb_script_file;

typedef GB_LIST(gb_script_file) gb_script_files;

/* Free the list even after a failure. */
bool gb_find_scripts(const gb_strings *inputs, gb_script_files *scripts, gb_error *err);
void gb_script_files_free(gb_script_files *scripts);

/* The folder of the scripts that come with gbrun. The caller frees it. */
char *gb_bundled_scripts(void);
