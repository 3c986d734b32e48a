/* Moving a tensor's elements: to and from the host, and between tensors. */
#pragma once

#include "runtime/tensor/naming.h"

/* `at` is an offset in elements from the view's address. Reads come from a host mirror that any
 * work on the device invalidates, unless the memory is foreign. */
bool gb_tensor_get(const gb_tensor *tensor, int64_t at, uint64_t *bits, gb_error *err);
/* The same for each part of an element, of which gb_tensor_get gives the first. */
bool gb_tensor_get_parts(const gb_tensor *tensor, int64_t at, uint64_t parts[2], gb_error *err);
bool gb_tensor_set(const gb_tensor *tensor, int64_t at, const uint64_t parts[2], gb_error *err);
/* By the index that a sweep gives the value. */
bool gb_tensor_get_value(const gb_tensor *tensor, int64_t index, uint64_t *bits, gb_error *err);

/* Whether they have equally many values, or `from` has the real part of each of `to`. */
bool gb_can_copy(const gb_view *to, const gb_view *from);

/* Copies in row-major order, converting the dtype. The tensors are as gb_can_copy asks, and may
 * have any layouts and devices, or overlap. */
bool gb_tensor_copy(gb_heap *heap, const gb_tensor *to, const gb_tensor *from, gb_error *err);

/* A compact internal copy on `device`, shaped by gb_layout_converted, which the caller releases. */
bool gb_tensor_snapshot(gb_heap *heap, const gb_tensor *from, gb_device *device, gb_dtype dtype,
                        gb_tensor *copy, gb_error *err);

/* The same, on the device and in the dtype of `from`. */
static inline bool gb_tensor_duplicate(gb_heap *heap, const gb_tensor *from, gb_tensor *copy,
                                       gb_error *err) {
  return gb_tensor_snapshot(heap, from, gb_tensor_device(from), from->view.dtype, copy, err);
}

/* Runs a sweep with the tensor as its `a`. */
bool gb_tensor_sweep(const gb_tensor *tensor, gb_sweep sweep, gb_tally *tally, gb_error *err);
