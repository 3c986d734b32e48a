/* A user's kernel, loaded on a GPU with its signature. */
#pragma once

#include "runtime/compile/compiler.h"
#include "runtime/compile/signature.h"
#include "runtime/device/gpu.h"

/* It starts zeroed, and is closed even after a failure to load. */
typedef struct {
  gb_device *device;
  gb_compiled compiled;
  char *name;
  void *module;
  gb_function function;
  uint64_t image_hash; /* of its code, its resources and the data that its module starts with */
  bool has_variables;  /* its module may have some that a kernel can write */
  gb_signature signature;
} gb_kernel;

/* `declared` is NULL, or the signature to use in place of the source's own. A .ptx, .cubin or
 * .fatbin file is loaded as it is, and needs one. */
bool gb_kernel_load(gb_kernel *kernel, gb_device *device, const gb_source *source,
                    const gb_signature *declared, const gb_build_events *events, gb_error *err);

/* A __device__ or __constant__ variable of the kernel's module. */
bool gb_kernel_global(const gb_kernel *kernel, const char *name, char **address, size_t *bytes,
                      gb_error *err);

void gb_kernel_close(gb_kernel *kernel);
