#include "runtime/tensor/access.h"

/* The mirror is fetched in pieces, so that one element of a huge tensor is cheap to read. A piece
 * is valid while its stamp is one more than the device's epoch. */
enum { PIECE_BYTES = 256 << 10 };

static size_t storage_bytes(const gb_storage *storage) {
  return (size_t)(gb_layout_span(&storage->body.layout) * gb_dtype_bytes(storage->body.dtype));
}

static size_t byte_in_storage(const gb_tensor *tensor, int64_t at) {
  return (size_t)(tensor->view.data - tensor->storage->body.data +
                  at * gb_dtype_bytes(tensor->view.dtype));
}

static bool mirror_piece(gb_storage *storage, size_t piece, gb_error *err) {
  gb_device *device = storage->device;
  size_t bytes = storage_bytes(storage), from = piece * PIECE_BYTES;
  if (!storage->mirror) {
    storage->mirror = malloc(bytes);
    if (!storage->mirror) return gb_device_out_of_memory(gb_cpu_device(), bytes, err);
    storage->mirror_epochs = gb_alloc(bytes / PIECE_BYTES + 1, sizeof(uint64_t));
  }
  if (storage->mirror_epochs[piece] == device->epoch + 1) return true;
  size_t length = bytes - from < PIECE_BYTES ? bytes - from : PIECE_BYTES;
  if (!device->ops->download(device, storage->mirror + from, storage->body.data + from, length,
                             err))
    return false;
  storage->mirror_epochs[piece] = device->epoch + 1;
  return true;
}

/* Room for an element of any dtype, however gb_load_bits reads it. */
typedef union {
  uint64_t u64[2];
  uint32_t u32[4];
  uint16_t u16[8];
} element;

bool gb_tensor_get_parts(const gb_tensor *tensor, int64_t at, uint64_t parts[2], gb_error *err) {
  gb_storage *storage = tensor->storage;
  gb_device *device = storage->device;
  gb_dtype dtype = tensor->view.dtype;
  size_t byte = byte_in_storage(tensor, at), size = (size_t)gb_dtype_bytes(dtype);
  element fetched;
  const void *from = &fetched;
  parts[0] = parts[1] = 0;
  if (storage->foreign) {
    if (!device->ops->download(device, &fetched, tensor->view.data + at * (int64_t)size, size, err))
      return false;
  } else {
    if (device->gpu && !mirror_piece(storage, byte / PIECE_BYTES, err)) return false;
    from = (device->gpu ? storage->mirror : storage->body.data) + byte;
  }
  for (int i = 0; i < gb_parts_in(dtype); i++)
    parts[i] = gb_load_bits(gb_part_dtype(dtype), from, i);
  return true;
}

bool gb_tensor_get(const gb_tensor *tensor, int64_t at, uint64_t *bits, gb_error *err) {
  uint64_t parts[2];
  bool ok = gb_tensor_get_parts(tensor, at, parts, err);
  *bits = parts[0];
  return ok;
}

bool gb_tensor_get_value(const gb_tensor *tensor, int64_t index, uint64_t *bits, gb_error *err) {
  int count = gb_parts_in(tensor->view.dtype);
  uint64_t parts[2];
  bool ok = gb_tensor_get_parts(tensor, gb_layout_offset(&tensor->view.layout, index / count),
                                parts, err);
  *bits = parts[index % count];
  return ok;
}

bool gb_tensor_set(const gb_tensor *tensor, int64_t at, const uint64_t parts[2], gb_error *err) {
  gb_storage *storage = tensor->storage;
  gb_dtype dtype = tensor->view.dtype;
  size_t byte = byte_in_storage(tensor, at), size = (size_t)gb_dtype_bytes(dtype);
  element packed = {0};
  for (int i = 0; i < gb_parts_in(dtype); i++)
    gb_store_bits(gb_part_dtype(dtype), &packed, i, parts[i]);
  if (storage->mirror) memcpy(storage->mirror + byte, &packed, size);
  return storage->device->ops->upload(storage->device, storage->body.data + byte, &packed, size,
                                      err);
}

bool gb_tensor_sweep(const gb_tensor *tensor, gb_sweep sweep, gb_tally *tally, gb_error *err) {
  sweep.a = tensor->view;
  return gb_device_sweep(gb_tensor_device(tensor), sweep, tally, err);
}

/* Both are compact and of one dtype, and one of them is on the host. */
static bool transfer(const gb_tensor *to, const gb_tensor *from, gb_error *err) {
  size_t bytes = (size_t)gb_tensor_bytes(from);
  gb_device *target = gb_tensor_device(to), *source = gb_tensor_device(from);
  if (!bytes) return true;
  if (source->gpu) return source->ops->download(source, to->view.data, from->view.data, bytes, err);
  target->epoch++;
  return target->ops->upload(target, to->view.data, from->view.data, bytes, err);
}

static bool copy_through(gb_heap *heap, const gb_tensor *to, const gb_tensor *from,
                         gb_device *device, gb_error *err) {
  gb_tensor staged;
  if (!gb_tensor_snapshot(heap, from, device, from->view.dtype, &staged, err)) return false;
  bool ok = gb_tensor_copy(heap, to, &staged, err);
  gb_tensor_release(&staged);
  return ok;
}

static bool has_real_parts(const gb_view *to, const gb_view *from) {
  return gb_is_complex(to->dtype) && !gb_is_pair(from->dtype) &&
         gb_layout_count(&to->layout) == gb_layout_count(&from->layout);
}

bool gb_can_copy(const gb_view *to, const gb_view *from) {
  return gb_view_values(to) == gb_view_values(from) || has_real_parts(to, from);
}

static bool convert(gb_device *device, gb_view to, gb_view from, gb_error *err) {
  if (has_real_parts(&to, &from)) {
    if (!gb_device_sweep(device, (gb_sweep){GB_SWEEP_SET, to}, NULL, err)) return false;
    to = gb_view_complex_part(&to, 0);
  }
  return gb_device_sweep(device, (gb_sweep){GB_SWEEP_CONVERT, to, from}, NULL, err);
}

bool gb_tensor_copy(gb_heap *heap, const gb_tensor *to, const gb_tensor *from, gb_error *err) {
  gb_device *target = gb_tensor_device(to), *source = gb_tensor_device(from);
  if (to->storage == from->storage) return copy_through(heap, to, from, source, err);
  if (target == source) return convert(target, to->view, from->view, err);
  if (!gb_layout_is_compact(&from->view.layout)) return copy_through(heap, to, from, source, err);
  if (!gb_layout_is_compact(&to->view.layout) || to->view.dtype != from->view.dtype)
    return copy_through(heap, to, from, target, err);
  return transfer(to, from, err);
}

bool gb_tensor_snapshot(gb_heap *heap, const gb_tensor *from, gb_device *device, gb_dtype dtype,
                        gb_tensor *copy, gb_error *err) {
  gb_layout layout;
  if (!gb_layout_converted(&from->view, dtype, &layout, err) ||
      !gb_tensor_make_internal(heap, device, dtype, &layout, copy, err))
    return false;
  if (gb_tensor_copy(heap, copy, from, err)) return true;
  gb_tensor_release(copy);
  return false;
}
