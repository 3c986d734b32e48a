/* The cost of `direct`'s routes. */
#include "kernels/matmul/cost.h"
#include "kernels/matmul/cost_terms.h"

/* In an SM's shared memory, of which each block also takes 1 KiB for the system. */
static int64_t blocks_that_fit(int64_t shared_bytes) { return (228 << 10) / (shared_bytes + 1024); }

/* The work of an SM is for 64 of k, and for 64 x 64 of C. */
typedef struct {
  double multiply, many_warps; /* the tensor cores, which wait more at a larger block's barrier */
  double read, shifted_read;   /* of shared memory */
  double fetch, shifted_fetch, across_k; /* 128 rows, and what their layout adds */
  double turn, block, in_cluster;        /* the overhead of a stage, and of a block */
  double idle, absent; /* what a warp and a line past an edge cost, if one within costs 1 */
  double team, store, ragged_store;
  double smoothing, uneven; /* how evenly blocks, and clusters, are dealt out */
  double stage, alone, few_warps, split, each_split; /* the latencies of a lone block */
  double dram_read, short_lines, dram_write, dram_ragged;
  double launch, parts, each_part, part_traffic, totals;
} direct_costs;

// clang-format off
static const direct_costs narrow_costs = {
    .multiply = 0.336, .many_warps = 0.0505, .read = 0.0364, .shifted_read = 0.178, .fetch = 0.313,
    .shifted_fetch = 0.115, .across_k = 0.55, .turn = 0.0737, .block = 0.298, .in_cluster = 0.287,
    .idle = 0.14, .absent = 0.693, .team = 0.22, .store = 0.363, .ragged_store = 0.354,
    .smoothing = 0.494, .uneven = 0.115, .stage = 0.286, .alone = 0.54, .few_warps = 0.241,
    .split = 0.158, .each_split = 0.064, .dram_read = 1.04, .short_lines = 0.286, .dram_write = 0.5,
    .dram_ragged = 0.879, .launch = 2.01, .parts = 0.854, .each_part = 0.0342,
    .part_traffic = 0.107, .totals = 1.35};
static const direct_costs f32_costs = {
    .multiply = 1.07, .many_warps = 0.115, .read = 0.0102, .shifted_read = 0.162, .fetch = 0.229,
    .shifted_fetch = 0.456, .across_k = 0.0387, .turn = 0.179, .block = 0.488, .in_cluster = 0.151,
    .idle = 0.372, .absent = 2.83, .team = 0.0946, .store = 0.237, .ragged_store = 0.452,
    .smoothing = 0.0357, .uneven = 0.148, .stage = 0.207, .alone = 0.93, .few_warps = 0.538,
    .split = 0.475, .each_split = 0.0162, .dram_read = 1.01, .short_lines = 0.337,
    .dram_write = 0.767, .dram_ragged = 0.605, .launch = 1.3, .parts = 1.4, .each_part = 0.0309,
    .part_traffic = 0.552, .totals = 3.98};
// clang-format on

static double lines_fetched(const direct_costs *c, double present, int tile, const gb_plain *plain,
                            bool shifted) {
  return (present + c->absent * (tile - present) + 16 * c->across_k * !plain->by_rows) *
         (1 + c->shifted_fetch * shifted);
}

/* The time for which one block keeps its SM busy. */
static double direct_block_time(const direct_costs *c, const gb_product *p,
                                const gb_plain_product *plain, const gb_route *route,
                                const gb_direct_block *block, double stages) {
  const gb_direct_tile *t = &block->tile;
  int step = 32 / gb_dtype_bytes(p->a.dtype);
  bool a_shifted = !gb_lines_are_aligned(&p->a, &plain->a, 16),
       b_shifted = !gb_lines_are_aligned(&p->b, &plain->b, 16);
  double k = (double)(gb_cdiv(gb_min(block->stretch, p->k), step) * step) / 64,
         rows = (double)p->m / (double)gb_cdiv(p->m, t->rows),
         columns = (double)p->n / (double)gb_cdiv(p->n, t->columns),
         warps = ceil(rows / t->warp_rows) * ceil(columns / t->warp_columns),
         slots = warps + c->idle * ((double)t->warps / block->teams - warps),
         multiply = k * slots * t->warp_rows * t->warp_columns / 4096 * c->multiply *
                    (1 + c->many_warps * (t->warps > 4)),
         read = k * warps * (t->warp_rows + t->warp_columns) / 256 *
                (c->read + c->shifted_read * (a_shifted + b_shifted) / 2),
         lines = lines_fetched(c, rows, t->rows, &plain->a, a_shifted) +
                 lines_fetched(c, columns, t->columns, &plain->b, b_shifted),
         store = c->team * block->teams + (is_ragged(p, plain) ? c->ragged_store : c->store);
  return hypot(multiply, read + k * lines / 128 * c->fetch + stages * t->warps / 8 * c->turn) +
         t->rows * t->columns / 4096.0 * store + c->block * t->warps / 8 +
         c->in_cluster * (route->splits > 1);
}

