/* Drawing other data for inputs that someone else filled, so that it is like theirs and stays
 * valid.
 */
#pragma once

#include "runtime/case/data.h"

/* Changes the tensors in place. Floats that look like independent draws are drawn again, from their
 * own distribution or as another kind of data. The rest may have structure, and stay; unless plain
 * data would then be no new data at all, in which case their rows are rotated. */
bool gb_redraw(gb_heap *heap, const gb_tensors *inputs, gb_data data, gb_error *err);
