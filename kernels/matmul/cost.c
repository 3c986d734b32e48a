/* Each cost is the longest of a few things that overlap, plus what comes before and after them. The
 * constants are fitted to the times of some 50,000 routes of random products on an H100 and an
 * H200: by least squares in logarithms, and then so that the cheapest route is also the quickest.
 * Nothing here knows a particular shape. */
#include "kernels/matmul/cost.h"
#include "kernels/matmul/wgmma.h"

/* Maxima that grow where two times are close, as such things never overlap perfectly. */
static double longest3(double a, double b, double c) {
  return cbrt(a * a * a + b * b * b + c * c * c);
}
static double longest4(double a, double b, double c, double d) {
  return sqrt(hypot(hypot(a * a, b * b), hypot(c * c, d * d)));
}

static double dram_bytes_per_microsecond(const gb_device *device) {
  return device->info.peak_bytes_per_s ? device->info.peak_bytes_per_s / 1e6 : 3.35e6;
}

static double bytes_of(const gb_operand *operand, int64_t batch, int64_t rows, int64_t columns) {
  return (double)(operand->batch_stride ? batch : 1) * (double)rows * (double)columns *
         gb_dtype_bytes(operand->dtype);
}

/* With each operand moved once, and weights for reading and writing. */
static double dram_time(const gb_device *device, const gb_product *p, double read, double write) {
  return (read * (bytes_of(&p->a, p->batch, p->m, p->k) + bytes_of(&p->b, p->batch, p->n, p->k)) +
          write * bytes_of(&p->c, p->batch, p->m, p->n)) /
         dram_bytes_per_microsecond(device);
}

static bool is_ragged(const gb_product *p, const gb_plain_product *plain) {
  return !gb_output_of(p, &plain->c).in_vectors;
}

/* The lines that the copy engine has to make up past an edge, which only some tiles meet. */
static double lines_past(int64_t size, int tile) {
  int64_t tiles = gb_cdiv(size, tile);
  return (double)(tiles * tile - size) / sqrt((double)tiles);
}

/* What the threads that fetch by words go through for a stage: whole groups of lines, and of those
 * the part that exists. */
static double lines_by_words(int64_t size, int tile, bool along_k) {
  int64_t rows = gb_min(size, tile), group = along_k ? 32 : 64;
  return (double)(gb_cdiv(rows, group) * group) * (along_k ? 0.453 : 0.606) + 0.0266 * (double)rows;
}

/* One stage of one block, when the share `busy` of the SMs works. The limits are the tensor cores,
 * the copy engine, L2, and the latency that the ring can cover. L2 serves neighbouring blocks
 * together, and those share B and not A; over a long k they drift apart. The blocks of a stack wait
 * for each other, unless their tiles are the largest. */
static double wgmma_step(const gb_product *p, const gb_plain_product *plain, const gb_route *route,
                         double steps, double busy) {
  bool b_along_k = plain->b.by_rows || gb_is_fp8(p->b.dtype),
       straddles = !b_along_k && route->columns % 64 && p->n > route->columns;
  int bytes = GB_WGMMA_STAGE_BYTES(route->rows, route->columns, b_along_k),
      stages = GB_WGMMA_RING_BYTES(route->rows, route->by_words) / bytes;
  double a = route->rows, b = (bytes / 128.0 - a) * (1 + 0.843 * straddles),
         past = (plain->a.by_rows && p->m < 64 ? 0 : lines_past(p->m, route->rows)) +
                lines_past(p->n, route->columns),
         spread = p->n > route->columns ? (double)p->m / (double)(p->m + p->n) : 0,
         from_l2 = a * (1 + 0.723 * spread) + 1.16 * b * (1 - 0.493 * (1 - 1.0 / route->stack));
  if (route->by_words)
    return longest3(a * route->columns / 16384 * 0.362,
                    0.11 + (lines_by_words(p->m, route->rows, plain->a.by_rows) +
                            lines_by_words(p->n, route->columns, b_along_k)) /
                               256 * (1 + 0.00617 * busy),
                    1.45 / stages);
  return longest4(a * route->columns / 16384 * (0.263 + 0.0341 * busy),
                  (a + b + 3.73 * past) / 256 * 0.218,
                  from_l2 / 256 * busy * (0.126 + 0.213 * fmin(steps / 128, 1)),
                  (0.814 + 0.581 * (route->stack > 1 && a * route->columns < 128 * 256)) / stages);
}

