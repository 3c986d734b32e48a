/* The launcher of `direct`, and its routes. */
#include "kernels/matmul/cost.h"
#include "kernels/matmul/parts.h"

#include "runtime/core/dtype.h"

#include <stdio.h>

extern const gb_builtin gb_direct_kernels, gb_elements_kernels;

/* Other cards of the same architecture have a thirtieth of their rate. */
static bool has_fast_f64(const gb_device *device) {
  return device->dry || strstr(device->info.name, "H100") || strstr(device->info.name, "H200");
}

static bool plan(gb_device *device, const gb_product *product, size_t *workspace_bytes,
                 gb_error *err) {
  gb_dtype dtype = product->a.dtype;
  if ((dtype != GB_F32 && dtype != GB_F16 && dtype != GB_BF16) ||
      product->compute != GB_COMPUTE_F32)
    return gb_fail(err, "it takes f32, f16 and bf16, summed in f32");
  if (dtype == GB_F32 && !has_fast_f64(device))
    return gb_fail(err, "for f32 it needs the f64 tensor cores of an H100 or H200");
  gb_plain_product plain;
  return gb_product_suits_hopper(product, &plain, err);
}

#define ROW(...) {__VA_ARGS__},
static const gb_direct_tile tiles[] = {GB_DIRECT_TILES(ROW)};

/* The product is the one that the tile sees, which may be turned. */
static gb_direct_block block_of(const gb_product *p, const gb_plain_product *plain,
                                const gb_route *route) {
  const gb_direct_tile *t = tiles;
  while (t->rows != route->rows || t->columns != route->columns) t++;
  int size = gb_dtype_bytes(p->a.dtype), depth = t->depth_bytes / size,
      teams = t->warps * t->warp_rows * t->warp_columns / (t->rows * t->columns),
      stage = GB_DIRECT_SLAB_BYTES(t->rows, depth, size, plain->a.by_rows) +
              GB_DIRECT_SLAB_BYTES(t->columns, depth, size, plain->b.by_rows),
      sums =
          route->turned ? t->columns * GB_SUMS_PITCH(t->rows) : t->rows * GB_SUMS_PITCH(t->columns);
  int64_t stretch = gb_stretch_of(p->k, gb_stretches_of(route), 16);
  return (gb_direct_block){*t, teams, stretch,
                           gb_max(stage * gb_min(GB_DIRECT_STAGES, gb_cdiv(stretch, depth)),
                                  (int64_t)sizeof(float) * teams * sums)};
}

static double price(const gb_device *device, const gb_product *p, const gb_plain_product *plain,
                    const gb_route *route) {
  if (route->shallow) return gb_price_shallow(device, p, &plain->c, route);
  if (route->threads) return gb_shared_dots_cost(device, p, route->threads);
  if (route->rows == 1) return gb_dots_cost(p);
  gb_direct_block block = block_of(p, plain, route);
  return gb_direct_cost(device, p, plain, route, &block);
}

/* Parts are as many as give each SM a whole number of blocks. */
static void offer_tile(const gb_device *device, const gb_product *p, gb_route route,
                       gb_routes *routes) {
  static const int blocks_on_an_sm[] = {1, 2, 3, 4, 6, 8};
  for (const int *splits = gb_cluster_sizes; *splits; splits++) {
    route.splits = *splits;
    if (gb_stretch_of(p->k, *splits, 16)) gb_list_push(routes, route);
  }
  route.splits = 1;
  for (size_t i = 0; i < GB_COUNT(blocks_on_an_sm); i++) {
    int parts = gb_parts_up_to(blocks_on_an_sm[i] * (int64_t)device->info.sm_count /
                                   gb_tile_count(p, route.rows, route.columns),
                               p->k, 16);
    if (!parts || parts == route.parts) continue;
    route.parts = parts;
    route.workspace_bytes = gb_parts_bytes(p, parts);
    gb_list_push(routes, route);
  }
}

static void offer_dots(const gb_product *p, gb_routes *routes) {
  enum { MOST_FOR_A_THREAD = 64, MOST_BLOCKS = 1 << 15 };
  int64_t count = gb_tile_count(p, 1, 1);
  gb_route route = {&gb_matmul_direct, 1, 1, 1};
  if (p->k <= MOST_FOR_A_THREAD && count <= INT32_MAX) gb_list_push(routes, route);
  for (route.threads = 32; route.threads <= gb_min(1024, 4 * p->k) && count <= MOST_BLOCKS;
       route.threads *= 2)
    gb_list_push(routes, route);
}

