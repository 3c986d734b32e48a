/* The launcher of `wgmma`: its routes, and the operands as the copy engine knows them. */
#include "kernels/matmul/wgmma.h"
#include "kernels/matmul/cost.h"
#include "kernels/matmul/parts.h"
#include "kernels/matmul/wgmma_order.h"

#include "runtime/core/dtype.h"

#include <stdio.h>

extern const gb_builtin gb_wgmma_kernels;

static bool is_in_words(const gb_operand *operand, const gb_plain *plain) {
  return !gb_is_fp8(operand->dtype) && gb_lines_are_aligned(operand, plain, 4) &&
         plain->length % 2 == 0 && plain->leading <= INT32_MAX;
}

/* Each of its elements is multiplied `uses` times. */
static bool is_repacked(const gb_operand *operand, const gb_plain *plain, int64_t uses,
                        const gb_route *route) {
  enum { WORTH_A_COPY = 1024 };
  if (route->aligned && uses >= WORTH_A_COPY && !gb_lines_are_aligned(operand, plain, 128))
    return true;
  return !gb_engine_reads(operand, plain) && !(route->by_words && is_in_words(operand, plain));
}

static gb_route with_copies(const gb_product *p, const gb_plain_product *plain, gb_route route) {
  route.repacked = (gb_operands){is_repacked(&p->a, &plain->a, p->n, &route),
                                 is_repacked(&p->b, &plain->b, p->m, &route)};
  route.workspace_bytes = (size_t)gb_repack_bytes(*p, *plain, route.repacked);
  return route;
}

static bool plan(gb_device *device, const gb_product *product, size_t *workspace_bytes,
                 gb_error *err) {
  gb_dtype dtype = product->a.dtype;
  if ((dtype != GB_F16 && dtype != GB_BF16 && !gb_is_fp8(dtype)) ||
      product->compute != GB_COMPUTE_F32)
    return gb_fail(err, "it takes f16, bf16 and fp8, summed in f32");
  gb_plain_product plain;
  return gb_product_suits_hopper(product, &plain, err) &&
         (with_copies(product, &plain, (gb_route){0}).workspace_bytes < UINT64_C(1) << 35 ||
          gb_fail(err, "it copies at most 32 GiB of operands that are not aligned"));
}

/* Elements in a line of a panel. */
static int depth_of(gb_dtype dtype) { return 128 / gb_dtype_bytes(dtype); }

/* Those of the kernel whose tile is cut. */
static int whole_columns(const gb_route *route) { return (int)gb_cdiv(route->columns, 64) * 64; }

/* A line of a panel holds 128 bytes, and only lines along k can be left out of B's last panel.
 *
 * One warp cannot ask as fast as the smallest tiles use their stages. But the requests of several
 * are mixed, so that the first stage comes late. */
static gb_wgmma_ring ring_of(const gb_plain_product *plain, const gb_route *route) {
  bool is_short = plain->b.by_rows && !route->by_words;
  int bytes = 128 * (route->rows + (is_short ? route->columns : whole_columns(route))),
      stages = GB_WGMMA_RING_BYTES(route->rows, route->by_words) / bytes;
  return (gb_wgmma_ring){(int)gb_min(stages, GB_WGMMA_MOST_STAGES), bytes,
                         route->rows * route->columns >= 64 * 128 ? 1 : 2};
}

/* It stores only straight, aligned 16-bit rows, and each piece of a tile needs a step of the next.
 * Its code is the shortest, so from a cold start it also suits a lone tile, if that is not wide. */
static bool should_overlap(const gb_device *device, const gb_product *p,
                           const gb_plain_product *plain, const gb_route *route) {
  if (!GB_WGMMA_CAN_OVERLAP(route->rows, whole_columns(route)) || gb_is_fp8(p->a.dtype) ||
      route->by_words || route->turned || route->splits > 1 || route->parts ||
      p->c.dtype == GB_F32 || !gb_output_of(p, &plain->c).in_vectors)
    return false;
  return gb_tile_count(p, route->rows * route->stack, route->columns) >
                 gb_clusters_at_once(device, route->stack)
             ? gb_cdiv(p->k, 64) >= gb_cdiv(route->columns, 64)
             : route->columns < 256;
}

static void offer_one(const gb_device *device, const gb_product *p, const gb_plain_product *plain,
                      gb_route route, gb_routes *routes) {
  route.ring = ring_of(plain, &route);
  route.overlapped = should_overlap(device, p, plain, &route);
  route.bands = gb_wgmma_bands(p, &route);
  gb_list_push(routes, route);
}

/* A split block has no room for a second tile, so all of them must run at once. Parts fill all,
 * three quarters or half of the GPU, and are for operands that the copy engine reads in place. */
