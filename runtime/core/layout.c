#include "runtime/core/layout.h"

#include "runtime/core/dtype.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static gb_layout_text list_text(const int64_t *values, int count) {
  gb_layout_text out = {"["};
  size_t used = 1;
  for (int i = 0; i < count; i++)
    used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64, i ? ", " : "",
                             values[i]);
  out.text[used] = ']';
  return out;
}

gb_layout_text gb_layout_shape_text(const gb_layout *layout) {
  return list_text(layout->shape, layout->rank);
}

void gb_layout_indices(const gb_layout *layout, int64_t index, int64_t *indices) {
  for (int d = layout->rank - 1; d >= 0; d--) {
    indices[d] = index % layout->shape[d];
    index /= layout->shape[d];
  }
}

gb_layout_text gb_layout_index_text(const gb_layout *layout, int64_t index) {
  int64_t indices[GB_MAX_RANK] = {0};
  gb_layout_indices(layout, index, indices);
  return list_text(indices, layout->rank);
}

bool gb_layout_make(gb_layout *layout, int rank, const int64_t *shape, const int64_t *strides,
                    gb_error *err) {
  if (rank > GB_MAX_RANK)
    return gb_fail(err, "a tensor has at most %d dimensions, not %d", GB_MAX_RANK, rank);
  *layout = (gb_layout){.rank = rank};
  double count = 1, span = 1;
  for (int d = 0; d < rank; d++) {
    if (shape[d] < 0)
      return gb_fail(err, "shape %s has a negative size", list_text(shape, rank).text);
    if (strides && strides[d] < 0)
      return gb_fail(err, "strides %s has a negative stride", list_text(strides, rank).text);
    layout->shape[d] = shape[d];
    layout->strides[d] = strides ? strides[d] : 0;
    count *= shape[d] ? (double)shape[d] : 1;
    span += (double)layout->strides[d] * (shape[d] > 1 ? (double)shape[d] - 1 : 1);
  }
  if (count > (double)GB_MAX_ELEMENTS || span > (double)GB_MAX_ELEMENTS)
    return gb_fail(err, "the size of shape %s%s overflows: the limit is 2^56 elements",
                   list_text(shape, rank).text, strides ? " with its strides" : "");
  if (!strides) *layout = gb_layout_compacted(layout);
  return true;
}

gb_layout gb_layout_flat(int64_t count) { return (gb_layout){1, {count}, {1}}; }

gb_layout gb_layout_compacted(const gb_layout *layout) {
  gb_layout compact = *layout;
  int64_t stride = 1;
  for (int d = layout->rank - 1; d >= 0; d--) {
    compact.strides[d] = stride;
    stride *= layout->shape[d] ? layout->shape[d] : 1;
  }
  return compact;
}

gb_layout gb_layout_collapsed(const gb_layout *layout) {
  int64_t count = gb_layout_count(layout);
  if (count <= 1) return gb_layout_flat(count);
  gb_layout out = {0};
  for (int d = 0; d < layout->rank; d++) {
    if (layout->shape[d] == 1) continue;
    if (!out.rank || out.strides[out.rank - 1] != layout->shape[d] * layout->strides[d])
      out.shape[out.rank++] = 1;
    out.shape[out.rank - 1] *= layout->shape[d];
    out.strides[out.rank - 1] = layout->strides[d];
  }
  return out;
}

int64_t gb_layout_count(const gb_layout *layout) {
  int64_t count = 1;
  for (int d = 0; d < layout->rank; d++) count *= layout->shape[d];
  return count;
}

int64_t gb_layout_span(const gb_layout *layout) {
  int64_t count = gb_layout_count(layout);
  return count ? gb_layout_offset(layout, count - 1) + 1 : 0;
}

bool gb_layout_is_compact(const gb_layout *layout) {
  gb_layout simple = gb_layout_collapsed(layout);
  return simple.rank == 1 && simple.strides[0] == 1;
}

/* Nothing overlaps if each stride steps over all that the smaller strides reach. */
bool gb_layout_may_overlap(const gb_layout *layout) {
  gb_layout simple = gb_layout_collapsed(layout);
  for (int d = 0; d < simple.rank; d++) {
    int64_t reach = 0;
    for (int other = 0; other < simple.rank; other++)
      if (other != d && simple.strides[other] <= simple.strides[d])
        reach += simple.strides[other] * (simple.shape[other] - 1);
    if (simple.strides[d] <= reach) return true;
  }
  return false;
}

bool gb_layout_same_shape(const gb_layout *a, const gb_layout *b) {
  return a->rank == b->rank && memcmp(a->shape, b->shape, sizeof(int64_t) * (size_t)a->rank) == 0;
}

bool gb_layout_same_offsets(const gb_layout *a, const gb_layout *b) {
  gb_layout x = gb_layout_collapsed(a), y = gb_layout_collapsed(b);
  return gb_layout_same_shape(&x, &y) && memcmp(x.strides, y.strides, sizeof x.strides) == 0;
}

int64_t gb_view_values(const gb_view *view) {
  return gb_layout_count(&view->layout) * gb_parts_in(view->dtype);
}

gb_view gb_view_complex_part(const gb_view *view, int part) {
  gb_view parts = {view->data, gb_part_dtype(view->dtype), view->layout};
  if (part && parts.data) parts.data += gb_dtype_bytes(parts.dtype);
  for (int d = 0; d < parts.layout.rank; d++) parts.layout.strides[d] *= 2;
  return parts;
}

bool gb_layout_converted(const gb_view *from, gb_dtype to, gb_layout *layout, gb_error *err) {
  bool unpacks = from->dtype == GB_E2M1X2, packs = to == GB_E2M1X2;
  if (gb_is_complex(from->dtype) ? !gb_is_complex(to) : unpacks && gb_is_complex(to))
    return gb_fail(err,
                   "%s cannot be converted to %s; copy_from takes its parts into a real tensor "
                   "with twice the elements",
                   gb_dtype_names[from->dtype], gb_dtype_names[to]);
  gb_layout sizes = from->layout.rank || packs == unpacks ? from->layout : gb_layout_flat(1);
  if (unpacks && !packs) sizes.shape[sizes.rank - 1] *= 2;
  if (packs && !unpacks) {
    if (sizes.shape[sizes.rank - 1] % 2)
      return gb_fail(err, "e2m1x2 packs two values in a byte, so shape %s needs an even last size",
                     gb_layout_shape_text(&from->layout).text);
    sizes.shape[sizes.rank - 1] /= 2;
  }
  *layout = gb_layout_compacted(&sizes);
  return true;
}
