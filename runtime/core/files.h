/* Files and paths. Every returned string is the caller's to free. */
#pragma once

#include "runtime/core/text.h"

#include <stdio.h>

/* Appends the whole file to `content`. */
bool gb_file_read(const char *path, gb_text *content, gb_error *err);
bool gb_file_write(const char *path, const void *bytes, size_t length, gb_error *err);
/* A hash of the file's content; 0 if it cannot be read. */
uint64_t gb_file_hash(const char *path);
/* Of a file's status, which any change to the file alters. */
typedef struct {
  uint64_t hash;
  bool is_settled; /* if not, it could change again within one tick of its clock, and keep the hash
                    */
} gb_stamp;

gb_stamp gb_file_stamp(const char *path);
bool gb_is_file(const char *path);
/* A pipe, a socket or a device. */
bool gb_is_special_file(const char *path);
/* Whether it is a regular file, and not empty. */
bool gb_has_content(const char *path);
bool gb_is_folder(const char *path);
bool gb_is_same_file(const char *a, const char *b);
bool gb_make_folders(const char *path, gb_error *err);
/* As far as it can. Links are not followed. */
void gb_remove_tree(const char *path);
/* An anonymous read-write file in $TMPDIR that vanishes when it is closed. */
FILE *gb_scratch_file(gb_error *err);
const char *gb_scratch_folder(void);

/* `name` itself if it is absolute. */
char *gb_path_join(const char *folder, const char *name);
char *gb_path_folder(const char *path);
const char *gb_path_name(const char *path);
/* The rest of `path`, which is "" for `folder` itself, or NULL if it lies elsewhere. It only
 * compares text. */
const char *gb_path_below(const char *path, const char *folder);
char *gb_path_absolute(const char *path);
/* The one spelling of a file that need not exist yet, if its folder does. */
char *gb_path_resolve(const char *path);

/* A file that appears whole or not at all: it is written under another name and renamed after a
 * checked close, with the mode of the file that it replaces. Devices and pipes, which cannot be
 * replaced, are written in place. */
typedef struct {
  FILE *file;
  char *path, *temporary;
} gb_output;

/* Makes missing folders. After success, call exactly one of commit and discard. */
bool gb_output_open(gb_output *output, const char *path, gb_error *err);
bool gb_output_commit(gb_output *output, gb_error *err);
void gb_output_discard(gb_output *output);
