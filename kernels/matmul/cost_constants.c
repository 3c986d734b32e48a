/* Written by tests/bench/fit_costs.py. */
#include "kernels/matmul/cost_constants.h"

// clang-format off
struct gb_costs gb_costs = {
  .wgmma = {
    .multiply = 0.271, .half_panel = 0.00316, .thin_tile = 0.342,
    .three_groups = 0.0233, .busy_multiply = 0.00536, .reused_multiply = 0.0159,
    .unstacked = 0.00764, .straddle = 0.45, .skew_a = 0.395, .skew_b = 0.987,
    .skew_apart = 1.04, .whole_sectors = 0.413, .ask = 0.0214, .copy = 0.136,
    .multicast = 0.981, .past_a = 1.98, .past_b = 1.59, .past_alone = 0.258,
    .tail_along = 0.244, .tail_across = 0.223, .l2 = 0.13, .l2_fresh = 0.00904,
    .one_row = 0.129, .same_line = 0.558, .same_sector = 9.66, .patch = 0.635,
    .patch_a = 2.04, .drift = 0.294, .odd_drift = 0.0675, .low_bands = 0.186,
    .scattered = 0.394, .own_a = 2.96, .own_b = 9.01, .split_b = 1.74, .l2_stack = 4.03,
    .l2_both = 1.02, .full_bands = 0.108, .overhang = 0.574, .cluster_drift = 0.371,
    .one_group = 0.203, .latency = 0.38, .fresh_latency = 0.0991,
    .stack_latency = 0.748, .word_multiply = 0.136, .word_fetch = 1.07,
    .beside_words = 0.298, .word_latency = 1.6, .store = 0.257, .skewed_store = 0.0938,
    .ragged_store = 1.48, .turned_store = 0.0646, .busy_store = 0.0194, .next = 0.444,
    .overlapped_next = 0.182, .second_wave = 0.043, .last_store = 0.614, .drain = 0.705,
    .busy_drain = 0.0607, .split = 0.433, .many_splits = 0.267, .straight_split = 0.143,
    .split_area = 2.26, .busy_split = 0.409, .parts = 1.11, .each_part = 0.0575,
    .part_area = 0.381, .busy_part = 2.31, .totals = 1.32, .launch = 2.22,
    .few_steps = 0.187, .in_order = 0.0693, .short_way = 0.102, .busy_launch = 0.301,
    .stack_launch = 0.0304, .word_launch = 0.257, .repack = 1.98, .repack_dram = 2.13,
    .dram_read = 1.06, .dram_reused = 0.201, .dram_thin = 0.0384, .dram_write = 0.13,
    .dram_skewed = 1, .dram_ragged = 1.1, .evicted = 1.36, .kept_bytes = 6.04e+07},
  .narrow = {
    .multiply = 0.323, .many_warps = 0.0566, .read = 0.192, .shifted_along = 0.18,
    .shifted_across = 0.00744, .fetch = 0.183, .shifted_fetch = 0.0594,
    .across_k = 0.944, .turn = 0.102, .edge = 0.00526, .block = 0.364,
    .in_cluster = 0.234, .idle = 0.144, .absent = 1.33, .team = 0.135, .store = 0.275,
    .ragged_store = 0.408, .smoothing = 0.325, .uneven = 0.685, .stage = 0.333,
    .alone = 0.702, .few_warps = 0.344, .split = 0.207, .each_split = 0.0519,
    .dram_read = 0.959, .short_lines = 0.313, .dram_write = 0.499, .dram_ragged = 0.879,
    .launch = 1.95, .parts = 1.17, .each_part = 0.036, .part_traffic = 0.114,
    .totals = 1.81},
  .f32 = {
    .multiply = 1.17, .many_warps = 0.102, .read = 0.00771, .shifted_along = 0.209,
    .shifted_across = 0.0392, .fetch = 0.229, .shifted_fetch = 1.04, .across_k = 0.0387,
    .turn = 0.106, .edge = 0.0535, .block = 0.386, .in_cluster = 0.0888, .idle = 0.244,
    .absent = 1.68, .team = 0.0951, .store = 0.204, .ragged_store = 0.436,
    .smoothing = 0.0244, .uneven = 0.757, .stage = 0.355, .alone = 0.693,
    .few_warps = 0.222, .split = 0.375, .each_split = 0.0337, .dram_read = 1.15,
    .short_lines = 0.323, .dram_write = 0.766, .dram_ragged = 0.606, .launch = 1.8,
    .parts = 0.964, .each_part = 0.0384, .part_traffic = 0.457, .totals = 1.55},
  .narrow_shallow = {
    .block = 0.315, .along_k = 0.141, .across_k = 0.187, .multiply = 0.0387,
    .lay = 0.0806, .store = 0.0792, .run = 0.0283, .round = 0.251, .alone = 1.19,
    .launch = 1.58, .dram_read = 3.71, .dram_write = 0.32},
  .f32_shallow = {
    .block = 0.261, .along_k = 0.103, .across_k = 0.132, .multiply = 0.0572, .lay = 0.169,
    .store = 0.0481, .run = 0.00142, .round = 0.131, .alone = 1.61, .launch = 1.68,
    .dram_read = 2.9, .dram_write = 0.91},
  .dots = {
    .launch = 1.12, .round = 0.33, .element = 3.96, .element_round = 1.76,
    .shared_launch = 0.682, .blocks = 0.0952, .block = 0.0508, .warp = 0.0134,
    .warp_round = 0.00843, .scatter = 0.611, .shared_round = 0.506, .many_warps = 0.133,
    .alone = 0.579, .dram_read = 0.868},
};
// clang-format on
