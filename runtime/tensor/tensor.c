#include "runtime/tensor/tensor.h"

#include "runtime/core/dtype.h"
#include "runtime/tensor/naming.h"

#include <inttypes.h>
#include <stdio.h>

/* A signalling NaN where the dtype has one, so that a stray read spoils the answer and a stray
 * update changes the bits. It differs between tensors, so that copying one band to another shows.
 */
static uint64_t paint_for(gb_dtype dtype, int ordinal) {
  uint64_t tag = 1 + (uint64_t)ordinal % 63;
  switch (gb_part_dtype(dtype)) {
  case GB_E2M1: return 9 + tag % 6;
  case GB_F64: return 0x7FF4A5A5A5A5A500ULL | tag;
  case GB_F32: return 0x7FA5A500 | tag;
  case GB_F16: return 0x7D00 | tag;
  case GB_BF16: return 0x7F80 | tag;
  default: return (0xC3C3C3C3C3C3C3C0ULL | tag) & gb_dtype_mask(dtype);
  }
}

gb_view gb_view_spanned(const gb_view *view) {
  return (gb_view){view->data, view->dtype, gb_layout_flat(gb_layout_span(&view->layout))};
}

gb_tensor gb_elements_of(gb_storage *storage) {
  bool broadcast = gb_layout_may_overlap(&storage->body.layout);
  return (gb_tensor){storage, broadcast ? gb_view_spanned(&storage->body) : storage->body};
}

bool gb_views_intersect(const gb_view *a, const gb_view *b) {
  if (!a->data || !b->data || !gb_layout_count(&a->layout) || !gb_layout_count(&b->layout))
    return false;
  if ((uintptr_t)a->data > (uintptr_t)b->data) return gb_views_intersect(b, a);
  uintptr_t reach = gb_layout_is_compact(&a->layout) ? (uintptr_t)gb_layout_count(&a->layout) : 1;
  return (uintptr_t)b->data - (uintptr_t)a->data < reach * (uintptr_t)gb_dtype_bytes(a->dtype);
}

typedef struct {
  uintptr_t from, to;
} extent;

static extent extent_of(const gb_view *view) {
  int64_t size = gb_dtype_bytes(view->dtype);
  extent bytes = {(uintptr_t)view->data, (uintptr_t)view->data + (uintptr_t)size};
  for (int d = 0; d < view->layout.rank; d++) {
    int64_t reach = (view->layout.shape[d] - 1) * view->layout.strides[d] * size;
    *(reach < 0 ? &bytes.from : &bytes.to) += (uintptr_t)reach;
  }
  return bytes;
}

bool gb_tensors_may_overlap(const gb_tensor *a, const gb_tensor *b) {
  if (gb_tensor_device(a) != gb_tensor_device(b) || !gb_tensor_count(a) || !gb_tensor_count(b))
    return false;
  extent x = extent_of(&a->view), y = extent_of(&b->view);
  return x.from < y.to && y.from < x.to;
}

bool gb_storage_paint(gb_storage *storage, gb_error *err) {
  gb_sweep bands = {GB_SWEEP_SET, storage->bands, .bits = storage->paint};
  gb_sweep gaps = {GB_SWEEP_SET, gb_view_spanned(&storage->body), .bits = storage->paint};
  return gb_device_sweep(storage->device, bands, NULL, err) &&
         (gb_layout_is_compact(&storage->body.layout) ||
          gb_device_sweep(storage->device, gaps, NULL, err));
}

gb_tensor gb_tensor_over(gb_heap *heap, gb_device *device, gb_view view, const char *name) {
  gb_storage *storage = gb_alloc(1, sizeof *storage);
  *storage = (gb_storage){.next = heap->first,
                          .link = &heap->first,
                          .device = device,
                          .body = view,
                          .lifetime = heap->lifetime,
                          .references = 1,
                          .serial = heap->serial++};
  if (heap->first) heap->first->link = &storage->next;
  heap->first = storage;
  if (name) snprintf(storage->label.name, sizeof storage->label.name, "'%.60s'", name);
  return (gb_tensor){storage, view};
}

static bool runs_backwards(const gb_view *view) {
  for (int d = 0; d < view->layout.rank; d++)
    if (view->layout.strides[d] < 0) return true;
  return false;
}

