/* What can be learned from CUDA source by reading it, without a compiler. */
#pragma once

#include "runtime/compile/compiler.h"

/* The user's files that a build may read: headers, at any depth and in any branch, and what the
 * options name. The toolkit's headers are left to the compiler's version. */
typedef struct {
  uint64_t contents; /* a hash of them, from the seed */
  uint64_t stamps;   /* differs once any has been saved, even as it was */
  bool are_all;      /* false if the set cannot be known, as with `#include MACRO` */
} gb_dependencies;

/* Reports each to `events`, unless that is NULL. */
gb_dependencies gb_scan_dependencies(const gb_source *source, const gb_build_events *events,
                                     uint64_t seed);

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
