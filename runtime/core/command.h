/* Running another program and collecting what it prints. */
#pragma once

#include "runtime/core/text.h"

#include <stdio.h>

typedef struct {
  const char *setting; /* NAME=value, for its environment; may be NULL */
  FILE *errors;        /* takes its standard error, in place of `output`; may be NULL */
} gb_command_options;

/* Runs `argv` (NULL-terminated; found on PATH; no shell) and appends its standard output and error
 * to `output`. Fails only if it cannot be started; `*succeeded` says whether it exited with 0. */
bool gb_command_run_with(const char *const *argv, gb_command_options options, gb_text *output,
                         bool *succeeded, gb_error *err);

static inline bool gb_command_run(const char *const *argv, gb_text *output, bool *succeeded,
                                  gb_error *err) {
  return gb_command_run_with(argv, (gb_command_options){0}, output, succeeded, err);
}
