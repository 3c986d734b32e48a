/* Turning a user's source into machine code, with NVRTC or nvcc. Neither needs a GPU. */
#pragma once

#include "runtime/core/memory.h"
#include "runtime/core/text.h"

#define GB_SOURCE_AS_TEXT "source"

/* What to build. It owns its lists and text. */
typedef struct {
  const char *path;   /* the file; for source given as text, GB_SOURCE_AS_TEXT */
  const char *folder; /* searched first for headers */
  gb_text text;
  gb_text defines;  /* #define lines; as options they would also spoil the compiler's own headers */
  const char *name; /* the kernel, which may be a template instance; NULL for a library */
  const char *arch; /* such as "sm_90a" */
  gb_strings options, include;
  /* A library exports these C++ functions, and unless it is `bare`, those that are found in it. */
  gb_strings functions;
  bool bare;
} gb_source;

void gb_source_free(gb_source *source);
/* The copy has lists and text of its own, and borrows the rest as the original does. */
gb_source gb_source_copy(const gb_source *source);

typedef struct {
  char text[16];
} gb_arch;

/* The architecture that has all of a GPU's instructions: "sm_86", "sm_90a". */
gb_arch gb_arch_of(int sm, bool family);

typedef struct {
  gb_text image;  /* a cubin or a shared object */
  gb_text symbol; /* the kernel's name in the image */
  gb_text probe;  /* the mangled name that spells its parameter types: see include/probe.cuh */
  gb_text log;
  gb_text compiler;
} gb_compiled;

void gb_compiled_free(gb_compiled *compiled);

/* Other kernels of a source, which are in the same image. One that is not has no symbol. */
typedef struct {
  const char *name;
  gb_text symbol, probe;
} gb_sibling;
typedef GB_LIST(gb_sibling) gb_siblings;

/* Told of each file that a build reads, and of a compiler's start and end. */
typedef struct gb_build_events {
  void (*reads)(void *context, const char *path, uint64_t hash);
  void (*compiling)(void *context, bool active);
  void *context;
  uint64_t run; /* odd, and the same in the processes of one run, which share their builds */
  bool ahead;   /* the build is only for the cache */
  void (*seeks)(void *context, const char *path); /* one that is not there; may be NULL */
} gb_build_events;

/* Both use the disk cache. `out` starts zeroed, and the caller frees it even after a failure. */
bool gb_compile_kernel(const gb_source *source, const gb_build_events *events, gb_compiled *out,
                       gb_error *err);
bool gb_compile_library(const gb_source *source, const gb_build_events *events, gb_compiled *out,
                        gb_error *err);

/* Pays now for what would make the first build slow. */
void gb_compiler_warm_up(int sm);

/* The compilers themselves. `text` is the source with gbrun's additions. A compile error leaves
 * the compiler's words in `out->log`. For NVRTC the source needs no `name` or `folder`. */
bool gb_nvrtc_version(int *version, gb_error *err);
bool gb_nvrtc_compile(const gb_source *source, const char *text, gb_compiled *out, gb_error *err);
bool gb_nvcc_compile(const gb_source *source, const char *text, gb_compiled *out,
                     gb_siblings *siblings, gb_error *err);
bool gb_link_library(const gb_source *source, gb_compiled *out, gb_error *err);
/* Changes when the compiler for libraries and host code does. */
uint64_t gb_host_compiler_identity(const gb_source *source);

/* Adds the folders that are searched for headers: the source's own, then its include folders. */
void gb_source_add_folders(const gb_source *source, gb_strings *folders);
/* The instance of the probe that belongs to a kernel. The caller frees it. */
char *gb_probe_name(const char *kernel);
/* Folds in the name of a kernel or function, however it is spaced. NULL adds nothing. */
uint64_t gb_hash_name(uint64_t hash, const char *name);
