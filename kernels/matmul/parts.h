/* A split of k through the workspace: each part of k has its own f32 copy of C there. */
#pragma once

#include "kernels/matmul/route.h"

/* The most parts up to `most` that each get some of k, in whole steps. 0 if that is no split, or so
 * many that they are not worth their total. */
int gb_parts_up_to(int64_t most, int64_t k, int step);

size_t gb_parts_bytes(const gb_product *product, int parts);

/* Part p of matrix i is matrix i * parts + p of this. */
gb_output gb_output_for_parts(const gb_product *product, char *workspace);

/* It may start before the kernel that writes the parts has ended. */
bool gb_add_parts(gb_device *device, const gb_product *product, const gb_plain *c, int parts,
                  char *workspace, gb_error *err);
