/* Loading gbrun's own kernels. */
#include "runtime/core/hash.h"
#include "runtime/device/gpu.h"
#include "runtime/device/timing.h"

typedef struct {
  const gb_builtin *file;
  void *module;
  bool owns_module;
  bool is_alone; /* the module has no other of the file's kernels */
  gb_function function;
} loaded_kernel;
typedef GB_LIST(loaded_kernel) loaded_kernels;

static void unload(gb_device *device, void *object) {
  loaded_kernels *loaded = object;
  GB_EACH (known, *loaded) {
    if (known->owns_module) device->gpu->unload_module(device, known->module);
    free((char *)known->function.symbol);
  }
  free(loaded->items);
}

static bool load_image(gb_device *device, const char *image, size_t bytes, loaded_kernel *kernel,
                       gb_error *err) {
  if (!device->gpu->load_module(device, image, &kernel->module, err)) return false;
  kernel->function.code_hash = gb_hash(0, image, bytes);
  kernel->owns_module = device->gpu->find_function(device, kernel->module, &kernel->function, err);
  if (!kernel->owns_module) device->gpu->unload_module(device, kernel->module);
  return kernel->owns_module;
}

static bool compile_and_load(gb_device *device, loaded_kernel *kernel, gb_error *err) {
  gb_text cubin = {0};
  if (device->timing) device->timing->release(device); /* a hold would not last that long */
  kernel->is_alone = kernel->file->has_tiles;
  bool ok = gb_builtin_compile(device, kernel->file, kernel->function.symbol, &cubin, err) &&
            load_image(device, cubin.data, cubin.length, kernel, err);
  gb_text_free(&cubin);
  return ok;
}

static bool load(gb_device *device, loaded_kernel *kernel, gb_error *err) {
  const gb_embedded *fatbin = kernel->file->fatbin;
  const gb_device_info *info = &device->info;
  if (gb_embedded_size(fatbin) && info->driver_version / 1000 >= info->toolkit_version / 1000) {
    if (load_image(device, fatbin->data, gb_embedded_size(fatbin), kernel, err)) return true;
    if (err->status == GB_CRASH || err->cause == GB_CAUSE_NO_MEMORY) return false;
  }
  return compile_and_load(device, kernel, err);
}

static gb_function *find(gb_device *device, const gb_builtin *file, const char *symbol,
                         gb_error *err) {
  loaded_kernels *loaded = gb_device_attachment(device, sizeof *loaded, unload);
  loaded_kernel fresh = {file, .function = {.symbol = symbol, .spill_bytes = -1}};
  GB_EACH (known, *loaded) {
    if (known->file != file) continue;
    if (strcmp(known->function.symbol, symbol) == 0) return &known->function;
    if (known->is_alone) continue;
    fresh.module = known->module;
    fresh.function.code_hash = known->function.code_hash;
  }
  if (fresh.module ? !device->gpu->find_function(device, fresh.module, &fresh.function, err)
                   : !load(device, &fresh, err))
    return NULL;
  fresh.function.name = fresh.function.symbol = gb_strdup(symbol);
  gb_list_push(loaded, fresh);
  return &loaded->items[loaded->count - 1].function;
}

bool gb_builtin_launch(gb_device *device, const gb_builtin *file, const char *symbol,
                       gb_launch launch, void **params, gb_error *err) {
  gb_function *function = find(device, file, symbol, err);
  return function && gb_gpu_launch(device, function, launch, params, err);
}
