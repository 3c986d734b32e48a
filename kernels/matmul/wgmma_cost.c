/* The cost of `wgmma`'s routes. */
#include "kernels/matmul/cost.h"
#include "kernels/matmul/cost_constants.h"
#include "kernels/matmul/cost_terms.h"
#include "kernels/matmul/wgmma.h"
#include "kernels/matmul/wgmma_order.h"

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

/* How badly the lines of an operand that the copy engine reads in place lie: across two of L2's, or
 * also from the middle of a sector. */
static double skew_of(const gb_operand *operand, const gb_plain *plain, bool is_repacked) {
  if (is_repacked || gb_lines_are_aligned(operand, plain, 128)) return 0;
  return gb_lines_are_aligned(operand, plain, 32) ? gb_costs.wgmma.whole_sectors : 1;
}

/* What L2 does for a block whose stage has `a` and `b` lines, in lines. A long k drives apart the
 * blocks that would be served together, and after a repack they start on whichever SMs are free. */
static double l2_lines(const gb_product *p, const gb_route *route, double a, double b, double steps,
                       double waves) {
  const gb_wgmma_costs *c = &gb_costs.wgmma;
  int64_t down = gb_cdiv(p->m, route->rows), stacks = gb_cdiv(down, route->stack),
          height = gb_min(route->bands.height, stacks);
  double length = steps / (steps + 64), rows = stacks == 1 ? 1 - c->one_row : 1;
  if (route->stack * route->splits == 1) {
    double patch =
        gb_lines_from_l2(down, gb_cdiv(p->n, route->columns), route->bands, c->patch_a * a, b);
    return rows * (a + b + c->patch * patch) *
           (1 + length * (c->drift + c->odd_drift * (height > 1 && height % 2))) *
           (1 + c->low_bands * (waves > 1) / (double)height) *
           (1 + c->scattered * (gb_repacked_bytes_of(route) > 0));
  }
  double overhang = (double)(stacks * route->stack) / (double)down - 1,
         own_a = c->own_a * (1 - c->full_bands * (stacks >= GB_BAND)),
         own_b = route->splits > 1 ? c->split_b / pow(route->stack, c->l2_both)
                                   : c->own_b / pow(route->stack, c->l2_stack);
  return rows * (a * own_a + b * own_b) * (1 + c->overhang * overhang) *
         (1 + c->cluster_drift * length) * (1 + c->one_group * (route->rows == 64));
}

/* The share of the tiles whose A and B another has fetched from DRAM. */
static double reused_of(const gb_product *p, const gb_route *route) {
  return (1 - 1 / (double)gb_cdiv(p->m, route->rows)) *
         (1 - 1 / (double)gb_cdiv(p->n, route->columns));
}

/* The share of the operands whose lines of L2 are split between stages, or between tiles that no
 * tall stack keeps in step. */
static double fetched_apart(const gb_product *p, const gb_plain_product *plain,
                            const gb_route *route) {
  if (route->stack == 4 && !plain->a.by_rows) return 0;
  return skew_of(&p->a, &plain->a, route->repacked.a) * (double)p->m / (double)(p->m + p->n);
}

/* One stage of one block, when the share `busy` of the SMs works. The limits are the tensor cores,
 * the copy engine, L2, and the latency that the ring can cover. The share `fresh` of a stage comes
 * from DRAM. The blocks of a stack wait for each other, unless their tiles are the largest. A tile
 * of 16 columns multiplies no sooner than one of 32. */
static double wgmma_step(const gb_product *p, const gb_plain_product *plain, const gb_route *route,
                         double busy, double steps, double waves) {
  const gb_wgmma_costs *c = &gb_costs.wgmma;
  bool b_along_k = plain->b.by_rows || gb_is_fp8(p->b.dtype), stacked = route->stack > 1,
       straddles = !b_along_k && route->columns % 64 && p->n > route->columns;
  int stages = route->ring.stages;
  double area = route->rows * route->columns / 16384.0;
  if (route->by_words) {
    gb_operands by_words = gb_fetched_by_words(p, plain, route);
    double lines = (by_words.a ? lines_by_words(p->m, route->rows, plain->a.by_rows)
                               : c->beside_words * route->rows) +
                   (by_words.b ? lines_by_words(p->n, route->columns, b_along_k)
                               : c->beside_words * route->columns);
    return longest3(c->word_multiply * area, c->word_fetch * lines / 256, c->word_latency / stages);
  }
  int64_t down = gb_cdiv(p->m, route->rows);
  double a = route->rows, skew_a = skew_of(&p->a, &plain->a, route->repacked.a),
         b = route->columns * (1 + c->straddle * straddles +
                               c->skew_b * skew_of(&p->b, &plain->b, route->repacked.b) +
                               c->skew_apart * skew_a * (route->splits == 1)),
         past = ((plain->a.by_rows && p->m < 64 ? 0 : c->past_a * lines_past(p->m, route->rows)) +
                 (b_along_k && !stacked && p->n < route->columns
                      ? 0
                      : c->past_b * lines_past(p->n, route->columns))) *
                (c->past_alone + 3 * busy * busy),
         fresh = (a / (double)gb_cdiv(p->n, route->columns) + b / (double)down) / (a + b),
         from_l2 = l2_lines(p, route, a * (1 + c->skew_a * skew_a), b, steps, waves),
         multiply = c->multiply + c->busy_multiply * busy +
                    c->half_panel * (route->columns % 64 > 0) +
                    c->reused_multiply * reused_of(p, route) +
                    c->three_groups * (route->rows == 192) + c->thin_tile * (route->columns <= 32) +
                    c->unstacked * !stacked * fmin(1, waves * steps / 1024),
         copied = a * (1 + c->skewed_copy * skew_a + c->across_copy * !plain->a.by_rows) +
                  b / pow(route->stack, c->multicast) + past,
         waiting = (stacked && area < 2) * (route->stack == 2 ? c->pair_latency : c->stack_latency);
  return longest4(fmax(area, route->rows / 512.0) * multiply, c->ask + copied / 256 * c->copy,
                  from_l2 / 256 * busy * (c->l2 + c->l2_fresh * fresh),
                  (c->latency + c->fresh_latency * fresh + waiting) / stages);
}

