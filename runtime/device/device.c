#include "runtime/device/device.h"

#include "runtime/core/dtype.h"
#include "runtime/core/units.h"

json_t *gb_device_json(const char *kind, const gb_device_info *info) {
  json_t *json = json_pack("{ss so}", "kind", kind, "name", gb_json_text(info->name));
  gb_json_set_integer(json, "sm", info->sm);
  gb_json_set_integer(json, "sm_count", info->sm_count);
  gb_json_set_integer(json, "l2_bytes", info->l2_bytes);
  gb_json_set_integer(json, "memory_bytes", info->memory_bytes);
  gb_json_set_number(json, "peak_bytes_per_s", info->peak_bytes_per_s);
  if (!info->driver_version) return json;
  gb_json_set_integer(json, "ordinal", info->ordinal);
  gb_json_set_text(json, "uuid", info->uuid);
  json_object_set_new(
      json, "driver",
      json_sprintf("%d.%d", info->driver_version / 1000, info->driver_version % 1000 / 10));
  json_object_set_new(
      json, "toolkit",
      json_sprintf("%d.%d", info->toolkit_version / 1000, info->toolkit_version % 1000 / 10));
  return json;
}

void gb_device_close(gb_device *device) {
  if (!device) return;
  if (device->scratch.address) device->ops->release(device, &device->scratch);
  device->scratch = (gb_block){0};
  gb_list_free(&device->moves);
  device->ops->close(device);
}

void *gb_device_attachment(gb_device *device, size_t bytes,
                           void (*release)(gb_device *device, void *object)) {
  GB_EACH (attachment, device->attachments)
    if (attachment->release == release) return attachment->object;
  void *object = gb_alloc(1, bytes);
  gb_list_push(&device->attachments, (gb_attachment){release, object});
  return object;
}

void gb_device_detach(gb_device *device) {
  GB_EACH (attachment, device->attachments) {
    attachment->release(device, attachment->object);
    free(attachment->object);
  }
  gb_list_free(&device->attachments);
}

char *gb_device_locate(const gb_device *device, char *address) {
  GB_EACH (move, device->moves) {
    uintptr_t offset = (uintptr_t)address - (uintptr_t)move->from;
    if (offset < move->bytes) return move->to + offset;
  }
  return address;
}

char *gb_device_home_of(const gb_device *device, char *address) {
  GB_EACH (move, device->moves) {
    uintptr_t offset = (uintptr_t)address - (uintptr_t)move->to;
    if (offset < move->bytes) return move->from + offset;
  }
  return address;
}

static bool only_moves_bits(const gb_sweep *sweep) {
  bool copies = sweep->op == GB_SWEEP_CONVERT || sweep->op == GB_SWEEP_SWAP;
  return copies ? sweep->a.dtype == sweep->b.dtype
                : sweep->op == GB_SWEEP_SET || sweep->op == GB_SWEEP_DIGEST;
}

/* Adds a last dimension of 2, if there is room for one. */
static bool add_parts(gb_layout *layout, int64_t stride) {
  *layout = gb_layout_collapsed(layout);
  if (layout->rank == GB_MAX_RANK) return false;
  layout->shape[layout->rank] = 2;
  layout->strides[layout->rank++] = stride;
  return true;
}

static bool split_view(gb_view *view, gb_error *err) {
  if (!gb_is_pair(view->dtype)) return true;
  for (int d = 0; d < view->layout.rank; d++) view->layout.strides[d] *= 2;
  if (!add_parts(&view->layout, 1))
    return gb_fail(err, "a %s tensor with such strides has at most %d dimensions",
                   gb_dtype_names[view->dtype], GB_MAX_RANK - 1);
  view->dtype = gb_part_dtype(view->dtype);
  return true;
}