/* The limits are the busiest SM, the latency of blocks that follow one another, and DRAM. */
double gb_direct_cost(const gb_device *device, const gb_product *p, const gb_plain_product *plain,
                      const gb_route *route, const gb_direct_block *block) {
  const gb_direct_tile *t = &block->tile;
  const direct_costs *c = p->a.dtype == GB_F32 ? &f32_costs : &narrow_costs;
  int size = gb_dtype_bytes(p->a.dtype);
  int64_t clusters = gb_tile_count(p, t->rows, t->columns) * gb_max(route->parts, 1),
          resident =
              gb_min(GB_DIRECT_RESIDENT_WARPS(t->warp_rows * t->warp_columns, size) / t->warps,
                     blocks_that_fit(block->shared_bytes));
  double stages = (double)gb_cdiv(gb_min(block->stretch, p->k) * size, t->depth_bytes),
         busy = direct_block_time(c, p, plain, route, block, stages),
         share = (double)(clusters * route->splits) / device->info.sm_count,
         most = (ceil(share) + c->smoothing * (share - ceil(share))) *
                (1 + c->uneven * (route->splits > 2 && share > 0.5)),
         waves = (double)gb_cdiv(clusters, resident * gb_clusters_at_once(device, route->splits)),
         alone = stages * c->stage + busy * (c->alone + c->few_warps * (t->warps == 4)) +
                 (route->splits > 1) * (c->split + c->each_split * route->splits),
         in_pieces =
             plain->a.by_rows ? 0 : 128.0 / (t->rows * size) * (double)p->m / (double)(p->m + p->n),
         dram = dram_time(device, p, c->dram_read * (1 + c->short_lines * in_pieces),
                          is_ragged(p, plain) ? c->dram_ragged : c->dram_write),
         millions = (double)gb_tile_count(p, 1, 1) / 1e6,
         total = c->parts + route->parts * (c->each_part + millions * c->part_traffic) +
                 millions * c->totals;
  return c->launch + longest3(most * busy, waves * alone, dram) + (route->parts ? total : 0);
}

double gb_dots_cost(const gb_product *p) {
  double rounds = (double)gb_cdiv(p->k, 4), millions = (double)gb_tile_count(p, 1, 1) / 1e6;
  return 1.19 + 0.302 * rounds + millions * (2.65 + 2.58 * rounds);
}

/* The share of a line of L1 that each element read along k takes up. */
static double scatter_of(const gb_operand *operand) {
  return fmin((double)operand->column.stride * gb_dtype_bytes(operand->dtype) / 128, 1);
}

double gb_shared_dots_cost(const gb_device *device, const gb_product *p, int threads) {
  double blocks = (double)gb_tile_count(p, 1, 1), share = blocks / device->info.sm_count,
         warps = threads / 32.0, rounds = (double)gb_cdiv(p->k, (int64_t)GB_DOT_AT_ONCE * threads),
         busy = 0.0398 + warps * (0.0165 + 0.0108 * rounds) +
                (double)p->k / 1000 * 0.587 * (scatter_of(&p->a) + scatter_of(&p->b)),
         waves = ceil(share / fmin(32, 64 / warps)),
         alone = 0.512 * rounds + 0.103 * (threads > 32) + 0.445 * busy;
  return 0.655 + 0.1 * log2(blocks) +
         longest3(ceil(share) * busy, waves * alone, dram_time(device, p, 1.42, 0));
}

typedef struct {
  double block, along_k, across_k;  /* a block's overhead, and 256 chunks fetched */
  double multiply, lay, store, run; /* 64 x 64 of C; and 64 rows that are stored apart */
  double round, alone;              /* the latencies of a lone block */
  double launch, dram_read, dram_write;
} shallow_costs;

// clang-format off
static const shallow_costs narrow_shallow_costs = {
    .block = 0.289, .along_k = 0.13, .across_k = 0.173, .multiply = 0.0394, .lay = 0.0689,
    .store = 0.0735, .run = 0.0301, .round = 0.194, .alone = 1.4, .launch = 1.5, .dram_read = 3.33,
    .dram_write = 0.317};
static const shallow_costs f32_shallow_costs = {
    .block = 0.268, .along_k = 0.101, .across_k = 0.136, .multiply = 0.056, .lay = 0.196,
    .store = 0.0676, .run = 0.00143, .round = 0.24, .alone = 1.5, .launch = 1.42, .dram_read = 2.89,
    .dram_write = 0.838};
// clang-format on

/* The limits are as for the other tiles of `direct`. */
double gb_shallow_cost(const gb_device *device, const gb_product *p, const gb_shallow_params *s) {
  const shallow_costs *c = p->a.dtype == GB_F32 ? &f32_shallow_costs : &narrow_shallow_costs;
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