bool gb_view_of_foreign(gb_view *view, int rank, const int64_t *shape, const int64_t *strides,
                        gb_error *err) {
  int64_t lengths[GB_MAX_RANK] = {0};
  if (rank < 0) return gb_fail(err, "its rank is negative");
  for (int d = 0; d < rank && d < GB_MAX_RANK; d++)
    lengths[d] = shape[d] < 2 ? 0 : strides[d] == INT64_MIN ? INT64_MAX : llabs(strides[d]);
  if (!gb_layout_make(&view->layout, rank, shape, lengths, err)) return false;
  /* No step is taken along a dimension of 1, but PyTorch reads a memory format from its stride. */
  gb_layout compact = gb_layout_compacted(&view->layout);
  for (int d = 0; d < rank; d++) {
    bool is_kept = shape[d] > 1 || (strides[d] >= 0 && strides[d] <= GB_MAX_ELEMENTS);
    view->layout.strides[d] = is_kept ? strides[d] : compact.strides[d];
  }
  if (!view->data && gb_layout_count(&view->layout)) return gb_fail(err, "its address is NULL");
  return (uintptr_t)view->data % (uintptr_t)gb_dtype_bytes(gb_part_dtype(view->dtype)) == 0 ||
         gb_fail(err, "its address is not a multiple of the size of %s",
                 gb_dtype_names[view->dtype]);
}

/* The gaps of foreign memory may be another tensor's. */
static bool holds(const gb_storage *storage, const gb_view *view) {
  const gb_view *body = &storage->body;
  if (storage->internal || !view->data || body->dtype != view->dtype) return false;
  if (storage->foreign && !gb_layout_is_compact(&body->layout))
    return body->data == view->data && gb_layout_same_shape(&body->layout, &view->layout) &&
           gb_layout_same_offsets(&body->layout, &view->layout);
  uintptr_t size = (uintptr_t)gb_dtype_bytes(view->dtype),
            offset = (uintptr_t)view->data - (uintptr_t)body->data,
            room = (uintptr_t)gb_layout_span(&body->layout) * size;
  return !runs_backwards(view) && offset < room &&
         (uintptr_t)gb_layout_span(&view->layout) * size <= room - offset;
}

gb_tensor gb_tensor_wrap(gb_heap *heap, gb_device *device, gb_view view, const char *name) {
  for (gb_storage *storage = heap->first; storage; storage = storage->next)
    if (storage->device == device && holds(storage, &view))
      return gb_tensor_share(&(gb_tensor){storage, view});
  gb_tensor tensor = gb_tensor_over(heap, device, view, name);
  tensor.storage->foreign = true;
  return tensor;
}

static bool check_offset(int64_t offset, gb_dtype dtype, gb_error *err) {
  if (offset < 0 || offset > GB_MAX_ELEMENTS)
    return gb_fail(err, "offset %" PRId64 " is %s", offset, offset < 0 ? "negative" : "too large");
  return offset % gb_dtype_bytes(dtype) == 0 ||
         gb_fail(err, "offset %" PRId64 " is not a multiple of the %d bytes of %s", offset,
                 gb_dtype_bytes(dtype), gb_dtype_names[dtype]);
}

void gb_storage_number(gb_heap *heap, gb_storage *storage) {
  heap->made++;
  storage->label.numbered = !*storage->label.name;
  if (storage->label.numbered)
    snprintf(storage->label.name, sizeof storage->label.name, "%stensor %d",
             heap->lifetime == GB_FOR_SCRIPT ? "kept " : "", heap->made);
}

bool gb_storage_add_bands(const gb_heap *heap, gb_storage *storage, int64_t band, gb_error *err) {
  const gb_view *body = &storage->body;
  int64_t size = gb_dtype_bytes(body->dtype), rows = storage->block.guarded ? 1 : 2;
  storage->paint = paint_for(body->dtype, heap->made + 31 * (int)heap->lifetime);
  storage->bands =
      (gb_view){body->data - band,
                body->dtype,
                {2, {rows, band / size}, {band / size + gb_layout_span(&body->layout), 1}}};
  /* Painting is GPU work, which would count toward a sample that is being taken. */
  storage->painted = !storage->device->timed;
  return !storage->painted || gb_storage_paint(storage, err);
}

static void note_peak(gb_heap *heap) {
  int64_t bytes = 0;
  for (const gb_storage *s = heap->first; s; s = s->next)
    if (s->serial >= heap->watch.from && s->device == heap->watch.device && s->block.address)
      bytes += gb_layout_span(&s->body.layout) * gb_dtype_bytes(s->body.dtype);
  if (bytes > heap->watch.peak) heap->watch.peak = bytes;
}

