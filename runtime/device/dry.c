/* A GPU in name only, for `gbrun check`. It accepts whatever passed the checks made before it is
 * called, holds no data, and reads back zeros. Its limits are those of an H100, except for the
 * shared memory of the architecture asked for. */
#include "runtime/device/gpu.h"

#include <stdio.h>

typedef struct {
  gb_device device;
  uintptr_t used;
} dry_device;

/* An address that no other block has had. It is never read. */
static char *fresh_address(gb_device *device, size_t bytes) {
  dry_device *dry = (dry_device *)device;
  uintptr_t address = dry->used + GB_ALIGNMENT;
  dry->used += (bytes / GB_ALIGNMENT + 1) * GB_ALIGNMENT;
  return (char *)address; // NOLINT(performance-no-int-to-ptr)
}

static bool allocate(gb_device *device, size_t bytes, bool guarded, gb_block *block,
                     gb_error *err) {
  *block =
      (gb_block){fresh_address(device, bytes), (bytes / GB_ALIGNMENT + 1) * GB_ALIGNMENT, guarded};
  return true;
}

static void release(gb_device *device, const gb_block *block) {}
static bool upload(gb_device *device, void *to, const void *from, size_t bytes, gb_error *err) {
  return true;
}

static bool download(gb_device *device, void *to, const void *from, size_t bytes, gb_error *err) {
  memset(to, 0, bytes);
  return true;
}

static bool run_sweep(gb_device *device, const gb_sweep *sweep, gb_tally *tally, gb_error *err) {
  return true;
}
static bool nothing_to_wait_for(gb_device *device, gb_error *err) { return true; }

static bool load_module(gb_device *device, const void *image, void **module, gb_error *err) {
  *module = fresh_address(device, 0);
  return true;
}

static void unload_module(gb_device *device, void *module) {}

static bool find_function(gb_device *device, void *module, gb_function *function, gb_error *err) {
  if (!function->max_threads) function->max_threads = 1024;
  return true;
}

static int parameter_sizes(gb_device *device, const gb_function *function, size_t *sizes,
                           int most) {
  return -1;
}

static bool find_global(gb_device *device, void *module, const char *symbol, char **address,
                        size_t *bytes, gb_error *err) {
  *address = fresh_address(device, *bytes);
  return true;
}

static bool launch(gb_device *device, gb_function *function, const gb_launch *config, void **params,
                   gb_error *err) {
  return true;
}

static bool encode_tensor_map(gb_device *device, const gb_tensor_map_spec *spec, gb_tensor_map *map,
                              gb_error *err) {
  *map = (gb_tensor_map){{0}};
  return true;
}

static void *stream(gb_device *device) { return NULL; }

static int max_shared_kib(int sm) {
  if (sm < 80) return 64;
  if (sm == 80 || sm == 87) return 163;
  return sm >= 90 && sm < 120 ? 227 : 99;
}

static void close_device(gb_device *device) {
  gb_device_detach(device);
  free(device);
}

gb_device *gb_dry_open(int sm) {
  static const gb_device_ops ops = {
      allocate,    release, upload, download, run_sweep, nothing_to_wait_for, nothing_to_wait_for,
      close_device};
  static const gb_gpu_ops gpu = {load_module, unload_module, find_function,     parameter_sizes,
                                 find_global, launch,        encode_tensor_map, stream};
  gb_device *device = gb_alloc(1, sizeof(dry_device));
  *device = (gb_device){.ops = &ops, .gpu = &gpu, .dry = true};
  device->info = (gb_device_info){.sm = sm,
                                  .sm_count = 132,
                                  .max_shared_bytes = max_shared_kib(sm) << 10,
                                  .l2_bytes = 50 << 20,
                                  .memory_bytes = INT64_C(80) << 30,
                                  .peak_bytes_per_s = 3.35e12};
  snprintf(device->info.name, sizeof device->info.name, "sm_%d (checking only)", sm);
  return device;
}
