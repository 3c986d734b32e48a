/* Each cost is the longest of a few things that overlap, plus what comes before and after them. The
 * constants are fitted to the times of random products' routes on an H200, and `wgmma`'s on an H100
 * too: by least squares in logarithms, and then so that the cheapest route is also the quickest.
 * DRAM's share follows the card's bandwidth. Nothing here knows a particular shape. */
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

/* In an SM's shared memory, of which each block also takes 1 KiB for the system. */
static int64_t blocks_that_fit(int64_t shared_bytes) { return (228 << 10) / (shared_bytes + 1024); }

static bool is_ragged(const gb_product *p, const gb_plain_product *plain) {
  return !gb_output_of(p, &plain->c).in_vectors;
}

/* The lines that the copy engine has to make up past an edge, which only some tiles meet. */
static double lines_past(int64_t size, int tile) {
  int64_t tiles = gb_cdiv(size, tile);
  return (double)(tiles * tile - size) / sqrt((double)tiles);
}

/* The threads that fetch by words take whole groups of lines. */
static double lines_by_words(int64_t size, int tile, bool along_k) {
  int64_t group = along_k ? 32 : 64;
  return (double)(gb_cdiv(gb_min(size, tile), group) * group) * (along_k ? 0.671 : 0.766);
}

/* A stage has 128 bytes of k. An area is in tiles of 128 x 128, and lines are in 256s. */
typedef struct {
  double multiply, busy_multiply, half_panel;                 /* the tensor cores */
  double straddle, skew_a, skew_b, skew_apart, whole_sectors; /* what a layout adds to a line */
  double ask, copy, multicast;        /* the copy engine, and a stack's saving there */
  double past_a, past_b, past_alone;  /* a line past an edge, which is dearer on a busy GPU */
  double l2, l2_fresh, spread, bands; /* L2 */
  double l2_stack, l2_split, l2_both, overhang; /* what a cluster changes there */
  double latency, fresh_latency, stack_latency;
  double word_multiply, word_fetch, word_latency;
  double store, skewed_store, ragged_store, turned_store, busy_store;
  double next, overlapped_next, second_wave; /* between a block's tiles */
  double last_store, drain, busy_drain;      /* after them */
  double split, many_splits, straight_split, split_area, busy_split;
  double parts, each_part, part_area, busy_part, totals;
  double launch, few_steps, busy_launch, stack_launch, word_launch, repack, repack_dram;
  double dram_read, dram_reused, dram_write, dram_skewed, dram_ragged;
} wgmma_costs;

// clang-format off
static const wgmma_costs wgmma = {
    .multiply = 0.261, .busy_multiply = 0.00665, .half_panel = 0.00649, .straddle = 0.616,
    .skew_a = 1.67, .skew_b = 1.15, .skew_apart = 1.52, .whole_sectors = 0.318, .ask = 0.0181,
    .copy = 0.148, .multicast = 1.11, .past_a = 2.18, .past_b = 1.71, .past_alone = 0.273,
    .l2 = 0.168, .l2_fresh = 0.0207, .spread = 2.07, .bands = 0.899, .l2_stack = 1.37,
    .l2_split = 2.24, .l2_both = 1.85, .overhang = 2, .latency = 0.812, .fresh_latency = 0.132,
    .stack_latency = 0.656, .word_multiply = 0.282, .word_fetch = 0.908, .word_latency = 2.08,
    .store = 0.279, .skewed_store = 0.322, .ragged_store = 2.37, .turned_store = 0.0731,
    .busy_store = 0.0787, .next = 0.526, .overlapped_next = 0.23, .second_wave = 0.133,
    .last_store = 0.338, .drain = 0.831, .busy_drain = 0.16, .split = 0.42, .many_splits = 0.482,
    .straight_split = 0.207, .split_area = 2.39, .busy_split = 0.888, .parts = 1.2,
    .each_part = 0.0745, .part_area = 0.689, .busy_part = 2.42, .totals = 1.01, .launch = 2.29,
    .few_steps = 0.336, .busy_launch = 0.114, .stack_launch = 0.141, .word_launch = 0.118,
    .repack = 2.14, .repack_dram = 2.05, .dram_read = 1.02, .dram_reused = 0.248,
    .dram_write = 0.353, .dram_skewed = 0.855, .dram_ragged = 1.07};
// clang-format on

/* How badly the lines of an operand that the copy engine reads in place lie: across two of L2's, or
 * also from the middle of a sector. */
static double skew_of(const gb_operand *operand, const gb_plain *plain) {
  if (!gb_lines_are_aligned(operand, plain, 16) || gb_lines_are_aligned(operand, plain, 128))
    return 0;
  return gb_lines_are_aligned(operand, plain, 32) ? wgmma.whole_sectors : 1;
}

/* One stage of one block, when the share `busy` of the SMs works. The limits are the tensor cores,
 * the copy engine, L2, and the latency that the ring can cover. The share `fresh` of a stage comes
 * from DRAM. L2 serves neighbouring blocks together, and those share B and not A, unless they split
 * k or a skewed A drives them apart. The blocks of a stack wait for each other, unless their tiles
 * are the largest. */
