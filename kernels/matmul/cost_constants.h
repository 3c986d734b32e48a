/* The constants of the cost model. Times are in microseconds. tests/bench/fit_costs.py finds them
 * by the lists of names here, changes them as it searches, and writes cost_constants.c. */
#pragma once

// clang-format off
/* A stage has 128 bytes of k. An area is in tiles of 128 x 128, and lines are in 256s. */
#define GB_WGMMA_COSTS                                                                             \
  multiply, half_panel, thin_tile, three_groups, /* the tensor cores */                            \
  busy_multiply, reused_multiply, unstacked, /* what draws power, and so slows them */             \
  straddle, skew_a, skew_b, skew_apart, whole_sectors, /* what a layout adds to a line */          \
  ask, copy, multicast, /* the copy engine, and a stack's saving there */                          \
  skewed_copy, across_copy, /* what A's layout adds there */                                       \
  past_a, past_b, past_alone, /* a line past an edge, which is dearer on a busy GPU */             \
  tail_along, tail_across, /* zeros past the end of k, by how the lines run */                     \
  l2, l2_fresh, one_row, same_line, same_sector, /* L2 */                                          \
  patch, patch_a, drift, odd_drift, low_bands, scattered, /* its lines, outside clusters */        \
  own_a, own_b, split_b, l2_stack, l2_both, /* and in them */                                      \
  full_bands, overhang, cluster_drift, one_group,                                                  \
  latency, fresh_latency, pair_latency, stack_latency,                                             \
  word_multiply, word_fetch, beside_words, word_latency,                                           \
  store, skewed_store, ragged_store, turned_store, busy_store,                                     \
  next, overlapped_next, second_wave, /* between a block's tiles */                                \
  last_store, drain, busy_drain, /* after them */                                                  \
  split, many_splits, straight_split, split_area, busy_split,                                      \
  parts, each_part, part_area, busy_part, totals,                                                  \
  launch, few_steps, in_order, short_way, busy_launch, pair_launch, stack_launch, word_launch,     \
  repack, repack_dram,                                                                             \
  dram_read, dram_reused, dram_thin, dram_apart,                                                   \
  dram_write, dram_skewed, dram_ragged, evicted, kept_bytes

/* The work of an SM is for 64 of k, and for 64 x 64 of C. */
#define GB_DIRECT_COSTS                                                                            \
  multiply, many_warps, /* the tensor cores, which wait more at a larger block's barrier */        \
  read, shifted_along, shifted_across, across_read, /* of shared memory */                         \
  fetch, shifted_fetch, across_k, along_k, fresh, /* 128 rows; what their layout and DRAM add */   \
  turn, edge, block, in_cluster, /* the overhead of a stage, a partial one, and a block */         \
  idle, absent, /* what a warp and a line past an edge cost, if one within costs 1 */              \
  team, store, ragged_store,                                                                       \
  smoothing, uneven, one_wave, /* how evenly blocks, and clusters, are dealt out */                \
  stage, alone, few_warps, split, each_split, /* the latencies of a lone block */                  \
  crowded, /* and how they grow with its neighbours on the SM */                                   \
  dram_read, short_lines, dram_write, dram_ragged,                                                 \
  launch, parts, each_part, part_traffic, totals

#define GB_SHALLOW_COSTS                                                                           \
  block, along_k, across_k, /* a block's overhead, and 256 chunks fetched */                       \
  multiply, lay, store, run, /* 64 x 64 of C; and 64 rows that are stored apart */                 \
  round, alone, /* the latencies of a lone block */                                                \
  launch, dram_read, dram_write

#define GB_DOT_COSTS                                                                               \
  launch, round, element, element_round, /* a thread for each element; they count in millions */   \
  shared_launch, blocks, block, warp, warp_round, scatter, /* a block for each */                  \
  shared_round, many_warps, alone, dram_read
// clang-format on

typedef struct {
  double GB_WGMMA_COSTS;
} gb_wgmma_costs;
typedef struct {
  double GB_DIRECT_COSTS;
} gb_direct_costs;
typedef struct {
  double GB_SHALLOW_COSTS;
} gb_shallow_costs;
typedef struct {
  double GB_DOT_COSTS;
} gb_dot_costs;

/* `narrow` is for f16 and bf16. */
#define GB_COST_TABLES(X)                               \
  X(wgmma, gb_wgmma_costs, GB_WGMMA_COSTS)              \
  X(narrow, gb_direct_costs, GB_DIRECT_COSTS)           \
  X(f32, gb_direct_costs, GB_DIRECT_COSTS)              \
  X(narrow_shallow, gb_shallow_costs, GB_SHALLOW_COSTS) \
  X(f32_shallow, gb_shallow_costs, GB_SHALLOW_COSTS)    \
  X(dots, gb_dot_costs, GB_DOT_COSTS)

#define GB_COST_TABLE(name, type, names) type name;
extern struct gb_costs { GB_COST_TABLES(GB_COST_TABLE) } gb_costs;