double gb_wgmma_cost(const gb_device *device, const gb_product *p, const gb_plain_product *plain,
                     const gb_route *route) {
  int cluster = route->stack * route->splits;
  bool ragged = is_ragged(p, plain);
  int64_t clusters = gb_tile_count(p, route->rows * route->stack, route->columns);
  double waves = (double)gb_cdiv(clusters, gb_clusters_at_once(device, cluster)),
         busy = (double)(clusters * cluster) / (waves * device->info.sm_count),
         steps = (double)gb_cdiv(p->k * gb_dtype_bytes(p->a.dtype), INT64_C(128) * route->splits),
         area = route->rows * route->columns / 16384.0,
         stored = (double)(gb_min(route->rows, p->m) * gb_min(route->columns, p->n)) / 16384,
         store = stored * ((ragged ? 1.9 : 0.571) + 0.107 * route->turned),
         work = waves * steps * wgmma_step(p, plain, route, steps, busy) +
                (waves - 1) * (store + 0.416),
         end = route->splits == 1
                   ? 0.618 * store + 0.897 * area
                   : 0.504 + 0.0583 * route->splits + area * (1.84 + 1.6 * busy) +
                         0.0968 * busy * steps * (route->rows + route->columns) / 256,
         repack = route->workspace_bytes ? 2.54 + 1.46 * (double)route->workspace_bytes /
                                                      dram_bytes_per_microsecond(device)
                                         : 0;
  return 2.12 + 0.0141 * route->by_words + 0.327 * (route->stack > 1) + repack +
         hypot(work, dram_time(device, p, 0.802, ragged ? 0.791 : 0.0472)) + end;
}

/* The work of an SM is for 64 of k, and for 64 x 64 of C. */
typedef struct {
  double multiply, many_warps; /* the tensor cores, which wait more at a larger block's barrier */
  double read, shifted_read;   /* of shared memory */
  double fetch, shifted_fetch, across_k; /* 128 rows, and what their layout adds */
  double turn, block, in_cluster;        /* the overhead of a stage, and of a block */
  double team, store, ragged_store;
  double smoothing, uneven; /* how evenly blocks, and clusters, are dealt out */
  double stage, alone, few_warps, split, each_split; /* the latencies of a lone block */
  double dram_read, dram_write, dram_ragged;
  double launch, parts, each_part, part_traffic, totals;
} direct_costs;

// clang-format off
static const direct_costs narrow_costs = {
    .multiply = 0.214, .many_warps = 0.543, .read = 0.0201, .shifted_read = 0.195, .fetch = 0.286,
    .shifted_fetch = 0.131, .across_k = 0.523, .turn = 0.173, .team = 0.204, .store = 0.317,
    .ragged_store = 0.376, .block = 0.463, .in_cluster = 0.193, .smoothing = 0.26, .uneven = 0.0521,
    .stage = 0.287, .alone = 0.794, .few_warps = 0.405, .split = 0.229, .each_split = 0.0825,
    .dram_read = 0.7, .dram_write = 0.236, .dram_ragged = 0.381, .launch = 1.49, .parts = 1.55,
    .each_part = 0.025, .part_traffic = 0.115, .totals = 6.01};
static const direct_costs f32_costs = {
    .multiply = 1.22, .many_warps = 0.113, .read = 0.0191, .shifted_read = 0.167, .fetch = 0.165,
    .shifted_fetch = 0.87, .across_k = 0.0377, .turn = 0.189, .team = 0.261, .store = 0.157,
    .ragged_store = 0.291, .block = 0.394, .in_cluster = 0.129, .smoothing = 0.0213,
    .uneven = 0.173, .stage = 0.253, .alone = 0.789, .few_warps = 0.308, .split = 0.271,
    .each_split = 0.0592, .dram_read = 0.977, .dram_write = 0.516, .dram_ragged = 0.726,
    .launch = 1.55, .parts = 1.9, .each_part = 0.0284, .part_traffic = 0.944, .totals = 3.58};
// clang-format on

/* The time for which one block keeps its SM busy. Warps past C's edge do nothing. */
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
         multiply = k * warps * t->warp_rows * t->warp_columns / 4096 * c->multiply *
                    (1 + c->many_warps * (t->warps > 4)),
         read = k * warps * (t->warp_rows + t->warp_columns) / 256 *
                (c->read + c->shifted_read * (a_shifted + b_shifted) / 2),
         lines =
             (rows + 16 * c->across_k * !plain->a.by_rows) * (1 + c->shifted_fetch * a_shifted) +
             (columns + 16 * c->across_k * !plain->b.by_rows) * (1 + c->shifted_fetch * b_shifted),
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
                     (228 << 10) / (block->shared_bytes + 1024));
  double stages = (double)gb_cdiv(gb_min(block->stretch, p->k) * size, t->depth_bytes),
         busy = direct_block_time(c, p, plain, route, block, stages),
         share = (double)(clusters * route->splits) / device->info.sm_count,
         most = (ceil(share) + c->smoothing * (share - ceil(share))) *
                (1 + c->uneven * (route->splits > 2 && share > 0.5)),
         waves = (double)gb_cdiv(clusters, resident * gb_clusters_at_once(device, route->splits)),
         alone = stages * c->stage + busy * (c->alone + c->few_warps * (t->warps == 4)) +
                 (route->splits > 1) * (c->split + c->each_split * route->splits),
         dram = dram_time(device, p, c->dram_read,
                          is_ragged(p, plain) ? c->dram_ragged : c->dram_write),
         millions = (double)gb_tile_count(p, 1, 1) / 1e6,
         total = c->parts + route->parts * (c->each_part + millions * c->part_traffic) +
                 millions * c->totals;
  return c->launch + longest3(most * busy, waves * alone, dram) + (route->parts ? total : 0);
}

