/* The launchers of `simt` and `split_k`, which use no tensor cores and run every product. */
#include "kernels/matmul/algo.h"
#include "kernels/matmul/sgemm.h"

#include "runtime/core/dtype.h"

#include <stdio.h>

extern const gb_builtin gb_simt_kernels, gb_sgemm_kernels;

static bool available(gb_device *device, gb_error *err) { return gb_needs_sm(device, 0, err); }

static int general_tile(const gb_device *device, const gb_product *product) {
  return gb_tile_count(product, 64, 64) >= device->info.sm_count / 2 ? 64 : 16;
}

static bool launch_general(gb_device *device, const gb_product *product, int64_t splits,
                           int64_t stretch, gb_error *err) {
  int tile = general_tile(device, product);
  char symbol[64];
  snprintf(symbol, sizeof symbol, "gb_simt_%s%s_%d",
           gb_is_fp8(product->a.dtype) ? "fp8" : gb_dtype_names[product->a.dtype],
           product->compute == GB_COMPUTE_F16 ? "_sums" : "", tile);
  gb_launch launch = {.grid = {gb_tile_count(product, tile, tile), splits}, .block = {256}};
  gb_product tiled = gb_tiled(product, tile, tile);
  return gb_builtin_launch(device, &gb_simt_kernels, symbol, launch, (void *[]){&tiled, &stretch},
                           err);
}

static bool is_in_vectors(const gb_operand *operand, const gb_plain *plain) {
  return gb_lines_are_aligned(operand, plain, 16) && plain->length % 4 == 0;
}

static bool suits_sgemm(const gb_device *device, const gb_product *product,
                        gb_plain_product *plain) {
  return product->a.dtype == GB_F32 && product->k < 1 << 30 &&
         gb_min(product->m, product->n) > (product->k > 64 ? 16 : 32) &&
         gb_tile_count(product, 16, 16) > INT64_C(3) * device->info.sm_count &&
         gb_product_as_plain(product, plain, GB_IGNORED) && is_in_vectors(&product->a, &plain->a) &&
         is_in_vectors(&product->b, &plain->b) && is_in_vectors(&product->c, &plain->c);
}

typedef struct {
  int rows, columns, teams;
  double rate; /* of a busy SM, relative to the others */
} tiling;

static int64_t shared_bytes(tiling t) {
  return t.teams * (int64_t)GB_SGEMM_TEAM_BYTES(t.rows, t.columns);
}

/* The time of the busiest SM, fitted on Hopper. An SM with 4 warps works at 0.55 of its rate and
 * with 8 at 0.8, and starting and ending costs as much as 24 of k for each team. */
static double estimate(const gb_device *device, const gb_product *product, tiling t) {
  double blocks = (double)gb_cdiv(gb_tile_count(product, t.rows, t.columns), device->info.sm_count);
  double warps = blocks * t.teams * t.rows / 16, depth = (double)product->k + 24 * t.teams;
  return blocks * t.rows * t.columns * depth / (t.rate * fmin(1, 0.3 + warps / 16));
}

static tiling choose_tiling(const gb_device *device, const gb_product *product) {
  static const tiling tilings[] = {
      {64, 128, 1, 1}, {64, 128, 4, 0.96}, {32, 64, 2, 0.85}, {32, 64, 4, 0.82}};
  tiling best = tilings[0];
  for (size_t i = 1; i < GB_COUNT(tilings); i++)
    if (shared_bytes(tilings[i]) <= device->info.max_shared_bytes &&
        estimate(device, product, tilings[i]) < estimate(device, product, best))
      best = tilings[i];
  return best;
}

static bool run_simt(gb_device *device, const gb_product *product, char *workspace, gb_error *err) {
  gb_plain_product plain;
  if (!suits_sgemm(device, product, &plain))
    return launch_general(device, product, 1, product->k, err);
  tiling t = choose_tiling(device, product);
  char symbol[64];
  snprintf(symbol, sizeof symbol, "gb_sgemm_%dx%dx%d_%s", t.rows, t.columns, t.teams,
           gb_transposes_name(&plain));
  gb_launch launch = {.grid = {gb_tile_count(product, t.rows, t.columns)},
                      .block = {INT64_C(2) * t.rows, t.teams},
                      .shared = shared_bytes(t)};
  gb_product tiled = gb_tiled(product, t.rows, t.columns);
  return gb_builtin_launch(device, &gb_sgemm_kernels, symbol, launch,
                           (void *[]){&tiled, &(float){1}}, err);
}

const gb_matmul_algo gb_matmul_simt = {available, NULL, run_simt};

typedef struct {
  int64_t count, stretch;
  gb_operand partial; /* count * batch compact matrices */
} split;

/* At least two parts where k allows, and as many more as it takes to fill the GPU. */
static split split_of(const gb_device *device, const gb_product *p) {
  int tile = general_tile(device, p);
  int64_t wanted = gb_max(
      2, gb_min(INT64_C(4) * device->info.sm_count / gb_tile_count(p, tile, tile), p->k / 128));
  int64_t stretch = gb_max(1, gb_cdiv(p->k, wanted));
  if (stretch > 16) stretch = gb_cdiv(stretch, 16) * 16;
  gb_dtype dtype = !gb_is_float(p->a.dtype) ? GB_I32 : p->a.dtype == GB_F64 ? GB_F64 : GB_F32;
  return (split){
      gb_max(1, gb_cdiv(p->k, stretch)), stretch, {NULL, {p->n}, {1}, p->m * p->n, dtype}};
}

/* Four bytes more, so that f64 sums can be aligned in any workspace. */
static bool plan_split_k(gb_device *device, const gb_product *product, size_t *workspace_bytes,
                         gb_error *err) {
  split parts = split_of(device, product);
  *workspace_bytes = (size_t)(parts.count * product->batch * parts.partial.batch_stride *
                              gb_dtype_bytes(parts.partial.dtype)) +
                     4;
  return true;
}

static bool run_split_k(gb_device *device, const gb_product *product, char *workspace,
                        gb_error *err) {
  split parts = split_of(device, product);
  parts.partial.data = workspace + (uintptr_t)workspace % 8;
  gb_product into_parts = *product;
  into_parts.c = parts.partial;
  gb_launch total = {.grid = {gb_cdiv(product->batch * product->m * product->n, 256)},
                     .block = {256}};
  return launch_general(device, &into_parts, parts.count, parts.stretch, err) &&
         gb_builtin_launch(device, &gb_simt_kernels, "gb_split_k_total", total,
                           (void *[]){(void *)product, &parts.partial, &parts.count}, err);
}

const gb_matmul_algo gb_matmul_split_k = {available, plan_split_k, run_split_k};
