/* The launcher of `mma`. */
#include "kernels/matmul/algo.h"

#include "runtime/core/dtype.h"

#include <stdio.h>

extern const gb_builtin gb_mma_kernels;

static bool available(gb_device *device, gb_error *err) { return gb_needs_sm(device, 80, err); }

static bool plan(gb_device *device, const gb_product *product, size_t *workspace_bytes,
                 gb_error *err) {
  gb_dtype dtype = product->a.dtype;
  if (dtype != GB_F16 && dtype != GB_BF16 && dtype != GB_I8 && product->compute != GB_COMPUTE_TF32)
    return gb_fail(err, "it takes f16, bf16, i8, and f32 with compute = \"tf32\"");
  return product->k <= INT32_MAX || gb_fail(err, "it needs k below 2^31");
}

static bool run(gb_device *device, const gb_product *product, char *workspace, gb_error *err) {
  gb_plain_product plain;
  bool copied = gb_product_as_plain(product, &plain, err) &&
                gb_lines_are_aligned(&product->a, &plain.a, 16) &&
                gb_lines_are_aligned(&product->b, &plain.b, 16) &&
                (gb_dtype_bytes(product->a.dtype) == 2 || (plain.a.by_rows && plain.b.by_rows));
  char symbol[64];
  snprintf(symbol, sizeof symbol, "gb_mma_%s%s_%s", gb_dtype_names[product->a.dtype],
           product->compute == GB_COMPUTE_F16 ? "_sums" : "",
           copied ? gb_transposes_name(&plain) : "any");
  gb_launch launch = {
      .grid = {gb_tile_count(product, 128, 128)}, .block = {128}, .shared = 96 << 10};
  gb_product tiled = gb_tiled(product, 128, 128);
  return gb_builtin_launch(device, &gb_mma_kernels, symbol, launch, (void *[]){&tiled}, err);
}

const gb_matmul_algo gb_matmul_mma = {available, plan, run};