static void offer_stack(const gb_device *device, const gb_product *p, const gb_plain_product *plain,
                        gb_route route, gb_routes *routes) {
  enum { LARGEST_CLUSTER = 8 };
  int64_t stacks = gb_tile_count(p, route.rows * route.stack, route.columns);
  int depth = depth_of(p->a.dtype);
  for (const int *splits = gb_cluster_sizes; *splits && *splits * route.stack <= LARGEST_CLUSTER;
       splits++) {
    route.splits = *splits;
    if (*splits == 1 || (gb_stretch_of(p->k, *splits, depth) &&
                         stacks <= gb_clusters_at_once(device, *splits * route.stack)))
      offer_one(device, p, plain, route, routes);
  }
  if (route.turned || route.by_words || route.workspace_bytes) return;
  route.splits = 1;
  for (int quarters = 4; quarters >= 2; quarters--) {
    int parts = gb_parts_up_to(gb_clusters_at_once(device, route.stack) * quarters / 4 / stacks,
                               p->k, depth);
    if (!parts || parts == route.parts) continue;
    route.parts = parts;
    route.workspace_bytes = gb_parts_bytes(p, parts);
    offer_one(device, p, plain, route, routes);
  }
}

/* A cut that leaves half a panel keeps lines in whole halves of L2's. Any other is worth trying
 * only if no deeper one covers n with as few tiles. */
static bool is_worth_a_cut(const gb_product *p, int columns) {
  return columns % 32 == 0 || columns == GB_WGMMA_CUT ||
         gb_cdiv(p->n, columns - GB_WGMMA_CUT) > gb_cdiv(p->n, columns);
}

static void offer_tiles(const gb_device *device, const gb_product *p, const gb_plain_product *plain,
                        gb_route route, gb_routes *routes) {
#define ROW(rows, columns) {rows, columns},
  static const int common[][2] = {GB_WGMMA_COMMON_TILES(ROW)},
                   all[][2] = {GB_WGMMA_COMMON_TILES(ROW) GB_WGMMA_OTHER_TILES(ROW)},
                   worded[][2] = {GB_WGMMA_WORD_TILES(ROW)};
  gb_operands by_words = gb_fetched_by_words(p, plain, &route);
  if (route.by_words && !by_words.a && !by_words.b) return;
  const int(*tiles)[2] = route.by_words ? worded : all;
  size_t count = route.by_words          ? GB_COUNT(worded)
                 : gb_is_fp8(p->a.dtype) ? GB_COUNT(common)
                                         : GB_COUNT(all);
  for (size_t i = 0; i < count; i++) {
    route.rows = tiles[i][0];
    int narrowest = gb_is_fp8(p->a.dtype) ? tiles[i][1] : tiles[i][1] - 64 + GB_WGMMA_CUT;
    int64_t highest = route.by_words ? 1 : gb_min(4, 2 * gb_cdiv(p->m, route.rows) - 1);
    for (route.columns = tiles[i][1]; route.columns >= narrowest; route.columns -= GB_WGMMA_CUT) {
      if (!is_worth_a_cut(p, route.columns)) continue;
      for (route.stack = 1; route.stack <= highest; route.stack *= 2)
        offer_stack(device, p, plain, route, routes);
    }
  }
}

/* Copies that a product could do without take at most a GiB. */
static void offer(const gb_device *device, const gb_product *product, const gb_plain_product *as_is,
                  gb_routes *routes) {
  gb_product p = *product;
  gb_plain_product plain = *as_is;
  bool turns = !gb_is_fp8(p.a.dtype) && p.c.dtype != GB_F32;
  for (int turned = 0; turned <= turns; turned++, gb_turn(&p, &plain))
    for (int by_words = 0; by_words <= 1; by_words++) {
      gb_route route = {&gb_matmul_wgmma, .turned = turned, .by_words = by_words},
               in_place = with_copies(&p, &plain, route);
      offer_tiles(device, &p, &plain, in_place, routes);
      route.aligned = true;
      route = with_copies(&p, &plain, route);
      if (route.workspace_bytes > in_place.workspace_bytes && route.workspace_bytes <= 1 << 30)
        offer_tiles(device, &p, &plain, route, routes);
    }
}

static bool describe(gb_device *device, const gb_operand *operand, const gb_plain *plain,
                     int64_t batch, int box_lines, int line_bytes, unsigned char *to,
                     gb_error *err) {
  enum { SWIZZLE_128 = 3, PROMOTE_128 = 2 };
  bool one = !operand->batch_stride;
  gb_layout layout = {3,
                      {one ? 1 : batch, plain->lines, plain->length},
                      {one ? plain->leading : operand->batch_stride, plain->leading, 1}};
  gb_tensor_map_spec spec = {{operand->data, operand->dtype, layout},
                             {1, box_lines, line_bytes / gb_dtype_bytes(operand->dtype)},
                             .swizzle = SWIZZLE_128,
                             .l2_promotion = PROMOTE_128};
  gb_tensor_map map;
  if (!gb_gpu_tensor_map(device, &spec, &map, err)) return false;
  memcpy(to, map.bytes, sizeof map.bytes);
  return true;
}