bool gb_tensor_make(gb_heap *heap, const gb_tensor_spec *spec, gb_tensor *tensor, gb_error *err) {
  if (!check_offset(spec->offset, spec->dtype, err)) return false;
  gb_device *device = spec->device;
  int64_t size = gb_dtype_bytes(spec->dtype), bytes = gb_layout_span(&spec->layout) * size;
  int64_t band = spec->internal || device->sanitized ? 0 : GB_BAND_BYTES,
          start = band + spec->offset;
  bool guarded = heap->guard && !spec->internal;
  gb_block block;
  if (!device->ops->allocate(device, (size_t)(start + bytes + band), guarded, &block, err))
    return gb_fail_within(err, "cannot allocate %s %s: ", gb_dtype_names[spec->dtype],
                          gb_layout_shape_text(&spec->layout).text);
  if (guarded) {
    start = (int64_t)block.bytes - bytes;
    if (spec->has_offset) start -= (start - spec->offset) % 16;
  }
  *tensor = gb_tensor_over(heap, device,
                           (gb_view){block.address + start, spec->dtype, spec->layout}, spec->name);
  gb_storage *storage = tensor->storage;
  storage->block = block;
  storage->internal = spec->internal;
  if (device == heap->watch.device) note_peak(heap);
  if (spec->internal) return true;

  gb_storage_number(heap, storage);
  if (gb_storage_add_bands(heap, storage, band, err)) return true;
  gb_tensor_release(tensor);
  return false;
}

bool gb_tensor_make_internal(gb_heap *heap, gb_device *device, gb_dtype dtype,
                             const gb_layout *layout, gb_tensor *tensor, gb_error *err) {
  gb_tensor_spec spec = {device, dtype, gb_layout_compacted(layout), .internal = true};
  return gb_tensor_make(heap, &spec, tensor, err);
}

gb_tensor gb_tensor_share(const gb_tensor *tensor) {
  tensor->storage->references++;
  return *tensor;
}

bool gb_tensor_view(const gb_tensor *tensor, const gb_layout *layout, int64_t offset,
                    gb_tensor *view, gb_error *err) {
  if (!check_offset(offset, tensor->view.dtype, err)) return false;
  const gb_view *body = &tensor->storage->body;
  int64_t size = gb_dtype_bytes(body->dtype);
  int64_t room = gb_layout_span(&body->layout) * size - (tensor->view.data - body->data);
  int64_t reach = offset + gb_layout_span(layout) * size;
  if (reach > room)
    return gb_fail(err, "a view of shape %s reaches %" PRId64 " bytes into %s, which has %" PRId64,
                   gb_layout_shape_text(layout).text, reach, gb_tensor_describe(tensor).text, room);
  *view = gb_tensor_share(tensor);
  view->view.data += offset;
  view->view.layout = *layout;
  return true;
}

void gb_storage_abandon(gb_storage *storage) {
  if (!storage->link) return;
  *storage->link = storage->next;
  if (storage->next) storage->next->link = storage->link;
  storage->link = NULL;
  if (storage->block.address) storage->device->ops->release(storage->device, &storage->block);
  if (storage->loan.give_back) storage->loan.give_back(storage->loan.lender, storage->loan.id);
  free(storage->mirror);
  free(storage->mirror_epochs);
}

void gb_tensor_release(gb_tensor *tensor) {
  gb_storage *storage = tensor->storage;
  tensor->storage = NULL;
  if (!storage || --storage->references) return;
  if (storage->attachment.object) storage->attachment.release(storage->attachment.object);
  gb_storage_abandon(storage);
  free(storage);
}

void gb_tensors_free(gb_tensors *tensors) {
  GB_EACH (tensor, *tensors) gb_tensor_release(tensor);
  gb_list_free(tensors);
}

void gb_heap_clear(gb_heap *heap, gb_lifetime lifetime) {
  for (gb_storage *storage = heap->first; storage; storage = storage->next)
    if (storage->lifetime <= lifetime) gb_storage_abandon(storage);
  heap->made = 0;
}

void gb_heap_return_loans(gb_heap *heap, uint64_t from, uint64_t to) {
  for (gb_storage *storage = heap->first; storage && storage->serial >= from;
       storage = storage->next)
    if (storage->loan.give_back && storage->lifetime == GB_FOR_CASE && storage->serial < to)
      gb_storage_abandon(storage);
}
