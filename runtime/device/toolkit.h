/* Finding NVIDIA's libraries, headers and compiler at run time, so that one binary starts
 * anywhere. They are looked for under these roots: $CUDA_HOME, $CUDA_PATH, the build's toolkit,
 * /usr/local/cuda, the folders in $GBRUN_CUDA_ROOTS, and $CONDA_PREFIX. */
#pragma once

#include "runtime/core/error.h"
#include "runtime/core/memory.h"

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

/* Opens `soname` from the loader's path or a root and fills `table`. The library stays open.
 * Fails with GB_CAUSE_ABSENT if there is no such file. */
bool gb_library_open(const char *soname, const gb_symbol *symbols, size_t count, void *table,
                     gb_error *err);

/* The same for a library of CUDA 12 or 13, such as "libnvrtc". Of the major versions that the
 * driver can run, the build's own comes first. */
bool gb_cuda_library_open(const char *name, const gb_symbol *symbols, size_t count, void *table,
                          gb_error *err);
/* A process can have only one CUPTI, so this takes the one that it has loaded, if any. */
bool gb_cupti_open(const gb_symbol *symbols, size_t count, void *table, gb_error *err);

/* NVRTC and CUPTI each open a second library by its name alone, which finds none, or another
 * version's. This opens it first, from the folder of the library that has `function`. */
void gb_open_beside(const void *function, const char *soname);

/* Adds the folders that have the headers of that major version of CUDA, if there are any. */
void gb_add_toolkit_headers(int major, gb_strings *folders);

/* The path of a file such as "bin/nvcc" under the first root that has it, or NULL. The caller
 * frees it. */
char *gb_toolkit_find(const char *relative);

/* A C++ symbol as a person would write it, without its parameters. The caller frees it. */
char *gb_demangle(const char *symbol);
