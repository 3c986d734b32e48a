/* Written by tests/bench/fit_costs.py. */
#include "kernels/matmul/cost_constants.h"

// clang-format off
struct gb_costs gb_costs = {
  .wgmma = {
    .multiply = 0.26, .half_panel = 0.00315, .three_groups = 0.0238,
    .busy_multiply = 0.00527, .reused_multiply = 0.0152, .unstacked = 0.0075,
    .straddle = 0.595, .skew_a = 0.317, .skew_b = 0.736, .skew_apart = 1.11,
    .whole_sectors = 0.387, .ask = 0.014, .copy = 0.15, .multicast = 1.09, .past_a = 1.59,
    .past_b = 1.5, .past_alone = 0.228, .tail_along = 0.211, .tail_across = 0.235,
    .l2 = 0.141, .l2_fresh = 0.00913, .one_row = 0.121, .same_line = 0.502,
    .patch = 0.662, .patch_a = 2.08, .drift = 0.324, .odd_drift = 0.0684,
    .low_bands = 0.201, .scattered = 0.342, .own_a = 3.04, .own_b = 9.41, .split_b = 1.85,
    .l2_stack = 3.65, .l2_both = 1.04, .full_bands = 0.108, .overhang = 0.532,
    .cluster_drift = 0.385, .one_group = 0.21, .latency = 0.405,
    .fresh_latency = 0.0983, .stack_latency = 0.791, .word_multiply = 0.136,
    .word_fetch = 1.21, .beside_words = 0.3, .word_latency = 1.6, .store = 0.256,
    .skewed_store = 0.0946, .ragged_store = 1.49, .turned_store = 0.0663,
    .busy_store = 0.0193, .next = 0.445, .overlapped_next = 0.203,
    .second_wave = 0.0439, .last_store = 0.718, .drain = 0.787, .busy_drain = 0.0566,
    .split = 0.405, .many_splits = 0.373, .straight_split = 0.175, .split_area = 2.51,
    .busy_split = 0.409, .parts = 1.13, .each_part = 0.0661, .part_area = 0.398,
    .busy_part = 2.52, .totals = 1.31, .launch = 2.11, .few_steps = 0.187,
    .in_order = 0.0763, .short_way = 0.129, .busy_launch = 0.282,
    .stack_launch = 0.0337, .word_launch = 0.327, .repack = 1.6, .repack_dram = 2.29,
    .dram_read = 1.04, .dram_reused = 0.215, .dram_write = 0.12, .dram_skewed = 1.12,
    .dram_ragged = 1.12, .evicted = 1.35, .kept_bytes = 6.41e+07},
  .narrow = {
    .multiply = 0.425, .many_warps = 0.0581, .read = 0.188, .shifted_along = 0.16,
    .shifted_across = 0.00743, .fetch = 0.189, .shifted_fetch = 0.0581,
    .across_k = 1.09, .turn = 0.105, .edge = 0.00526, .block = 0.402, .in_cluster = 0.254,
    .idle = 0.142, .absent = 1.33, .team = 0.136, .store = 0.294, .ragged_store = 0.404,
    .smoothing = 0.338, .uneven = 0.563, .stage = 0.33, .alone = 0.618,
    .few_warps = 0.309, .split = 0.225, .each_split = 0.0589, .dram_read = 1.01,
    .short_lines = 0.288, .dram_write = 0.5, .dram_ragged = 0.879, .launch = 1.86,
    .parts = 1.18, .each_part = 0.0335, .part_traffic = 0.113, .totals = 1.83},
  .f32 = {
    .multiply = 1.21, .many_warps = 0.0899, .read = 0.00775, .shifted_along = 0.197,
    .shifted_across = 0.0391, .fetch = 0.225, .shifted_fetch = 1.01, .across_k = 0.0387,
    .turn = 0.101, .edge = 0.055, .block = 0.382, .in_cluster = 0.0824, .idle = 0.284,
    .absent = 1.88, .team = 0.0915, .store = 0.206, .ragged_store = 0.369,
    .smoothing = 0.0244, .uneven = 0.687, .stage = 0.345, .alone = 0.641,
    .few_warps = 0.215, .split = 0.402, .each_split = 0.0345, .dram_read = 1.06,
    .short_lines = 0.334, .dram_write = 0.769, .dram_ragged = 0.605, .launch = 1.73,
    .parts = 0.995, .each_part = 0.0369, .part_traffic = 0.468, .totals = 1.59},
  .narrow_shallow = {
    .block = 0.322, .along_k = 0.144, .across_k = 0.174, .multiply = 0.0385,
    .lay = 0.0791, .store = 0.0798, .run = 0.0276, .round = 0.257, .alone = 1.24,
    .launch = 1.44, .dram_read = 3.34, .dram_write = 0.317},
  .f32_shallow = {
    .block = 0.258, .along_k = 0.0907, .across_k = 0.143, .multiply = 0.0559,
    .lay = 0.166, .store = 0.0478, .run = 0.00142, .round = 0.128, .alone = 1.62,
    .launch = 1.64, .dram_read = 2.88, .dram_write = 0.84},
  .dots = {
    .launch = 1.07, .round = 0.348, .element = 4.03, .element_round = 1.72,
    .shared_launch = 0.652, .blocks = 0.0908, .block = 0.0633, .warp = 0.0131,
    .warp_round = 0.00889, .scatter = 0.561, .shared_round = 0.499, .many_warps = 0.129,
    .alone = 0.487, .dram_read = 0.958},
};
// clang-format on
