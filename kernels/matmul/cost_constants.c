/* Written by tests/bench/fit_costs.py. */
#include "kernels/matmul/cost_constants.h"

// clang-format off
struct gb_costs gb_costs = {
  .wgmma = {
    .multiply = 0.24, .half_panel = 0.00245, .thin_tile = 0.253, .three_groups = 0.0165,
    .busy_multiply = 0.00621, .reused_multiply = 0.0465, .unstacked = 0.00839,
    .straddle = 0.891, .skew_a = 0.561, .skew_b = 1.74, .skew_apart = 0.864,
    .whole_sectors = 0.345, .ask = 0.0273, .copy = 0.088, .multicast = 1.64,
    .skewed_copy = 1.41, .across_copy = 0.659, .past_a = 3.22, .past_b = 2.82,
    .past_alone = 0.304, .tail_along = 0.439, .tail_across = 0.242, .l2 = 0.144,
    .l2_fresh = 0.0057, .one_row = 0.155, .same_line = 0.882, .same_sector = 7.03,
    .patch = 0.596, .patch_a = 2.38, .drift = 0.199, .odd_drift = 0.0532,
    .low_bands = 0.168, .scattered = 0.245, .own_a = 2.48, .own_b = 4.68, .split_b = 1.62,
    .l2_stack = 3.02, .l2_both = 1.21, .full_bands = 0.084, .overhang = 0.802,
    .cluster_drift = 0.394, .one_group = 0.24, .latency = 0.917,
    .fresh_latency = 0.0772, .pair_latency = 0.381, .stack_latency = 0.232,
    .word_multiply = 0.13, .word_fetch = 1.13, .beside_words = 0.28,
    .word_latency = 1.65, .store = 0.287, .skewed_store = 0.127, .ragged_store = 1.76,
    .turned_store = 0.0323, .busy_store = 0.0174, .next = 0.476,
    .overlapped_next = 0.206, .second_wave = 0.0372, .last_store = 0.462, .drain = 0.7,
    .busy_drain = 0.0881, .split = 0.477, .many_splits = 0.261, .straight_split = 0.204,
    .split_area = 1.86, .busy_split = 1.01, .parts = 1.33, .each_part = 0.0694,
    .part_area = 0.375, .busy_part = 2.03, .totals = 1.19, .launch = 2.33,
    .few_steps = 0.084, .in_order = 0.0405, .short_way = 0.104, .busy_launch = 0.236,
    .pair_launch = 0.0136, .stack_launch = 0.0475, .word_launch = 0.388, .repack = 2.15,
    .repack_dram = 1.87, .dram_read = 1.06, .dram_reused = 0.0988, .dram_thin = 0.0284,
    .dram_apart = 0.0519, .dram_write = 0.199, .dram_skewed = 0.736,
    .dram_ragged = 1.07, .evicted = 1.04, .kept_bytes = 3.26e+07},
  .narrow = {
    .multiply = 0.225, .many_warps = 0.0546, .read = 0.14, .shifted_along = 0.19,
    .shifted_across = 0.00825, .across_read = 0.0413, .fetch = 0.202,
    .shifted_fetch = 0.0768, .across_k = 0.648, .along_k = 0.098, .fresh = 0.169,
    .turn = 0.0833, .edge = 0.00541, .block = 0.323, .in_cluster = 0.199, .idle = 0.152,
    .absent = 0.771, .team = 0.15, .store = 0.232, .ragged_store = 0.377,
    .smoothing = 0.233, .uneven = 0.759, .one_wave = 0.0484, .stage = 0.299,
    .alone = 0.793, .few_warps = 0.376, .split = 0.248, .each_split = 0.0459,
    .crowded = 0.205, .dram_read = 0.936, .short_lines = 0.288, .dram_write = 0.495,
    .dram_ragged = 0.875, .launch = 2.03, .parts = 1.3, .each_part = 0.0286,
    .part_traffic = 0.128, .totals = 2.38},
  .f32 = {
    .multiply = 1.08, .many_warps = 0.107, .read = 0.00559, .shifted_along = 0.134,
    .shifted_across = 0.0375, .across_read = 0.034, .fetch = 0.219,
    .shifted_fetch = 1.17, .across_k = 0.063, .along_k = 0.323, .fresh = 0.183,
    .turn = 0.0946, .edge = 0.0504, .block = 0.416, .in_cluster = 0.0764, .idle = 0.474,
    .absent = 0.951, .team = 0.0926, .store = 0.176, .ragged_store = 0.404,
    .smoothing = 0.0309, .uneven = 0.572, .one_wave = 0.0758, .stage = 0.246,
    .alone = 0.877, .few_warps = 0.247, .split = 0.271, .each_split = 0.0654,
    .crowded = 0.114, .dram_read = 1.09, .short_lines = 0.162, .dram_write = 0.819,
    .dram_ragged = 0.774, .launch = 1.86, .parts = 1.09, .each_part = 0.0314,
    .part_traffic = 0.717, .totals = 0.831},
  .narrow_shallow = {
    .block = 0.255, .along_k = 0.156, .across_k = 0.183, .multiply = 0.0301,
    .lay = 0.0911, .store = 0.0858, .run = 0.0274, .round = 0.185, .alone = 1.21,
    .launch = 1.76, .dram_read = 2.95, .dram_write = 0.398},
  .f32_shallow = {
    .block = 0.249, .along_k = 0.0998, .across_k = 0.158, .multiply = 0.0554,
    .lay = 0.114, .store = 0.0422, .run = 0.00142, .round = 0.169, .alone = 1.58,
    .launch = 1.78, .dram_read = 2.47, .dram_write = 0.931},
  .dots = {
    .launch = 1.22, .round = 0.325, .element = 3.26, .element_round = 1.91,
    .shared_launch = 0.953, .blocks = 0.063, .block = 0.0658, .warp = 0.00865,
    .warp_round = 0.0117, .scatter = 0.543, .shared_round = 0.445, .many_warps = 0.128,
    .alone = 0.487, .dram_read = 1.01},
};
// clang-format on
