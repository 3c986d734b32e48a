/* Finding NVIDIA's libraries, headers and compiler at run time, so that one binary starts
 * anywhere. A toolkit is looked for at $CUDA_HOME, at $CUDA_PATH, where the build found one, and at
 * /usr/local/cuda. */
#pragma once

#include "runtime/core/error.h"

#include <stddef.h>

#define GB_QUOTE_(text) #text
#define GB_QUOTE(text) GB_QUOTE_(text)

/* A function to look up, and the offset of its pointer in a table. */
typedef struct {
  const char *name;
  size_t offset;
} gb_symbol;

/* For lists of functions: declares the member of the struct `table`, and describes it for
 * gb_library_open. Both follow a header's renaming of a function to its current version. */
#define GB_FUNCTION_MEMBER(name) __typeof__(name) *name;
#define GB_FUNCTION_SYMBOL(table, name) {GB_QUOTE(name), offsetof(__typeof__(table), name)},

/* Opens `soname` from the loader's path or a toolkit and fills `table`. The library stays open.
 * Fails with GB_CAUSE_ABSENT if there is no such file. */
bool gb_library_open(const char *soname, const gb_symbol *symbols, size_t count, void *table,
                     gb_error *err);

/* The path of a file such as "bin/nvcc" in the first toolkit that has it, or NULL. The caller
 * frees it. */
char *gb_toolkit_find(const char *relative);

/* A C++ symbol as a person would write it, without its parameters. The caller frees it. */
char *gb_demangle(const char *symbol);
