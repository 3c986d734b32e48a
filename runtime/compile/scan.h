/* What can be learned from CUDA source by reading it, without a compiler. */
#pragma once

#include "runtime/compile/compiler.h"

/* Folds into `hash` every header of the user's that the source may include, at any depth and in
 * any branch, and reports each to `events` if that is not NULL. The toolkit's headers are left to
 * the compiler's version. False if the set cannot be known, as with `#include MACRO`. */
bool gb_scan_headers(const gb_source *source, const gb_build_events *events, uint64_t *hash);

/* Appends the names of the __global__ functions. */
void gb_scan_kernels(const char *text, gb_strings *names);

/* Appends the parameter names of the kernel `name`, as far as it can be found. For messages only.
 */
void gb_scan_parameters(const char *text, const char *name, gb_strings *names);

/* Appends what would name each kernel from the end of the text: with its namespaces, and for a
 * template each instance that is launched with plain arguments. It reads no macros, so it may err.
 */
void gb_scan_instances(const char *text, gb_strings *names);

/* The same for the host functions that are defined outside classes and are no templates. */
void gb_scan_functions(const char *text, gb_strings *names);

/* As gb_scan_parameters, for a host function or an instance of one. */
void gb_scan_function_parameters(const char *text, const char *name, gb_strings *names);