static double wgmma_step(const gb_product *p, const gb_plain_product *plain, const gb_route *route,
                         double busy) {
  const wgmma_costs *c = &wgmma;
  bool b_along_k = plain->b.by_rows || gb_is_fp8(p->b.dtype), stacked = route->stack > 1,
       straddles = !b_along_k && route->columns % 64 && p->n > route->columns;
  int bytes = GB_WGMMA_STAGE_BYTES(route->rows, route->columns, b_along_k),
      stages = GB_WGMMA_RING_BYTES(route->rows, route->by_words) / bytes;
  double area = route->rows * route->columns / 16384.0;
  if (route->by_words) {
    double lines = lines_by_words(p->m, route->rows, plain->a.by_rows) +
                   lines_by_words(p->n, route->columns, b_along_k);
    return longest3(c->word_multiply * area, c->word_fetch * lines / 256, c->word_latency / stages);
  }
  int64_t down = gb_cdiv(p->m, route->rows), stacks = gb_cdiv(down, route->stack);
  double a = route->rows, skew_a = skew_of(&p->a, &plain->a),
         b = (bytes / 128.0 - a) *
             (1 + c->straddle * straddles + c->skew_b * skew_of(&p->b, &plain->b) +
              c->skew_apart * skew_a * (route->splits == 1)),
         past = ((plain->a.by_rows && p->m < 64 ? 0 : c->past_a * lines_past(p->m, route->rows)) +
                 c->past_b * lines_past(p->n, route->columns)) *
                (c->past_alone + 3 * busy * busy),
         fresh = (a / (double)gb_cdiv(p->n, route->columns) + b / (double)down) / (a + b),
         spread = p->n > route->columns ? (double)p->m / (double)(p->m + p->n) : 0,
         l2_a = a * (1 + c->spread * spread + c->skew_a * skew_a),
         l2_b = b * (route->splits > 1 ? (1 + c->l2_split) / pow(route->stack, c->l2_both)
                                       : 1 / pow(route->stack, c->l2_stack)),
         overhang = (double)(stacks * route->stack) / (double)down - 1,
         from_l2 = (l2_a + l2_b) * (1 + c->overhang * overhang) * (stacks > GB_BAND ? c->bands : 1);
  return longest4(
      area * (c->multiply + c->busy_multiply * busy + c->half_panel * (route->columns % 64 > 0)),
      c->ask + (a + b / pow(route->stack, c->multicast) + past) / 256 * c->copy,
      from_l2 / 256 * busy * (c->l2 + c->l2_fresh * fresh),
      (c->latency + c->fresh_latency * fresh + c->stack_latency * (stacked && area < 2)) / stages);
}

/* From the last product to the end, where k is shared. */
static double wgmma_totals(const gb_product *p, const gb_route *route, double area, double busy) {
  const wgmma_costs *c = &wgmma;
  if (route->parts)
    return c->parts + c->each_part * route->parts + area * (c->part_area + c->busy_part * busy) +
           c->totals * (double)gb_tile_count(p, 1, 1) / 1e6;
  return c->split + c->many_splits * (route->splits > 4) + c->straight_split * !route->turned +
         area * (c->split_area + c->busy_split * busy);
}

double gb_wgmma_cost(const gb_device *device, const gb_product *p, const gb_plain_product *plain,
                     const gb_route *route) {
  const wgmma_costs *c = &wgmma;
  int cluster = route->stack * route->splits;
  bool ragged = is_ragged(p, plain),
       skewed = !ragged && !gb_lines_are_aligned(&p->c, &plain->c, 32);
  int64_t parts = gb_max(route->parts, 1),
          clusters = parts * gb_tile_count(p, route->rows * route->stack, route->columns);
  double waves = (double)gb_cdiv(clusters, gb_clusters_at_once(device, cluster)),
         busy = (double)(clusters * cluster) / (waves * device->info.sm_count),
         steps = (double)gb_cdiv(p->k * gb_dtype_bytes(p->a.dtype), 128 * parts * route->splits),
         area = route->rows * route->columns / 16384.0,
         stored = (double)(gb_min(route->rows, p->m) * gb_min(route->columns, p->n)) / 16384,
         ragged_store = stored * c->ragged_store * ragged,
         store = stored * (c->store + c->skewed_store * skewed + c->turned_store * route->turned) +
                 ragged_store + c->busy_store * area * area * busy,
         next = store + (route->overlapped ? c->overlapped_next : c->next),
         work = waves * steps * wgmma_step(p, plain, route, busy) + (waves - 1) * next +
                c->second_wave * (waves > 1),
         end = parts * route->splits > 1
                   ? wgmma_totals(p, route, area, busy) +
                         2 * c->last_store * ragged_store * (parts > 1)
                   : c->last_store * store + area * (c->drain + c->busy_drain * area * busy),
         reused = (1 - 1 / (double)gb_cdiv(p->m, route->rows)) *
                  (1 - 1 / (double)gb_cdiv(p->n, route->columns)),
         dram = dram_time(device, p, c->dram_read * (1 - c->dram_reused * reused),
                          ragged   ? c->dram_ragged
                          : skewed ? c->dram_skewed
                                   : c->dram_write),
         repacked = route->parts ? 0 : (double)route->workspace_bytes,
         repack = repacked
                      ? c->repack + c->repack_dram * repacked / dram_bytes_per_microsecond(device)
                      : 0;
  return c->launch - c->few_steps / steps + c->busy_launch * busy +
         c->stack_launch * (route->stack > 1) + c->word_launch * route->by_words + repack +
         longest3(work, dram, 0) + end;
}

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