static gb_wgmma_lines lines_of(const gb_operand *operand, const gb_plain *plain, int64_t rows) {
  return (gb_wgmma_lines){operand->data, 2 * operand->batch_stride, (uint32_t)(2 * plain->leading),
                          (int)rows};
}

static bool describe_all(gb_device *device, const gb_product *p, const gb_plain_product *plain,
                         const gb_route *route, gb_wgmma_params *params, gb_error *err) {
  /* The engine is slow to fill a box with zeros. A panel's lines past m or n may hold anything. */
  params->a_lines = plain->a.by_rows ? (int)gb_min(64, p->m) : 64;
  params->b_lines = (plain->b.by_rows ? route->columns : 64) / route->stack;
  if (plain->b.by_rows && route->stack == 1) params->b_lines = (int)gb_min(route->columns, p->n);
  gb_operands by_words = gb_fetched_by_words(p, plain, route);
  if (by_words.a) params->a_words = lines_of(&p->a, &plain->a, p->m);
  if (by_words.b) params->b_words = lines_of(&p->b, &plain->b, p->n);
  const gb_output *out = &params->out;
  gb_operand c = {.data = out->data, .dtype = out->dtype, .batch_stride = out->batch_stride};
  gb_plain rows = {true, out->leading, out->n, out->m};
  int64_t matrices = p->batch * gb_max(route->parts, 1);
  int b_line = plain->b.by_rows ? 128 : 2 * (int)gb_min(64, route->columns),
      b_cut = plain->b.by_rows || route->columns < 64 ? 0 : route->columns * 2 % 128,
      c_cut = route->turned ? 0 : route->columns * gb_dtype_bytes(c.dtype) % 128;
  return (by_words.a ||
          describe(device, &p->a, &plain->a, p->batch, params->a_lines, 128, params->a, err)) &&
         (by_words.b ||
          describe(device, &p->b, &plain->b, p->batch, params->b_lines, b_line, params->b, err)) &&
         (by_words.b || !b_cut ||
          describe(device, &p->b, &plain->b, p->batch, params->b_lines, b_cut, params->cut_b,
                   err)) &&
         (!out->in_vectors ||
          (describe(device, &c, &rows, matrices, 16, 128, params->c, err) &&
           (!c_cut || describe(device, &c, &rows, matrices, 16, c_cut, params->cut_c, err))));
}

static bool run_route(gb_device *device, const gb_product *product, const gb_route *route,
                      char *workspace, gb_error *err) {
  gb_product p = *product;
  gb_plain_product plain;
  if (!gb_product_as_plain(&p, &plain, err)) return false;
  gb_output out = route->parts ? gb_output_for_parts(&p, workspace) : gb_output_of(&p, &plain.c);
  if (route->turned) gb_turn(&p, &plain);
  if (!gb_repack(device, &p, &plain, route->repacked, workspace, err)) return false;
  gb_tile_order tiles = gb_tile_order_of(
      (uint32_t)p.batch, (uint32_t)gb_cdiv(p.m, (int64_t)route->rows * route->stack),
      (uint32_t)gb_cdiv(p.n, route->columns), route->bands);
  gb_wgmma_params params = {
      .tiles = tiles,
      .columns = route->columns,
      .ring = route->ring,
      .k = (int)p.k,
      .stretch = (int)gb_stretch_of(p.k, gb_stretches_of(route), depth_of(p.a.dtype)),
      .a_is_batched = p.a.batch_stride,
      .b_is_batched = p.b.batch_stride,
      .turned = route->turned,
      .overlapped = route->overlapped,
      .scale = p.scale,
      .out = out};
  if (!describe_all(device, &p, &plain, route, &params, err)) return false;
  char symbol[64];
  bool mixed = p.a.dtype != p.b.dtype;
  snprintf(symbol, sizeof symbol, "gb_wgmma_%s%s%s_%dx%d_%s%s", gb_dtype_names[p.a.dtype],
           mixed ? "_" : "", mixed ? gb_dtype_names[p.b.dtype] : "", route->rows,
           whole_columns(route), route->by_words ? "words_" : "", gb_transposes_name(&plain));
  int64_t clusters = gb_clusters_to_launch(&tiles, gb_clusters_at_once(device, route->stack));
  gb_launch launch = {.grid = {clusters * route->stack, route->splits, route->parts},
                      .block = {128 + 2 * route->rows},
                      .cluster = {route->stack, route->splits},
                      .shared = GB_WGMMA_SHARED_BYTES(route->by_words),
                      .early = gb_repacked_bytes_of(route) > 0};
  return gb_builtin_launch(device, &gb_wgmma_kernels, symbol, launch, (void *[]){&params}, err) &&
         (!route->parts || gb_add_parts(device, &p, &plain.c, route->parts, workspace, err));
}

const gb_matmul_algo gb_matmul_wgmma = {gb_needs_hopper, plan, .offer = offer,
                                        .price = gb_wgmma_cost, .run_route = run_route};
