/* Sorted copies, for outputs whose order does not matter. */
#pragma once

#include "runtime/tensor/tensor.h"

/* A compact internal copy on `device`, rising, with NaN last. The caller releases it even after a
 * failure. */
bool gb_sorted_copy(gb_heap *heap, const gb_tensor *from, gb_device *device, gb_tensor *copy,
                    gb_error *err);