/* Devices know no pair dtypes: here their views become views of the parts. */
static bool split_pairs(gb_sweep *sweep, gb_error *err) {
  if (!gb_is_pair(sweep->a.dtype) && !gb_is_pair(sweep->b.dtype)) return true;
  if (gb_sweep_reads_b(sweep->op) && gb_view_values(&sweep->a) != gb_view_values(&sweep->b))
    return gb_fail(err, "%s %s and %s %s differ in their number of values",
                   gb_dtype_names[sweep->a.dtype], gb_layout_shape_text(&sweep->a.layout).text,
                   gb_dtype_names[sweep->b.dtype], gb_layout_shape_text(&sweep->b.layout).text);
  if (sweep->a.dtype == GB_E2M1X2 && only_moves_bits(sweep)) {
    sweep->a.dtype = sweep->b.dtype = GB_U8;
    sweep->bits = (sweep->bits & 15) * 0x11;
    return true;
  }
  sweep->paired = gb_is_pair(sweep->a.dtype);
  sweep->is_complex = gb_is_complex(sweep->b.dtype);
  if (sweep->paired && sweep->op == GB_SWEEP_RAMP) sweep->range *= 2;
  for (int i = 0; sweep->paired && sweep->op != GB_SWEEP_REDRAW && i < 2; i++)
    add_parts(&sweep->factors[i].layout, 0);
  return split_view(&sweep->a, err) && split_view(&sweep->b, err);
}

/* An operation that only moves bits takes them eight bytes at a time. */
static void widen(gb_sweep *sweep) {
  int bytes = gb_dtype_bytes(sweep->a.dtype);
  if (!only_moves_bits(sweep) || !gb_sweep_is_flat(sweep) || sweep->count * bytes % 8) return;
  uint64_t mask = gb_dtype_mask(sweep->a.dtype);
  sweep->bits = (sweep->bits & mask) * (~0ULL / mask);
  sweep->count = sweep->count * bytes / 8;
  sweep->a.dtype = sweep->b.dtype = GB_U64;
  sweep->a.layout = sweep->b.layout = gb_layout_flat(sweep->count);
}

/* A fill goes by address where elements share one, so each address need be visited only once. */
static void skip_repeats(gb_sweep *sweep) {
  gb_layout *layout = &sweep->a.layout;
  for (int d = 0; d < layout->rank; d++)
    if (!layout->strides[d]) layout->shape[d] = 1;
  sweep->count = gb_layout_count(layout);
}

bool gb_device_sweep(gb_device *device, gb_sweep sweep, gb_tally *tally, gb_error *err) {
  if (tally) *tally = gb_tally_empty();
  if (!split_pairs(&sweep, err)) return false;
  sweep.count = gb_layout_count(&sweep.a.layout);
  if (!sweep.count) return true;
  sweep.a.layout = gb_layout_collapsed(&sweep.a.layout);
  sweep.b.layout = gb_layout_collapsed(&sweep.b.layout);
  sweep.a.data = gb_device_locate(device, sweep.a.data);
  sweep.b.data = gb_device_locate(device, sweep.b.data);
  widen(&sweep);
  if (gb_sweep_writes(sweep.op)) {
    sweep.overlaps = gb_layout_may_overlap(&sweep.a.layout);
    if (sweep.overlaps && sweep.op <= GB_SWEEP_RAMP) skip_repeats(&sweep);
    device->epoch++;
  }
  return device->ops->sweep(device, &sweep, tally, err);
}

bool gb_device_scratch(gb_device *device, size_t bytes, char **address, gb_error *err) {
  if (device->scratch.bytes < bytes) {
    gb_block larger;
    if (!device->ops->allocate(device, bytes, false, &larger, err)) return false;
    if (device->scratch.address) device->ops->release(device, &device->scratch);
    device->scratch = larger;
  }
  *address = device->scratch.address;
  return true;
}

bool gb_device_out_of_memory(const gb_device *device, size_t bytes, gb_error *err) {
  bool ever = bytes <= (size_t)device->info.memory_bytes;
  return gb_fail_because(err, GB_CAUSE_NO_MEMORY, "out of memory: %s is %s %s (%s in all)",
                         gb_bytes_text((double)bytes).text,
                         ever ? "more than is free on" : "too large for", device->info.name,
                         gb_bytes_text((double)device->info.memory_bytes).text);
}
