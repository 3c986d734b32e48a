/* The cost of `direct`'s routes. */
#include "kernels/matmul/cost.h"
#include "kernels/matmul/cost_constants.h"
#include "kernels/matmul/cost_terms.h"

/* In an SM's shared memory, of which each block also takes 1 KiB for the system. */
static int64_t blocks_that_fit(int64_t shared_bytes) { return (228 << 10) / (shared_bytes + 1024); }

static double lines_fetched(const gb_direct_costs *c, double present, int tile,
                            const gb_plain *plain, bool shifted) {
  return (present + c->absent * (tile - present) + 16 * c->across_k * !plain->by_rows) *
         (1 + c->shifted_fetch * shifted + c->along_k * plain->by_rows);
}

static double shifted_read(const gb_direct_costs *c, const gb_plain *plain) {
  return plain->by_rows ? c->shifted_along : c->shifted_across;
}

/* The time for which one block keeps its SM busy. */
static double direct_block_time(const gb_direct_costs *c, const gb_product *p,
                                const gb_plain_product *plain, const gb_route *route,
                                const gb_direct_block *block, double stages) {
  const gb_direct_tile *t = &block->tile;
  int step = 32 / gb_dtype_bytes(p->a.dtype);
  bool a_shifted = !gb_lines_are_aligned(&p->a, &plain->a, 16),
       b_shifted = !gb_lines_are_aligned(&p->b, &plain->b, 16),
       ends_in_a_stage = gb_min(block->stretch, p->k) * gb_dtype_bytes(p->a.dtype) % t->depth_bytes;
  double k = (double)(gb_cdiv(gb_min(block->stretch, p->k), step) * step) / 64,
         rows = (double)p->m / (double)gb_cdiv(p->m, t->rows),
         columns = (double)p->n / (double)gb_cdiv(p->n, t->columns),
         warps = ceil(rows / t->warp_rows) * ceil(columns / t->warp_columns),
         slots = warps + c->idle * ((double)t->warps / block->teams - warps),
         multiply = k * slots * t->warp_rows * t->warp_columns / 4096 * c->multiply *
                    (1 + c->many_warps * (t->warps > 4)),
         read = k * warps * (t->warp_rows + t->warp_columns) / 256 *
                (c->read + c->across_read * !plain->b.by_rows +
                 (shifted_read(c, &plain->a) * a_shifted + shifted_read(c, &plain->b) * b_shifted) /
                     2),
         lines = lines_fetched(c, rows, t->rows, &plain->a, a_shifted) *
                     (1 + c->fresh * columns / (double)p->n) +
                 lines_fetched(c, columns, t->columns, &plain->b, b_shifted) *
                     (1 + c->fresh * rows / (double)p->m),
         store = c->team * block->teams + (is_ragged(p, plain) ? c->ragged_store : c->store);
  return hypot(multiply, read + k * lines / 128 * c->fetch + stages * t->warps / 8 * c->turn) +
         t->rows * t->columns / 4096.0 * store +
         (c->block + c->edge * ends_in_a_stage) * t->warps / 8 +
         c->in_cluster * (route->splits > 1);
}

/* The limits are the busiest SM, the latency of blocks that follow one another, and DRAM. Clusters
 * leave some SMs of a GPC over, so the others get more than their share. */
