/* Written by tests/bench/fit_costs.py. */
#include "kernels/matmul/cost_constants.h"

// clang-format off
struct gb_costs gb_costs = {
  .wgmma = {
    .multiply = 0.241, .half_panel = 0.00289, .thin_tile = 0.315,
    .three_groups = 0.0207, .busy_multiply = 0.0058, .reused_multiply = 0.0374,
    .unstacked = 0.00786, .straddle = 0.768, .skew_a = 0.46, .skew_b = 1.14,
    .skew_apart = 0.921, .whole_sectors = 0.415, .ask = 0.0372, .copy = 0.119,
    .multicast = 1.24, .past_a = 2.38, .past_b = 1.97, .past_alone = 0.382,
    .tail_along = 0.339, .tail_across = 0.26, .l2 = 0.147, .l2_fresh = 0.00782,
    .one_row = 0.166, .same_line = 0.913, .same_sector = 8.79, .patch = 0.675,
    .patch_a = 2.46, .drift = 0.294, .odd_drift = 0.067, .low_bands = 0.208,
    .scattered = 0.36, .own_a = 2.95, .own_b = 8.54, .split_b = 1.91, .l2_stack = 3.76,
    .l2_both = 1.18, .full_bands = 0.0732, .overhang = 0.556, .cluster_drift = 0.338,
    .one_group = 0.218, .latency = 0.536, .fresh_latency = 0.0947,
    .stack_latency = 0.635, .word_multiply = 0.132, .word_fetch = 1.11,
    .beside_words = 0.227, .word_latency = 1.72, .store = 0.363, .skewed_store = 0.0956,
    .ragged_store = 1.74, .turned_store = 0.0457, .busy_store = 0.0209, .next = 0.349,
    .overlapped_next = 0.136, .second_wave = 0.0395, .last_store = 0.52, .drain = 0.671,
    .busy_drain = 0.0831, .split = 0.447, .many_splits = 0.275, .straight_split = 0.126,
    .split_area = 2.3, .busy_split = 0.487, .parts = 1.31, .each_part = 0.0687,
    .part_area = 0.376, .busy_part = 2.22, .totals = 1.37, .launch = 2.36,
    .few_steps = 0.13, .in_order = 0.0533, .short_way = 0.0924, .busy_launch = 0.177,
    .stack_launch = 0.0217, .word_launch = 0.429, .repack = 2.09, .repack_dram = 1.85,
    .dram_read = 1.11, .dram_reused = 0.113, .dram_thin = 0.0358, .dram_write = 0.148,
    .dram_skewed = 0.811, .dram_ragged = 1.24, .evicted = 1.15, .kept_bytes = 4.65e+07},
  .narrow = {
    .multiply = 0.215, .many_warps = 0.0551, .read = 0.165, .shifted_along = 0.241,
    .shifted_across = 0.00752, .fetch = 0.26, .shifted_fetch = 0.0626,
    .across_k = 0.572, .turn = 0.104, .edge = 0.00537, .block = 0.363,
    .in_cluster = 0.253, .idle = 0.147, .absent = 0.862, .team = 0.138, .store = 0.254,
    .ragged_store = 0.418, .smoothing = 0.295, .uneven = 0.602, .stage = 0.302,
    .alone = 0.69, .few_warps = 0.368, .split = 0.199, .each_split = 0.0458,
    .dram_read = 1.04, .short_lines = 0.215, .dram_write = 0.489, .dram_ragged = 0.88,
    .launch = 2.03, .parts = 1.31, .each_part = 0.0356, .part_traffic = 0.118,
    .totals = 1.99},
  .f32 = {
    .multiply = 1.15, .many_warps = 0.114, .read = 0.00727, .shifted_along = 0.236,
    .shifted_across = 0.0391, .fetch = 0.244, .shifted_fetch = 1.01, .across_k = 0.04,
    .turn = 0.108, .edge = 0.0557, .block = 0.395, .in_cluster = 0.0741, .idle = 0.327,
    .absent = 1.52, .team = 0.0865, .store = 0.18, .ragged_store = 0.388,
    .smoothing = 0.0241, .uneven = 0.728, .stage = 0.287, .alone = 0.718,
    .few_warps = 0.258, .split = 0.36, .each_split = 0.0388, .dram_read = 1.16,
    .short_lines = 0.24, .dram_write = 0.824, .dram_ragged = 0.651, .launch = 2.05,
    .parts = 1.12, .each_part = 0.0359, .part_traffic = 0.507, .totals = 1.37},
  .narrow_shallow = {
    .block = 0.283, .along_k = 0.153, .across_k = 0.174, .multiply = 0.033, .lay = 0.0824,
    .store = 0.0773, .run = 0.0263, .round = 0.237, .alone = 1.21, .launch = 1.69,
    .dram_read = 3.5, .dram_write = 0.347},
  .f32_shallow = {
    .block = 0.224, .along_k = 0.0974, .across_k = 0.146, .multiply = 0.0523,
    .lay = 0.136, .store = 0.0447, .run = 0.00142, .round = 0.142, .alone = 1.88,
    .launch = 1.77, .dram_read = 2.85, .dram_write = 0.866},
  .dots = {
    .launch = 1.21, .round = 0.366, .element = 3.34, .element_round = 1.96,
    .shared_launch = 0.913, .blocks = 0.0625, .block = 0.0595, .warp = 0.0129,
    .warp_round = 0.00978, .scatter = 0.666, .shared_round = 0.498, .many_warps = 0.124,
    .alone = 0.63, .dram_read = 1.13},
};
// clang-format on
