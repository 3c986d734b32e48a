#include "runtime/case/structure.h"

#include "runtime/core/dtype.h"
#include "runtime/device/gpu.h"

enum { ROWS_SEEN = 4, FEWEST_LEVELS = 8 };

/* `count` elements, `step` apart, as doubles on the host: the real parts, if they are complex. The
 * caller releases them. */
static bool look(gb_heap *heap, const gb_tensor *tensor, int64_t first, int64_t count, int64_t step,
                 gb_tensor *seen, gb_error *err) {
  gb_tensor part = *tensor;
  part.view.data += first * gb_dtype_bytes(part.view.dtype);
  part.view.layout = (gb_layout){1, {count}, {step}};
  if (gb_is_complex(part.view.dtype)) part.view = gb_view_complex_part(&part.view, 0);
  return gb_tensor_snapshot(heap, &part, gb_cpu_device(), GB_F64, seen, err);
}

static double *values_of(const gb_tensor *seen) { return (double *)seen->view.data; }

/* Labels, positions, quantised values and scales that are powers of two are all floats at times. */
static bool are_levels(const double *sorted, int count) {
  int distinct = 0, round = 0, exponent;
  for (int i = 0; i < count; i++) {
    distinct += !i || sorted[i] != sorted[i - 1];
    round += sorted[i] == rint(sorted[i]) || fabs(frexp(sorted[i], &exponent)) == 0.5;
  }
  return round == count || distinct < gb_min(FEWEST_LEVELS, gb_max(count / 2, 2));
}

/* An odd step does not keep to the same few columns. */
static bool find_quantiles(gb_heap *heap, const gb_tensor *tensor, gb_structure *found,
                           gb_error *err) {
  int64_t total = gb_tensor_count(tensor), step = gb_cdiv(total, GB_QUANTILES) | 1,
          count = gb_cdiv(total, step);
  double sizes[GB_QUANTILES];
  int finite = 0;
  gb_tensor seen = {0};
  if (!look(heap, tensor, 0, count, step, &seen, err)) return false;
  const double *values = values_of(&seen);
  for (int64_t i = 0; i < count; i++)
    if (isfinite(values[i]) && values[i] != 0) sizes[finite++] = fabs(values[i]);
  gb_sort_numbers(sizes, (size_t)finite);
  gb_drop_masks(sizes, finite, &found->masks);
  for (int64_t i = 0; i < count; i++)
    if (values[i] != 0 && fabs(values[i]) != 1 && fabs(values[i]) < found->masks)
      found->quantiles[found->count++] = values[i];
  gb_sort_numbers(found->quantiles, (size_t)found->count);
  gb_tensor_release(&seen);
  return true;
}

/* What holds for a row. */
enum { RISES = 1, FALLS = 2, SUMS_TO_ONE = 4, HAS_UNIT_NORM = 8, HOLDS_LOGARITHMS = 16 };

static unsigned traits_of(const double *row, int64_t length) {
  double sum = 0, squares = 0, exponentials = 0;
  unsigned traits = RISES | FALLS;
  for (int64_t i = 0; i < length; i++) {
    sum += row[i], squares += row[i] * row[i], exponentials += exp(row[i]);
    if (i && row[i] < row[i - 1]) traits &= ~(unsigned)RISES;
    if (i && row[i] > row[i - 1]) traits &= ~(unsigned)FALLS;
  }
  return traits | (fabs(sum - 1) < 0.05 ? SUMS_TO_ONE : 0) |
         (fabs(squares - 1) < 0.02 ? HAS_UNIT_NORM : 0) |
         (fabs(exponentials - 1) < 0.05 ? HOLDS_LOGARITHMS : 0);
}

static bool find_traits(gb_heap *heap, const gb_tensor *tensor, int64_t length, unsigned *traits,
                        gb_error *err) {
  int64_t rows = gb_tensor_count(tensor) / length, looks = gb_min(rows, ROWS_SEEN);
  *traits = ~0U;
  for (int64_t i = 0; *traits && i < looks; i++) {
    gb_tensor row = {0};
    if (!look(heap, tensor, (rows - 1 - i * (rows / looks)) * length, length, 1, &row, err))
      return false;
    *traits &= traits_of(values_of(&row), length);
    gb_tensor_release(&row);
  }
  return true;
}

static bool is_dominated_by_first(const double *line, int64_t length) {
  double squares = 0;
  for (int64_t i = 1; i < length; i++) squares += line[i] * line[i];
  return line[0] * line[0] * (double)(length - 1) > 16 * squares;
}

/* Symmetric, triangular or with a heavy diagonal, by the first matrix's first row and column. */
static bool is_special_matrix(gb_heap *heap, const gb_tensor *tensor, int64_t length, bool *special,
                              gb_error *err) {
  gb_tensor row = {0}, column = {0};
  bool ok = look(heap, tensor, 0, length, 1, &row, err) &&
            look(heap, tensor, 0, length, length, &column, err);
  const double *across = values_of(&row), *down = values_of(&column);
  *special = ok;
  for (int64_t i = 0; *special && i < length; i++)
    *special = fabs(across[i] - down[i]) <= 1e-2 * fabs(across[i]);
  *special |= ok && (is_dominated_by_first(across, length) || is_dominated_by_first(down, length));
  gb_tensor_release(&row);
  gb_tensor_release(&column);
  return ok;
}

bool gb_find_structure(gb_heap *heap, const gb_tensor *tensor, gb_structure *found, gb_error *err) {
  enum { LONGEST_ROW = 1 << 20 };
  const gb_layout *layout = &tensor->view.layout;
  int64_t sizes[GB_MAX_RANK] = {1};
  int rank = 0;
  for (int d = layout->rank - 1; d >= 0; d--)
    if (layout->shape[d] > 1) sizes[rank++] = layout->shape[d];
  unsigned traits = 0;
  bool special = false;
  *found = (gb_structure){.masks = INFINITY};
  if (gb_is_coarse(tensor->view.dtype)) return true;
  if (!find_quantiles(heap, tensor, found, err) ||
      !find_traits(heap, tensor, gb_min(sizes[0], LONGEST_ROW), &traits, err) ||
      (sizes[0] == sizes[1] && !is_special_matrix(heap, tensor, sizes[0], &special, err)))
    return false;
  found->is_noise = gb_is_float(tensor->view.dtype) && !traits && !special &&
                    !are_levels(found->quantiles, found->count);
  found->can_rotate = rank > (special ? 2 : traits & (RISES | FALLS) ? 1 : 0);
  return true;
}