double gb_direct_cost(const gb_device *device, const gb_product *p, const gb_plain_product *plain,
                      const gb_route *route, const gb_direct_block *block) {
  const gb_direct_tile *t = &block->tile;
  const gb_direct_costs *c = p->a.dtype == GB_F32 ? &gb_costs.f32 : &gb_costs.narrow;
  int size = gb_dtype_bytes(p->a.dtype);
  int64_t clusters = gb_tile_count(p, t->rows, t->columns) * gb_max(route->parts, 1),
          resident =
              gb_min(GB_DIRECT_RESIDENT_WARPS(t->warp_rows * t->warp_columns, size) / t->warps,
                     blocks_that_fit(block->shared_bytes));
  double stages = (double)gb_cdiv(gb_min(block->stretch, p->k) * size, t->depth_bytes),
         busy = direct_block_time(c, p, plain, route, block, stages),
         share = (double)(clusters * route->splits) / device->info.sm_count,
         in_gpcs = (double)clusters / (double)gb_clusters_at_once(device, route->splits),
         most = ceil(share) + c->smoothing * (share - ceil(share)) +
                c->uneven * (ceil(in_gpcs) - ceil(share)),
         waves = (double)gb_cdiv(clusters, resident * gb_clusters_at_once(device, route->splits)),
         alone = stages * c->stage + busy * (c->alone + c->few_warps * (t->warps == 4)) +
                 (route->splits > 1) * (c->split + c->each_split * route->splits),
         neighbours = fmax(1, fmin(share, (double)resident)),
         in_pieces =
             plain->a.by_rows ? 0 : 128.0 / (t->rows * size) * (double)p->m / (double)(p->m + p->n),
         dram = dram_time(device, p, c->dram_read * (1 + c->short_lines * in_pieces),
                          is_ragged(p, plain) ? c->dram_ragged : c->dram_write),
         millions = (double)gb_tile_count(p, 1, 1) / 1e6,
         total = c->parts + route->parts * (c->each_part + millions * c->part_traffic) +
                 millions * c->totals;
  return c->launch +
         longest3(most * busy * (1 + c->one_wave * (waves == 1)),
                  waves * alone * pow(neighbours, c->crowded), dram) +
         (route->parts ? total : 0);
}

double gb_dots_cost(const gb_product *p) {
  const gb_dot_costs *c = &gb_costs.dots;
  double rounds = (double)gb_cdiv(p->k, 4), millions = (double)gb_tile_count(p, 1, 1) / 1e6;
  return c->launch + c->round * rounds + millions * (c->element + c->element_round * rounds);
}

/* The share of a line of L1 that each element read along k takes up. */
static double scatter_of(const gb_operand *operand) {
  return fmin((double)operand->column.stride * gb_dtype_bytes(operand->dtype) / 128, 1);
}

double gb_shared_dots_cost(const gb_device *device, const gb_product *p, int threads) {
  const gb_dot_costs *c = &gb_costs.dots;
  double blocks = (double)gb_tile_count(p, 1, 1), share = blocks / device->info.sm_count,
         warps = threads / 32.0, rounds = (double)gb_cdiv(p->k, (int64_t)GB_DOT_AT_ONCE * threads),
         busy = c->block + warps * (c->warp + c->warp_round * rounds) +
                (double)p->k / 1000 * c->scatter * (scatter_of(&p->a) + scatter_of(&p->b)),
         waves = ceil(share / fmin(32, 64 / warps)),
         alone = c->shared_round * rounds + c->many_warps * (threads > 32) + c->alone * busy;
  return c->shared_launch + c->blocks * log2(blocks) +
         longest3(ceil(share) * busy, waves * alone, dram_time(device, p, c->dram_read, 0));
}

/* The limits are as for the other tiles of `direct`. */
double gb_shallow_cost(const gb_device *device, const gb_product *p, const gb_shallow_params *s) {
  const gb_shallow_costs *c =
      p->a.dtype == GB_F32 ? &gb_costs.f32_shallow : &gb_costs.narrow_shallow;
  int64_t resident =
      gb_min(GB_SHALLOW_RESIDENT(p->a.dtype), blocks_that_fit(gb_shallow_shared_bytes(s)));
  double rows = (double)gb_min(p->m, s->rows), columns = (double)gb_min(p->n, s->columns),
         fetch = s->rows * (s->a.k_stride == 1 ? c->along_k : c->across_k) +
                 s->columns * (s->b.k_stride == 1 ? c->along_k : c->across_k),
         busy = c->block + fetch * s->chunks / 256 +
                s->rows * s->columns / 4096.0 * (c->multiply * s->chunks + c->lay) +
                rows * columns / 4096 * c->store + !s->is_one_run * rows / 64 * c->run,
         rounds = ceil(s->chunks * (s->rows + s->columns + 1) / (2.0 * GB_SHALLOW_THREADS)),
         share = (double)s->tiles.count / device->info.sm_count,
         waves = ceil(share / (double)resident), alone = c->round * rounds + c->alone * busy;
  return c->launch + longest3(ceil(share) * busy, waves * alone,
                              dram_time(device, p, c->dram_read, c->dram_write));
}