static void offer(const gb_device *device, const gb_product *product, const gb_plain_product *as_is,
                  gb_routes *routes) {
  gb_product p = *product;
  gb_plain_product plain = *as_is;
  offer_dots(&p, routes);
  gb_offer_shallow(&p, &plain.c, routes);
  for (int turned = 0; turned <= 1; turned++, gb_turn(&p, &plain))
    for (const gb_direct_tile *t = tiles; t < tiles + GB_COUNT(tiles); t++)
      if (!turned || t->rows != t->columns)
        offer_tile(device, &p, (gb_route){&gb_matmul_direct, t->rows, t->columns, .turned = turned},
                   routes);
}

static gb_direct_operand operand_of(const gb_operand *operand, const gb_plain *plain,
                                    int64_t rows) {
  int size = gb_dtype_bytes(operand->dtype);
  return (gb_direct_operand){operand->data,
                             plain->leading * size,
                             operand->batch_stride * size,
                             (int)rows,
                             !gb_lines_are_aligned(operand, plain, 16),
                             plain->length * size < 128};
}

static bool launch_tiles(gb_device *device, gb_product p, gb_plain_product plain,
                         const gb_route *route, gb_output c, gb_error *err) {
  if (route->turned) gb_turn(&p, &plain);
  gb_direct_block block = block_of(&p, &plain, route);
  gb_direct_params params = {gb_tiled(&p, route->rows, route->columns).tiles,
                             (int)p.k,
                             (int)block.stretch,
                             route->turned,
                             operand_of(&p.a, &plain.a, p.m),
                             operand_of(&p.b, &plain.b, p.n),
                             c};
  char symbol[64];
  snprintf(symbol, sizeof symbol, "gb_direct_%s_%dx%d_%s", gb_dtype_names[p.a.dtype], route->rows,
           route->columns, gb_transposes_name(&plain));
  gb_launch launch = {.grid = {params.tiles.count, route->splits, route->parts},
                      .block = {INT64_C(32) * block.tile.warps},
                      .cluster = {1, route->splits},
                      .shared = block.shared_bytes};
  return gb_builtin_launch(device, &gb_direct_kernels, symbol, launch, (void *[]){&params}, err);
}

static bool launch_dots(gb_device *device, const gb_product *p, const gb_route *route, gb_output c,
                        gb_error *err) {
  gb_elements all = gb_elements_of(p->batch, c);
  gb_dot_operand a = gb_dot_operand_of(&p->a), b = gb_dot_operand_of(&p->b);
  char symbol[64];
  snprintf(symbol, sizeof symbol, "gb_direct_%s_1x1%s", gb_dtype_names[p->a.dtype],
           route->threads ? "_threads" : "");
  gb_launch launch = {.grid = {gb_cdiv(all.count, GB_ELEMENTS_THREADS)},
                      .block = {GB_ELEMENTS_THREADS}};
  if (route->threads) launch = (gb_launch){.grid = {all.count}, .block = {route->threads}};
  return gb_builtin_launch(device, &gb_elements_kernels, symbol, launch,
                           (void *[]){&all, &a, &b, &(int){(int)p->k}}, err);
}

static bool run_route(gb_device *device, const gb_product *p, const gb_route *route,
                      char *workspace, gb_error *err) {
  gb_plain_product plain;
  if (!gb_product_as_plain(p, &plain, err)) return false;
  if (route->shallow) return gb_run_shallow(device, p, &plain.c, route, err);
  if (route->parts)
    return launch_tiles(device, *p, plain, route, gb_output_for_parts(p, workspace), err) &&
           gb_add_parts(device, p, &plain.c, route->parts, workspace, err);
  gb_output c = gb_output_of(p, &plain.c);
  return route->rows > 1 ? launch_tiles(device, *p, plain, route, c, err)
                         : launch_dots(device, p, route, c, err);
}

const gb_matmul_algo gb_matmul_direct = {gb_needs_hopper, plan, .offer = offer, .price = price,
                                         .run_route = run_route};