double gb_dots_cost(const gb_product *p) {
  double rounds = (double)gb_cdiv(p->k, 4), millions = (double)gb_tile_count(p, 1, 1) / 1e6;
  return 1.17 + 0.264 * rounds + millions * (3.17 + 2.65 * rounds);
}

/* What a load costs L1 for each of its elements, which is least where they lie together. */
static double scatter_of(const gb_operand *operand) {
  double apart = (double)operand->column.stride * gb_dtype_bytes(operand->dtype);
  return 0.0339 * fmin(apart / 32, 1) + 0.472 * fmin(apart / 128, 1);
}

double gb_shared_dots_cost(const gb_device *device, const gb_product *p, int threads) {
  double blocks = (double)gb_tile_count(p, 1, 1), warps = threads / 32.0,
         rounds = (double)gb_cdiv(p->k, (int64_t)GB_DOT_AT_ONCE * threads),
         busy = 0.0437 + warps * (0.0168 + 0.00482 * rounds) +
                (double)p->k / 1000 * (scatter_of(&p->a) + scatter_of(&p->b)),
         waves = ceil(blocks / (device->info.sm_count * fmin(32, 64 / warps))),
         alone = 0.0138 + 0.525 * rounds + 0.135 * (threads > 32) + 0.661 * busy;
  return 0.567 + longest3(ceil(blocks / device->info.sm_count) * busy, waves * alone,
                        dram_time(device, p, 0.566, 0)) + 0.0937 * log2(blocks);
}

typedef struct {
  double block, along_k, across_k, each_chunk; /* a block's overhead, and 256 chunks fetched */
  double multiply, lay, store, run;            /* of 64 x 64 of C; and 64 rows stored apart */
  double start, round, alone;                  /* the latencies of a lone block */
  double smoothing, launch, dram_read, dram_write;
} shallow_costs;

// clang-format off
static const shallow_costs narrow_shallow_costs = {
    .block = 0.289, .along_k = 0.128, .across_k = 0.162, .each_chunk = 0.00353, .multiply = 0.0291,
    .lay = 0.144, .store = 0.0269, .run = 0.0281, .start = 0.00591, .round = 0.23, .alone = 1.32,
    .smoothing = 0.0155, .launch = 1.47, .dram_read = 2.95, .dram_write = 0.305};
static const shallow_costs f32_shallow_costs = {
    .block = 0.284, .along_k = 0.138, .across_k = 0.0808, .each_chunk = 0.00718, .multiply = 0.0268,
    .lay = 0.272, .store = 0.0574, .run = 0.00192, .start = 0.00957, .round = 0.209, .alone = 1.57,
    .smoothing = 0.0136, .launch = 1.27, .dram_read = 4.06, .dram_write = 0.794};
// clang-format on

/* The limits are as for the other tiles of `direct`. */
double gb_shallow_cost(const gb_device *device, const gb_product *p, const gb_shallow_params *s) {
  const shallow_costs *c = p->a.dtype == GB_F32 ? &f32_shallow_costs : &narrow_shallow_costs;
  int64_t resident = gb_min(GB_SHALLOW_RESIDENT(p->a.dtype),
                            (228 << 10) / (gb_shallow_shared_bytes(s) + 1024));
  double blocks = s->tiles.count, across_k = c->across_k + c->each_chunk * s->chunks,
         rows = (double)gb_min(p->m, s->rows), columns = (double)gb_min(p->n, s->columns),
         fetch = s->rows * (s->a.k_stride == 1 ? c->along_k : across_k) +
                 s->columns * (s->b.k_stride == 1 ? c->along_k : across_k),
         busy = c->block + fetch * s->chunks / 256 +
                s->rows * s->columns / 4096.0 * (c->multiply * s->chunks + c->lay) +
                rows * columns / 4096 * c->store + !s->is_one_run * rows / 64 * c->run,
         rounds = ceil(s->chunks * (s->rows + s->columns + 1) / (2.0 * GB_SHALLOW_THREADS)),
         share = blocks / device->info.sm_count,
         most = ceil(share) + c->smoothing * (share - ceil(share)),
         waves = ceil(share / (double)resident),
         alone = c->start + c->round * rounds + c->alone * busy;
  return c->launch +
         longest3(most * busy, waves * alone, dram_time(device, p, c->dram_read, c->dram_write));
}
