/* What a process has mapped. */
#pragma once

#include "runtime/core/memory.h"

#include <stdbool.h>
#include <stdint.h>

/* The process's mappings, as they were last read. It starts zeroed, and its owner frees `items`. */
typedef GB_LIST(struct gb_mapping {
  uintptr_t from;
  uintptr_t to;
  bool is_private;
}) gb_mappings;

/* Whether it can be written, with no effect on a file or on another process. */
bool gb_is_private_memory(gb_mappings *known, const void *address);
/* Appends the files whose machine code another process has loaded. */
void gb_mapped_code(int pid, gb_strings *paths);
