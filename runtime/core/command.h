/* Running another program and collecting what it prints. */
#pragma once

#include "runtime/core/text.h"

/* Runs `argv` (NULL-terminated; found on PATH; no shell) and appends its standard output and error
 * to `output`. Fails only if it cannot be started; `*succeeded` says whether it exited with 0. */
bool gb_command_run(const char *const *argv, gb_text *output, bool *succeeded, gb_error *err);
