/* The routes of `direct` for a short k, and their launcher. */
#include "kernels/matmul/cost.h"

#include "runtime/core/dtype.h"

#include <stdio.h>

extern const gb_builtin gb_shallow_kernels;

static int rounded_up(int64_t size, int unit) { return (int)(gb_cdiv(size, unit) * unit); }

/* A run has no padding, so it is not for rows that would all start in the same few banks. */
static gb_shallow_params params_of(const gb_product *p, const gb_plain *c, const gb_route *route) {
  enum { BANKS = 32 };
  int size = gb_dtype_bytes(p->c.dtype), overlap = GB_SECTOR_BYTES / size;
  gb_shallow_params params = {.rows = route->rows,
                              .columns = route->columns,
                              .step = route->columns - overlap,
                              .k = (int)p->k,
                              .chunks = (int)gb_cdiv(p->k * size, 16),
                              .is_one_run =
                                  p->n <= route->columns && c->leading == p->n && p->n % BANKS,
                              .a = gb_dot_operand_of(&p->a),
                              .b = gb_dot_operand_of(&p->b),
                              .c = gb_output_of(p, c)};
  uint32_t down = (uint32_t)gb_cdiv(p->m, route->rows),
           across = (uint32_t)gb_cdiv(gb_max(1, p->n - overlap), params.step);
  params.tiles = gb_tile_order_of((uint32_t)p->batch, down, across, gb_bands_of(down, GB_BAND));
  /* The padding puts the rows that a warp writes at once in different banks. */
  params.pitch = params.is_one_run ? (int)p->n * size
                                   : (route->columns + 8) * size + (int)(c->leading * size % 16);
  params.by_chunks = gb_reciprocal((uint64_t)params.chunks);
  while (params.log_warps_across < 3 &&
         GB_SHALLOW_UNIT_COLUMNS << params.log_warps_across < route->columns)
    params.log_warps_across++;
  return params;
}

double gb_price_shallow(const gb_device *device, const gb_product *p, const gb_plain *c,
                        const gb_route *route) {
  gb_shallow_params params = params_of(p, c, route);
  return gb_shallow_cost(device, p, &params);
}

static void offer_width(const gb_product *p, const gb_plain *c, int columns, gb_routes *routes) {
  enum { LEAST_BYTES = 4 << 10, MOST_BYTES = 32 << 10, MOST_ROWS = 512, MOST_SHARED = 112 << 10 };
  gb_route route = {&gb_matmul_direct, .columns = columns, .splits = 1, .shallow = true};
  for (int bytes = LEAST_BYTES; bytes <= MOST_BYTES; bytes *= 2) {
    int64_t most = gb_min(MOST_ROWS, gb_cdiv(bytes, (int64_t)columns * gb_dtype_bytes(p->c.dtype)));
    int rows = rounded_up(gb_cdiv(p->m, gb_cdiv(p->m, most)), GB_SHALLOW_UNIT_ROWS);
    if (rows == route.rows) continue;
    route.rows = rows;
    gb_shallow_params params = params_of(p, c, &route);
    if (gb_shallow_shared_bytes(&params) > MOST_SHARED) break;
    gb_list_push(routes, route);
  }
}

void gb_offer_shallow(const gb_product *p, const gb_plain *c, gb_routes *routes) {
  enum { MOST_OF_K = 96, NARROWEST = 64, WIDEST = 512 };
  if (p->k > MOST_OF_K || p->c.dtype != p->a.dtype || gb_tile_count(p, 16, 32) > INT32_MAX) return;
  for (int columns = NARROWEST; columns <= WIDEST && columns < p->n; columns *= 2)
    offer_width(p, c, columns, routes);
  if (p->n <= WIDEST) offer_width(p, c, rounded_up(p->n, GB_SHALLOW_UNIT_COLUMNS), routes);
}

bool gb_run_shallow(gb_device *device, const gb_product *p, const gb_plain *c,
                    const gb_route *route, gb_error *err) {
  gb_shallow_params params = params_of(p, c, route);
  char symbol[64];
  snprintf(symbol, sizeof symbol, "gb_direct_%s_shallow", gb_dtype_names[p->a.dtype]);
  gb_launch launch = {.grid = {params.tiles.count},
                      .block = {GB_SHALLOW_THREADS},
                      .shared = gb_shallow_shared_bytes(&params)};
  return gb_builtin_launch(device, &gb_shallow_kernels, symbol, launch, (void *[]){&params}, err);
}