/* How many other lines of an operand lie in the same line of L2. One that shares a sector counts
 * for more. */
static double neighbours_of(const gb_operand *operand, const gb_plain *plain, bool is_repacked) {
  return fmax(0, 128.0 / (double)(plain->leading * gb_dtype_bytes(operand->dtype)) - 1) +
         gb_costs.wgmma.same_sector * (!is_repacked && !gb_lines_are_aligned(operand, plain, 32));
}

/* L2 is slow to serve one line again and again, as when many tiles fetch the same short lines. */
static double wgmma_same_line(const gb_product *p, const gb_plain_product *plain,
                              const gb_route *route) {
  double a = neighbours_of(&p->a, &plain->a, route->repacked.a) *
             (double)gb_cdiv(p->n, route->columns),
         b = neighbours_of(&p->b, &plain->b, route->repacked.b) *
             (double)gb_cdiv(p->m, (int64_t)route->rows * route->stack);
  return gb_costs.wgmma.same_line * fmin(1, fmax(a, b) / 1024);
}

/* What a tile loses where k ends within a stage, and the engine fills the rest with zeros. */
static double wgmma_tail(const gb_product *p, const gb_plain_product *plain,
                         const gb_route *route) {
  const gb_wgmma_costs *c = &gb_costs.wgmma;
  if (route->by_words) return 0;
  double missing = (double)(-p->k * gb_dtype_bytes(p->a.dtype) & 127) / 128;
  return missing / 256 *
         (route->rows * (plain->a.by_rows ? c->tail_along : c->tail_across) +
          route->columns * (plain->b.by_rows ? c->tail_along : c->tail_across) / route->stack);
}

/* From the last product to the end, where k is shared. */
static double wgmma_totals(const gb_product *p, const gb_route *route, double area, double busy) {
  const gb_wgmma_costs *c = &gb_costs.wgmma;
  if (route->parts)
    return c->parts + c->each_part * route->parts + area * (c->part_area + c->busy_part * busy) +
           c->totals * (double)gb_tile_count(p, 1, 1) / 1e6;
  return c->split + c->many_splits * (route->splits > 4) + c->straight_split * !route->turned +
         area * (c->split_area + c->busy_split * busy);
}

double gb_wgmma_cost(const gb_device *device, const gb_product *p, const gb_plain_product *plain,
                     const gb_route *route) {
  const gb_wgmma_costs *c = &gb_costs.wgmma;
  int cluster = route->stack * route->splits;
  bool ragged = is_ragged(p, plain),
       skewed = !ragged && !gb_lines_are_aligned(&p->c, &plain->c, 32);
  bool in_order = !route->by_words && route->ring.producers == 1;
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
         tile =
             steps * wgmma_step(p, plain, route, busy, steps, waves) + wgmma_tail(p, plain, route),
         work = waves * tile + wgmma_same_line(p, plain, route) + (waves - 1) * next +
                c->second_wave * (waves > 1),
         end = parts * route->splits > 1
                   ? wgmma_totals(p, route, area, busy) +
                         2 * c->last_store * ragged_store * (parts > 1)
                   : c->last_store * store + area * (c->drain + c->busy_drain * area * busy),
         written = 2 * (double)gb_tile_count(p, 1, 1),
         write = ragged   ? c->dram_ragged
                 : skewed ? c->dram_skewed
                          : c->dram_write,
         read = c->dram_read * (1 - c->dram_reused * reused_of(p, route)) *
                (1 + c->dram_thin * (route->columns <= 32)) *
                (1 + c->dram_apart * fetched_apart(p, plain, route)),
         dram =
             dram_time(device, p, read, write + c->evicted * written / (written + c->kept_bytes)),
         repacked = (double)gb_repacked_bytes_of(route),
         repack = repacked
                      ? c->repack + c->repack_dram * repacked / dram_bytes_per_microsecond(device)
                      : 0;
  return c->launch - c->few_steps / steps - c->short_way * (route->overlapped && waves == 1) +
         (c->busy_launch - c->in_order * in_order * fmin(area, 1)) * busy +
         c->pair_launch * (route->stack == 2) - c->stack_launch * (route->stack == 4) +
         c->word_launch * route->by_words + repack + longest3(work, dram, 0) + end;
}
