/* Looking inside a cubin, PTX or a shared object. A fatbin is opaque. */
#pragma once

#include "runtime/core/memory.h"
#include "runtime/core/text.h"

/* The symbol that is, or demangles to, `name`; NULL if there is none. The caller frees it. `bytes`
 * is the size of a cubin's variable, and is otherwise left alone. */
char *gb_image_symbol(const gb_text *image, const char *name, size_t *bytes);

/* The name of some variable that a shared object's source has at file scope, or NULL. The caller
 * frees it. */
char *gb_image_variable(const gb_text *image);

/* Where a section of a shared object lies once it is loaded, from the object's start. */
bool gb_image_loaded_section(const gb_text *image, const char *name, uint64_t *address,
                             uint64_t *bytes);

/* Its place in a cubin's table of symbols; 0 if it is not there. */
size_t gb_image_symbol_index(const gb_text *cubin, const char *symbol);

bool gb_image_has_kernel(const gb_text *cubin, const char *symbol);

/* A hash of the kernel's machine code, or of the whole image where that cannot be singled out. */
uint64_t gb_image_code_hash(const gb_text *image, const char *symbol);

/* A hash of the values that a cubin gives its constant and global variables. */
uint64_t gb_image_data_hash(const gb_text *image);

/* False only for a cubin that has no variables in global memory. */
bool gb_image_may_have_variables(const gb_text *image);

/* Appends the symbols of its __device__ and __constant__ variables, but for those that the compiler
 * made, and those that the loader puts addresses in. */
void gb_image_plain_variables(const gb_text *cubin, gb_strings *symbols);

/* Whether the variable holds `value`, which is not empty, when the cubin has just been loaded. */
bool gb_image_is_initial_value(const gb_text *cubin, const char *symbol, const gb_text *value);

/* What __launch_bounds__ allows a cubin's kernel, or 0. */
int gb_image_max_threads(const gb_text *image, const char *symbol);

/* False for a cubin or fatbin that is cut short, which the driver would read past the end of. */
bool gb_image_is_whole(const gb_text *image);
bool gb_image_is_fatbin(const gb_text *image);
