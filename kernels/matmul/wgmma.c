/* The launcher of `wgmma`: chooses the tile, and describes the operands to the copy engine. */
#include "kernels/matmul/wgmma.h"
#include "kernels/matmul/algo.h"

#include "runtime/core/dtype.h"

#include <stdio.h>
#include <string.h>

extern const gb_embedded gb_wgmma_fatbin;

static bool available(gb_device *device, gb_error *err) {
  if (!gb_needs_sm(device, 90, err)) return false;
  if (device->info.sm != 90) return gb_fail(err, "it runs on sm_90 only");
  return device->dry || gb_embedded_size(&gb_wgmma_fatbin) ||
         gb_fail(err, "this gbrun was not built for sm_90");
}

static bool plan(gb_device *device, const gb_product *product, size_t *workspace_bytes,
                 gb_error *err) {
  gb_plain_product plain;
  if ((product->a.dtype != GB_F16 && product->a.dtype != GB_BF16) ||
      product->compute != GB_COMPUTE_F32)
    return gb_fail(err, "it takes f16 and bf16, summed in f32");
  if (!gb_product_as_plain(product, &plain, err)) return false;
  if (!gb_lines_are_aligned(&product->a, &plain.a, 16) ||
      !gb_lines_are_aligned(&product->b, &plain.b, 16))
    return gb_fail(err,
                   "the copy engine needs the rows of a and b to start at multiples of 16 bytes");
  return (product->m | product->n | product->k | product->batch) < 1 << 30 ||
         gb_fail(err, "it needs sizes below 2^30");
}

typedef struct {
  int rows, columns, cluster;
  double clocks; /* that an SM needs for 64 of k */
} tiling;

/* The one whose waves of tiles end soonest. */
static tiling choose_tiling(const gb_device *device, const gb_product *product) {
  static const tiling tilings[] = {{128, 256, 2, 1024},
                                   {128, 256, 1, 1035},
                                   {128, 128, 1, 570},
                                   {64, 128, 1, 350},
                                   {64, 64, 1, 220}};

  tiling best = tilings[0];
  double shortest = INFINITY;
  for (size_t i = 0; i < GB_COUNT(tilings); i++) {
    tiling t = tilings[i];
    double time = t.clocks * (double)gb_cdiv(gb_tile_count(product, t.rows * t.cluster, t.columns),
                                             device->info.sm_count / t.cluster);
    if (time >= shortest) continue;
    shortest = time;
    best = t;
  }
  return best;
}

static bool describe(gb_device *device, const gb_operand *operand, const gb_plain *plain,
                     int64_t batch, int box_lines, unsigned char *to, gb_error *err) {
  enum { SWIZZLE_128 = 3 };
  bool one = !operand->batch_stride;
  gb_layout layout = {3,
                      {one ? 1 : batch, plain->lines, plain->length},
                      {one ? plain->leading : operand->batch_stride, plain->leading, 1}};
  gb_tensor_map_spec spec = {
      {operand->data, operand->dtype, layout}, {1, box_lines, 64}, .swizzle = SWIZZLE_128};
  gb_tensor_map map;
  if (!gb_gpu_tensor_map(device, &spec, &map, err)) return false;
  memcpy(to, map.bytes, sizeof map.bytes);
  return true;
}

static bool run(gb_device *device, const gb_product *product, char *workspace, gb_error *err) {
  gb_plain_product plain;
  tiling t = choose_tiling(device, product);
  gb_wgmma_params params = {.product = gb_tiled(product, t.rows * t.cluster, t.columns)};
  if (!gb_product_as_plain(product, &plain, err)) return false;
  /* The engine stores whole 16-byte chunks, which would spill into the padding of a ragged row. */
  params.has_c_map = product->c.dtype != GB_F32 &&
                     gb_lines_are_aligned(&product->c, &plain.c, 16) && product->n % 8 == 0;
  /* It is also slow to fill a box with zeros. The rows of a panel past m may hold anything. */
  params.a_lines = plain.a.by_rows ? (int)gb_min(64, product->m) : 64;
  if (!describe(device, &product->a, &plain.a, product->batch, params.a_lines, params.a, err) ||
      !describe(device, &product->b, &plain.b, product->batch, 64, params.b, err) ||
      (params.has_c_map &&
       !describe(device, &product->c, &plain.c, product->batch, 16, params.c, err)))
    return false;
  char symbol[64];
  snprintf(symbol, sizeof symbol, "gb_wgmma_%s_%dx%d_%s", gb_dtype_names[product->a.dtype], t.rows,
           t.columns, gb_transposes_name(&plain));
  int64_t clusters = gb_min(params.product.tiles.count, device->info.sm_count / t.cluster);
  gb_launch launch = {.grid = {clusters * t.cluster},
                      .block = {128 + 2 * t.rows},
                      .cluster = {t.cluster},
                      .shared = GB_WGMMA_SHARED_BYTES};
  return gb_builtin_launch(device, &gb_wgmma_fatbin, symbol, launch, (void *[]){&params}, err);
}

const gb_matmul_algo gb_matmul_wgmma = {available, plan, run};
