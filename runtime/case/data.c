#include "runtime/case/data.h"

const char *const gb_data_kind_names[] = {"plain",  "large",       "tiny", "constant",
                                          "sorted", "mostly zero", NULL};

/* Large values overflow an exponential, and tiny ones are still normal in their dtype. e2m1 has
 * so few values that it gets them all. */
static double magnitude(gb_dtype dtype, gb_data_kind kind) {
  if (dtype == GB_E2M1X2) return kind == GB_TINY_DATA ? 1 : 7;
  if (kind == GB_LARGE_DATA) return gb_part_dtype(dtype) == GB_F64 ? 1024 : 128;
  if (kind != GB_TINY_DATA) return 1;
  return dtype == GB_F16 ? 0x1p-8 : dtype == GB_E4M3 || dtype == GB_E5M2 ? 0x1p-3 : 0x1p-20;
}

static gb_sweep random_fill(gb_dtype dtype, gb_data_kind kind, uint64_t largest) {
  double bound = magnitude(dtype, kind);
  if (gb_is_float(dtype)) return (gb_sweep){GB_SWEEP_UNIFORM, .x = -bound, .y = bound};
  if (dtype == GB_BOOL) return (gb_sweep){GB_SWEEP_INTEGER, .range = 2};
  if (kind == GB_LARGE_DATA) return (gb_sweep){GB_SWEEP_INTEGER, .bits = largest - 15, .range = 16};
  return (gb_sweep){GB_SWEEP_INTEGER, .range = kind == GB_TINY_DATA ? 4 : 0};
}

/* Sorted rows rise from 0, so that sums over them do not cancel. */
bool gb_fill_default(const gb_tensor *tensor, gb_data_kind kind, uint64_t seed, gb_error *err) {
  const gb_layout *layout = &tensor->view.layout;
  gb_dtype dtype = tensor->view.dtype;
  uint64_t largest = gb_dtype_mask(dtype) >> !gb_is_unsigned(dtype);
  gb_sweep sweep = random_fill(dtype, kind, largest);
  if (kind == GB_CONSTANT_DATA)
    sweep = (gb_sweep){GB_SWEEP_SET, .bits = gb_encode(dtype, gb_is_float(dtype) ? 0.5 : 3)};
  if (kind == GB_SORTED_DATA)
    sweep = (gb_sweep){GB_SWEEP_RAMP,
                       .x = dtype == GB_E2M1X2   ? 6
                            : gb_is_float(dtype) ? 1
                                                 : (double)largest,
                       .range = layout->rank ? (uint64_t)layout->shape[layout->rank - 1] : 1};
  sweep.seed = seed;
  gb_log_entry_of(tensor->storage)->is_varied =
      kind != GB_PLAIN_DATA && gb_tensor_count(tensor) > 1;
  return gb_log_fill(tensor, sweep, err) &&
         (kind != GB_SPARSE_DATA ||
          gb_tensor_sweep(tensor, (gb_sweep){GB_SWEEP_THIN, .range = 16, .seed = ~seed}, NULL,
                          err));
}
