/* Where a tensor's elements lie: a shape, strides in elements, and a view that adds the address. */
#pragma once

#include "runtime/core/element.h"
#include "runtime/core/error.h"

enum { GB_MAX_RANK = 8 };
/* No count, stride or span goes beyond this, so that sizes in bytes cannot overflow. */
#define GB_MAX_ELEMENTS (INT64_C(1) << 56)

typedef struct {
  int rank;
  int64_t shape[GB_MAX_RANK], strides[GB_MAX_RANK];
} gb_layout;

/* Owns nothing. `data` is an address on whichever device holds the elements. */
typedef struct {
  char *data;
  gb_dtype dtype;
  gb_layout layout;
} gb_view;

/* The offset of the element that is number `index` in row-major order. */
GB_SHARED int64_t gb_layout_offset(const gb_layout *layout, int64_t index) {
  int64_t offset = 0;
  for (int d = layout->rank - 1; d > 0; d--) {
    int64_t outer = index / layout->shape[d];
    offset += (index - outer * layout->shape[d]) * layout->strides[d];
    index = outer;
  }
  return layout->rank ? offset + index * layout->strides[0] : 0;
}

/* Checks the sizes. `strides` may be NULL for a compact row-major layout. */
bool gb_layout_make(gb_layout *layout, int rank, const int64_t *shape, const int64_t *strides,
                    gb_error *err);
gb_layout gb_layout_flat(int64_t count);
/* The same shape, row-major with no gaps. */
gb_layout gb_layout_compacted(const gb_layout *layout);
/* The same elements in the same order, in as few dimensions as possible. */
gb_layout gb_layout_collapsed(const gb_layout *layout);

int64_t gb_layout_count(const gb_layout *layout);
/* Elements from the first to the last, gaps included. */
int64_t gb_layout_span(const gb_layout *layout);
bool gb_layout_is_compact(const gb_layout *layout);
/* True if two indices may share an address, as they do in a broadcast. */
bool gb_layout_may_overlap(const gb_layout *layout);
bool gb_layout_same_shape(const gb_layout *a, const gb_layout *b);
/* Whether they have the same offsets in the same order, whatever their shapes. */
bool gb_layout_same_offsets(const gb_layout *a, const gb_layout *b);
void gb_layout_indices(const gb_layout *layout, int64_t index, int64_t *indices);

/* How many values it holds: two for each element of a pair dtype. */
int64_t gb_view_values(const gb_view *view);
/* The real (0) or imaginary (1) parts of a complex view. */
gb_view gb_view_complex_part(const gb_view *view, int part);
/* The compact layout of its values in another dtype. The last size of an e2m1x2 counts bytes, so it
 * doubles or halves. Fails where values would be lost. */
bool gb_layout_converted(const gb_view *from, gb_dtype to, gb_layout *layout, gb_error *err);

typedef struct {
  char text[GB_MAX_RANK * 22 + 4];
} gb_layout_text;

/* "[3, 4]": the shape, and the indices of element number `index`. */
gb_layout_text gb_layout_shape_text(const gb_layout *layout);
gb_layout_text gb_layout_index_text(const gb_layout *layout, int64_t index);
