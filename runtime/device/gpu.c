#include "runtime/device/gpu.h"

#include <inttypes.h>
#include <string.h>

#define unfit(err, ...) gb_fail_because(err, GB_CAUSE_UNFIT, __VA_ARGS__)

gb_kernel_note *gb_kernel_notes_find(const gb_kernel_notes *notes, const char *symbol) {
  GB_EACH (note, *notes)
    if (strcmp(note->symbol, symbol) == 0) return note;
  return NULL;
}

void gb_kernel_notes_put(gb_kernel_notes *notes, gb_kernel_note note) {
  gb_kernel_note *known = gb_kernel_notes_find(notes, note.symbol);
  note.symbol = known ? known->symbol : gb_strdup(note.symbol);
  note.name = known ? known->name : gb_strdup(note.name);
  if (known)
    *known = note;
  else
    gb_list_push(notes, note);
}

void gb_kernel_notes_free(gb_kernel_notes *notes) {
  GB_EACH (note, *notes) {
    free((char *)note->symbol);
    free((char *)note->name);
  }
  gb_list_free(notes);
}

static bool launch_fits(const gb_device *device, const gb_function *function,
                        const gb_launch *launch, gb_error *err) {
  static const int64_t grid_limit[] = {INT32_MAX, 65535, 65535}, block_limit[] = {1024, 1024, 64};
  for (int d = 0; d < 3; d++) {
    if (launch->grid[d] > grid_limit[d])
      return unfit(err, "grid.%c is %" PRId64 ", over the limit of %" PRId64, "xyz"[d],
                   launch -> grid[d], grid_limit[d]);
    if (launch->block[d] > block_limit[d])
      return unfit(err, "block.%c is %" PRId64 " threads, over the limit of %" PRId64, "xyz"[d],
                   launch -> block[d], block_limit[d]);
    if (launch->grid[d] % launch->cluster[d])
      return gb_fail(err, "grid.%c (%" PRId64 ") is not a multiple of cluster.%c (%" PRId64 ")",
                     "xyz"[d], launch -> grid[d], "xyz"[d], launch -> cluster[d]);
    if (launch->cluster[d] > 1 && device->info.sm < 90)
      return unfit(err, "clusters need sm_90 or later");
  }
  int64_t threads = launch->block[0] * launch->block[1] * launch->block[2];
  if (threads > function->max_threads)
    return unfit(err, "a block of %" PRId64 " threads is over this kernel's limit of %d", threads,
                 function->max_threads);
  if (launch->shared > device->info.max_shared_bytes - function->shared_bytes)
    return unfit(
        err,
        "%" PRId64
        " bytes of dynamic and %d of static shared memory are over the device's limit of %d",
        launch->shared, function->shared_bytes, device->info.max_shared_bytes);
  return true;
}

bool gb_gpu_launch(gb_device *device, gb_function *function, gb_launch launch, void **params,
                   gb_error *err) {
  for (int d = 0; d < 3; d++) {
    launch.grid[d] = gb_max(launch.grid[d], 1);
    launch.block[d] = gb_max(launch.block[d], 1);
    launch.cluster[d] = gb_max(launch.cluster[d], 1);
  }
  device->epoch++;
  if (launch_fits(device, function, &launch, err) &&
      device->gpu->launch(device, function, &launch, params, err))
    return true;
  return gb_fail_within(err, "cannot launch %s: ", function->name);
}

bool gb_launch_may_be_unfit(int runtime_error) {
  enum { VALUE = 1, CONFIGURATION = 9, RESOURCES = 701, COOPERATIVE = 720, CLUSTER_SIZE = 912 };
  return runtime_error == VALUE || runtime_error == CONFIGURATION || runtime_error == RESOURCES ||
         runtime_error == COOPERATIVE || runtime_error == CLUSTER_SIZE;
}

bool gb_gpu_tensor_map(gb_device *device, const gb_tensor_map_spec *spec, gb_tensor_map *map,
                       gb_error *err) {
  const gb_layout *layout = &spec->view.layout;
  int last = layout->rank - 1, bytes = gb_dtype_bytes(spec->view.dtype);
  if (device->info.sm < 90) return unfit(err, "a tensor map needs sm_90 or later");
  if (bytes > 8) return gb_fail(err, "a tensor map has elements of at most 8 bytes, not %d", bytes);
  if (last < 0 || last > 4)
    return gb_fail(err, "a tensor map has 1 to 5 dimensions, not %d", last + 1);
  if (layout->strides[last] != 1) return gb_fail(err, "a tensor map needs a last stride of 1");
  if ((uintptr_t)spec->view.data % 16)
    return gb_fail(err, "a tensor map needs an address that is a multiple of 16");
  for (int d = 0; d <= last; d++) {
    if (d < last && layout->strides[d] * bytes % 16)
      return gb_fail(
          err,
          "a tensor map needs strides that are multiples of 16 bytes, and stride %d is %" PRId64
          " bytes",
          d, layout->strides[d] * bytes);
    if (spec->box[d] < 1 || spec->box[d] > 256)
      return gb_fail(err, "a box has 1 to 256 elements a side, not %" PRId64, spec->box[d]);
  }
  int64_t row = spec->box[last] * bytes;
  if (row % 16)
    return gb_fail(err, "a row of the box is %" PRId64 " bytes, not a multiple of 16", row);
  if (!spec->interleave && spec->swizzle && row > 16 << spec->swizzle)
    return gb_fail(err, "a row of the box is %" PRId64 " bytes, more than the swizzle's %d", row,
                   16 << spec->swizzle);
  return device->gpu->encode_tensor_map(device, spec, map, err);
}
