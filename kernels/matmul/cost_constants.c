/* Written by tests/bench/fit_costs.py. */
#include "kernels/matmul/cost_constants.h"

// clang-format off
struct gb_costs gb_costs = {
  .wgmma = {
    .multiply = 0.252, .half_panel = 0.00223, .three_groups = 0.0282,
    .busy_multiply = 0.0045, .reused_multiply = 0.021, .unstacked = 0.0075,
    .straddle = 0.782, .skew_a = 0.217, .skew_b = 1.27, .skew_apart = 1.74,
    .whole_sectors = 0.445, .ask = 0.0131, .copy = 0.156, .multicast = 1.49,
    .past_a = 1.52, .past_b = 1.77, .past_alone = 0.212, .l2 = 0.097, .l2_fresh = 0.00878,
    .one_row = 0.128, .patch = 1.95, .patch_a = 2.04, .drift = 0.356, .odd_drift = 0.0985,
    .low_bands = 0.327, .own_a = 5.46, .own_b = 10.2, .split_b = 2.42, .l2_stack = 3.42,
    .l2_both = 1.21, .full_bands = 0.116, .overhang = 0.682, .cluster_drift = 0.308,
    .one_group = 0.216, .latency = 0.417, .fresh_latency = 0.133,
    .stack_latency = 0.795, .word_multiply = 0.263, .word_fetch = 0.859,
    .beside_words = 0.2, .word_latency = 2.18, .store = 0.173, .skewed_store = 0.283,
    .ragged_store = 1.93, .turned_store = 0.0809, .busy_store = 0.0288, .next = 0.597,
    .overlapped_next = 0.263, .second_wave = 0.0628, .last_store = 0.176, .drain = 1.13,
    .busy_drain = 0.0789, .split = 0.283, .many_splits = 0.489, .straight_split = 0.268,
    .split_area = 3.07, .busy_split = 0.467, .parts = 1.31, .each_part = 0.0697,
    .part_area = 0.562, .busy_part = 2.8, .totals = 1.03, .launch = 2.23,
    .few_steps = 0.211, .in_order = 0.25, .short_way = 0.249, .busy_launch = 0.0457,
    .stack_launch = 0.131, .word_launch = 0.181, .repack = 2.09, .repack_dram = 2,
    .dram_read = 1.01, .dram_reused = 0.266, .dram_write = 0.134, .dram_skewed = 0.757,
    .dram_ragged = 0.456, .evicted = 1.29, .kept_bytes = 6.05e+07},
  .narrow = {
    .multiply = 0.336, .many_warps = 0.0505, .read = 0.0364, .shifted_read = 0.178,
    .fetch = 0.313, .shifted_fetch = 0.115, .across_k = 0.55, .turn = 0.0737,
    .block = 0.298, .in_cluster = 0.287, .idle = 0.14, .absent = 0.693, .team = 0.22,
    .store = 0.363, .ragged_store = 0.354, .smoothing = 0.494, .uneven = 0.115,
    .stage = 0.286, .alone = 0.54, .few_warps = 0.241, .split = 0.158,
    .each_split = 0.064, .dram_read = 1.04, .short_lines = 0.286, .dram_write = 0.5,
    .dram_ragged = 0.879, .launch = 2.01, .parts = 0.854, .each_part = 0.0342,
    .part_traffic = 0.107, .totals = 1.35},
  .f32 = {
    .multiply = 1.07, .many_warps = 0.115, .read = 0.0102, .shifted_read = 0.162,
    .fetch = 0.229, .shifted_fetch = 0.456, .across_k = 0.0387, .turn = 0.179,
    .block = 0.488, .in_cluster = 0.151, .idle = 0.372, .absent = 2.83, .team = 0.0946,
    .store = 0.237, .ragged_store = 0.452, .smoothing = 0.0357, .uneven = 0.148,
    .stage = 0.207, .alone = 0.93, .few_warps = 0.538, .split = 0.475,
    .each_split = 0.0162, .dram_read = 1.01, .short_lines = 0.337, .dram_write = 0.767,
    .dram_ragged = 0.605, .launch = 1.3, .parts = 1.4, .each_part = 0.0309,
    .part_traffic = 0.552, .totals = 3.98},
  .narrow_shallow = {
    .block = 0.289, .along_k = 0.13, .across_k = 0.173, .multiply = 0.0394, .lay = 0.0689,
    .store = 0.0735, .run = 0.0301, .round = 0.194, .alone = 1.4, .launch = 1.5,
    .dram_read = 3.33, .dram_write = 0.317},
  .f32_shallow = {
    .block = 0.268, .along_k = 0.101, .across_k = 0.136, .multiply = 0.056, .lay = 0.196,
    .store = 0.0676, .run = 0.00143, .round = 0.24, .alone = 1.5, .launch = 1.42,
    .dram_read = 2.89, .dram_write = 0.838},
  .dots = {
    .launch = 1.19, .round = 0.302, .element = 2.65, .element_round = 2.58,
    .shared_launch = 0.655, .blocks = 0.1, .block = 0.0398, .warp = 0.0165,
    .warp_round = 0.0108, .scatter = 0.587, .shared_round = 0.512, .many_warps = 0.103,
    .alone = 0.445, .dram_read = 1.42},
};
// clang-format on
