#include "runtime/compare/tolerance.h"

#include "runtime/core/dtype.h"
#include "runtime/device/gpu.h"

enum { WHOLE_SAMPLES = 1024, FLAT_ROW = 256, MOST_LOOKS = 4096 };

/* The spacing of a dtype's values at 1 and near 0, its largest value, and what it may lose by
 * underflow: subnormals, where hardware flushes them, or else their spacing. */
typedef struct {
  double epsilon, finest, largest, underflow;
} limits;

static const limits floats[] = {
    [GB_F64] = {0x1p-52, 0x1p-1074, 1.79e308, 0x1p-1022},
    [GB_F32] = {0x1p-23, 0x1p-149, 3.4e38, 0x1p-126},
    [GB_F16] = {0x1p-10, 0x1p-24, 65504, 0x1p-23},
    [GB_BF16] = {0x1p-7, 0x1p-133, 3.38e38, 0x1p-126},
    [GB_E4M3] = {0x1p-3, 0x1p-9, 448, 0x1p-9},
    [GB_E5M2] = {0x1p-2, 0x1p-16, 57344, 0x1p-16},
    [GB_E8M0] = {1, 0x1p-127, 0x1p127, 0},
    [GB_E2M1] = {0.5, 0.5, 6, 0.25},
};

static limits limits_of(const gb_tensor *out) { return floats[gb_part_dtype(out->view.dtype)]; }

/* Of the finite elements that are not 0. Very large or small squares are summed again, scaled. */
static bool survey(const gb_tensor *ref, gb_tally *tally, double *rms, gb_error *err) {
  double scale = 1;
  if (!gb_tensor_sweep(ref, (gb_sweep){GB_SWEEP_SURVEY, .x = scale}, tally, err)) return false;
  if (tally->peak > 1e100 || (tally->peak > 1e-300 && tally->peak < 1e-100)) {
    scale = 1 / tally->peak;
    if (!gb_tensor_sweep(ref, (gb_sweep){GB_SWEEP_SURVEY, .x = scale}, tally, err)) return false;
  }
  *rms = tally->count ? sqrt(tally->sums[0] / (double)tally->count) / scale : 0;
  return true;
}

static int64_t common_factor(int64_t a, int64_t b) { return b ? common_factor(b, a % b) : a; }

/* Steps of the golden ratio spread any number of looks evenly. */
static gb_lines_of lines_of(const gb_tensor *ref, int64_t length, int64_t stride, int64_t looks) {
  int64_t step = (int64_t)(0.618 * (double)length);
  while (common_factor(length, step) != 1) step++;
  return (gb_lines_of){gb_tensor_count(ref), length, stride, step, gb_min(length, looks)};
}

/* Up to WHOLE_SAMPLES magnitudes below `ceiling`, sorted. However few there are, some are found. */
static bool sample(gb_heap *heap, const gb_tensor *ref, double ceiling, double *sorted, int *count,
                   gb_error *err) {
  int64_t total = gb_tensor_count(ref), lines = gb_min(total, WHOLE_SAMPLES);
  gb_device *device = gb_tensor_device(ref);
  gb_layout layout = gb_layout_flat(lines);
  gb_sweep sweep = {GB_SWEEP_SAMPLE, .b = ref->view, .x = ceiling,
                    .lines = lines_of(ref, gb_cdiv(total, lines), lines, total)};
  gb_tensor found = {0};
  bool ok = gb_tensor_make_internal(heap, device, GB_F64, &layout, &found, err) &&
            gb_tensor_sweep(&found, sweep, NULL, err) &&
            device->ops->download(device, sorted, found.view.data, (size_t)lines * 8, err);
  gb_tensor_release(&found);
  *count = 0;
  for (int i = 0; ok && i < lines; i++)
    if (sorted[i] > 0) sorted[(*count)++] = sorted[i];
  gb_sort_numbers(sorted, (size_t)*count);
  return ok;
}

typedef struct {
  double scale, masks; /* every mask value is at least `masks` in magnitude */
} whole;

/* The root mean square, unless outliers or masks have moved it. */
static bool whole_scale(gb_heap *heap, const gb_tensor *ref, const gb_tally *tally, double rms,
                        whole *found, gb_error *err) {
  double sorted[WHOLE_SAMPLES], ceiling = INFINITY;
  int count, kept;
  do {
    if (!sample(heap, ref, ceiling, sorted, &count, err)) return false;
    kept = gb_drop_masks(sorted, count, &ceiling);
  } while (kept < count && kept < WHOLE_SAMPLES / 8);
  found->masks = kept ? ceiling : INFINITY;
  if (kept) {
    /* Among a few sums, a small one is as likely to be luck. */
    double typical = gb_typical(sorted, kept);
    found->scale = rms <= (tally->count < 8 ? 1024 : 4) * typical ? rms : typical;
  } else {
    bool has_zeros = tally->count + tally->rest < (uint64_t)gb_view_values(&ref->view);
    found->scale = has_zeros && ceiling > 8000 ? 0 : rms;
  }
  return true;
}

/* Any tensor as matrices. One of a single dimension is cut into rows. */
typedef struct {
  int64_t batches, rows, columns;
  double low; /* a line below this share of the whole tensor's scale has its own */
} matrices;

/* A running sum passes through small values and keeps the errors of its large ones, so a stretch of
 * a flat output must be far smaller than the rest. */
static matrices matrices_of(const gb_tensor *out, double rtol) {
  const gb_layout *layout = &out->view.layout;
  int64_t count = gb_tensor_count(out), sizes[2], found = 0;
  for (int d = layout->rank - 1; d >= 0 && found < 2; d--)
    if (layout->shape[d] > 1) sizes[found++] = layout->shape[d];
  if (found == 2) return (matrices){count / sizes[0] / sizes[1], sizes[1], sizes[0], 1.0 / 16};
  return (matrices){1, gb_cdiv(count, FLAT_ROW), FLAT_ROW, fmin(fmax(5 * rtol, 0x1p-11), 1.0 / 16)};
}

static int64_t lines_in(const gb_tensor *out) {
  const gb_layout *layout = &out->view.layout;
  int64_t columns = 1;
  for (int d = 0; d < layout->rank; d++)
    if (layout->shape[d] > 1) columns = layout->shape[d];
  return gb_max(1, gb_min(columns, gb_tensor_count(out) / columns));
}

/* Only a NaN differs from an integer by a NaN, and the reference's first byte serves as one. */
static bool is_all_nan(const gb_tensor *ref, bool *all_nan, gb_error *err) {
  gb_tally tally;
  gb_view byte = {ref->view.data, GB_U8, {1, {gb_view_values(&ref->view)}, {0}}};
  if (!gb_tensor_sweep(ref, (gb_sweep){GB_SWEEP_ERROR, .b = byte}, &tally, err)) return false;
  *all_nan = tally.count == (uint64_t)gb_view_values(&ref->view);
  return true;
}

enum { ROWS, COLUMNS };

/* Finds the factors of one kind of line, given those of the other. */
static bool fit_lines(gb_heap *heap, const gb_tensor *ref, const matrices *m, whole all, int kind,
                      gb_allowance *allowance, gb_error *err) {
  gb_tensor *factors = &allowance->factors[kind];
  gb_layout list = gb_layout_flat(m->batches * (kind == ROWS ? m->rows : m->columns));
  gb_sweep sweep = {GB_SWEEP_TYPICAL, .b = ref->view, .x = all.scale,
                    .y = m->low,      .z = 4,         .reach = all.masks};
  sweep.factors[0] = allowance->factors[!kind].view;
  sweep.lines = kind == ROWS ? lines_of(ref, m->columns, 1, MOST_LOOKS)
                             : lines_of(ref, m->rows, m->columns, MOST_LOOKS);
  gb_tally unusual;
  gb_tensor_release(factors);
  if (!gb_tensor_make_internal(heap, gb_tensor_device(ref), GB_F64, &list, factors, err) ||
      !gb_tensor_sweep(factors, sweep, &unusual, err))
    return false;
  factors->view.layout = (gb_layout){3,
                                     {m->batches, m->rows, m->columns},
                                     {list.shape[0] / m->batches, kind == ROWS, kind == COLUMNS}};
  if (!unusual.count) gb_tensor_release(factors);
  if (!unusual.count) factors->view = (gb_view){0};
  return true;
}

/* Each element's scale is the whole tensor's, times a factor for its row and one for its column.
 * The values of a coarse dtype are not sums, so they have none. */
static bool find_scale(gb_heap *heap, const gb_tensor *out, const gb_tensor *ref,
                       gb_tolerance tolerance, const gb_tally *tally, double rms,
                       gb_allowance *allowance, gb_error *err) {
  whole all = {0, INFINITY};
  double underflow = limits_of(out).underflow;
  matrices m = matrices_of(out, allowance->rtol);
  allowance->scale = GB_SCALE_FOUND;
  if (tally->count && !gb_is_coarse(out->view.dtype) &&
      !whole_scale(heap, ref, tally, rms, &all, err))
    return false;
  allowance->rule.y += tolerance.varied ? underflow : fmin(underflow, allowance->rtol * rms);
  allowance->rule.masks = all.masks;
  if (all.scale > 0 && all.masks < INFINITY) allowance->rule.unit = 1 / all.masks;
  allowance->rule.z = allowance->rtol * all.scale;
  allowance->rule.most = allowance->rtol * allowance->peak;
  if (all.scale == 0 || tolerance.unordered || tally->count < 8) return true;
  return fit_lines(heap, ref, &m, all, ROWS, allowance, err) &&
         fit_lines(heap, ref, &m, all, COLUMNS, allowance, err) &&
         (!allowance->factors[COLUMNS].storage ||
          fit_lines(heap, ref, &m, all, ROWS, allowance, err));
}

/* The default allows for a long sum in f32, and for rounding that to the output's dtype. */
static bool adopt_scale(gb_heap *heap, const gb_tensor *out, gb_tolerance tolerance,
                        gb_allowance *allowance, gb_error *err) {
  const gb_tensor *scale = tolerance.scale;
  gb_tensor *copy = &allowance->factors[0];
  bool single = gb_tensor_count(scale) == 1;
  if (gb_is_pair(scale->view.dtype))
    return gb_fail(err, "the scale for %s must be of a dtype with one value an element, not %s",
                   gb_tensor_describe(out).text, gb_dtype_names[scale->view.dtype]);
  if (!single && (tolerance.unordered || gb_tensor_count(scale) != gb_tensor_count(out)))
    return gb_fail(err, "the scale for %s must be one number%s, not of shape %s",
                   gb_tensor_describe(out).text,
                   tolerance.unordered ? "" : " or one for each element",
                   gb_layout_shape_text(&scale->view.layout).text);
  gb_tally tally;
  if (!gb_tensor_snapshot(heap, scale, gb_tensor_device(out), scale->view.dtype, copy, err) ||
      !gb_tensor_sweep(copy, (gb_sweep){GB_SWEEP_SURVEY, .x = 1}, &tally, err))
    return false;
  copy->view.layout = (gb_layout){1, {gb_tensor_count(out)}, {!single}};
  if (tolerance.rtol < 0) allowance->rtol = gb_part_dtype(out->view.dtype) == GB_F64 ? 1e-12 : 1e-5;
  allowance->scale = GB_SCALE_GIVEN;
  allowance->rule.x = allowance->rule.epsilon;
  allowance->rule.y += limits_of(out).underflow;
  allowance->rule.z = allowance->rtol;
  allowance->rule.most = INFINITY;
  return !tally.rest || tolerance.varied ||
         gb_fail(err, "the scale for %s is not finite", gb_tensor_describe(out).text);
}

/* A step of 8 bits is far more than the errors of the arithmetic before it, which are taken to be
 * those of bf16 at their widest. Where every value is a step from zero, zeros would pass. */
static void judge_by_steps(gb_allowance *allowance) {
  allowance->rule.by_steps = allowance->peak > 1.5 * allowance->rule.finest;
  allowance->rule.noise = 2.5 * gb_dtype_rtol(GB_BF16) / allowance->rtol;
}

bool gb_allowance_make(gb_heap *heap, const gb_tensor *out, const gb_tensor *ref,
                       gb_tolerance tolerance, gb_allowance *allowance, gb_error *err) {
  gb_dtype dtype = out->view.dtype;
  gb_sweep *rule = &allowance->rule;
  gb_tally tally;
  double rms;
  *allowance = (gb_allowance){{GB_SWEEP_COMPARE}};
  if (!survey(ref, &tally, &rms, err)) return false;
  allowance->peak = fmax(tally.peak, 0);
  allowance->all_zero = !tally.count && !tally.rest;
  allowance->finite = !tally.rest;
  allowance->lines = lines_in(out);
  allowance->roundings = tolerance.roundings;
  allowance->is_default = tolerance.rtol < 0 && tolerance.atol < 0 && !tolerance.scale;
  rule->masks = INFINITY;
  rule->unit = tally.peak > 1e-300 ? 1 / tally.peak : 1;
  rule->finest = gb_is_float(dtype) ? limits_of(out).finest : gb_is_float(ref->view.dtype);
  if (tally.rest && tally.rest == (uint64_t)gb_view_values(&ref->view) &&
      !is_all_nan(ref, &allowance->all_nan, err))
    return false;
  if (!gb_is_float(dtype)) return true;

  rule->epsilon = limits_of(out).epsilon;

  rule->x = allowance->rtol = tolerance.rtol < 0 ? gb_dtype_rtol(dtype) : tolerance.rtol;
  rule->y = fmax(tolerance.atol, 0);
  rule->reach = tolerance.varied ? 0.98 * limits_of(out).largest : 0;
  if (tolerance.scale ? !adopt_scale(heap, out, tolerance, allowance, err)
                      : (tolerance.atol < 0 || tolerance.varied) &&
                            !find_scale(heap, out, ref, tolerance, &tally, rms, allowance, err))
    return false;
  for (int i = 0; i < 2; i++) rule->factors[i] = allowance->factors[i].view;
  if (allowance->is_default && gb_dtype_bytes(dtype) == 1) judge_by_steps(allowance);
  double atol = tolerance.atol < 0 ? rule->z : tolerance.atol;
  if (tolerance.scale || tolerance.varied || tally.peak <= 0 ||
      tally.peak > atol + rule->x * tally.peak)
    return true;
  return gb_fail(err,
                 "the tolerance for %s (rtol %g, atol %g) is so wide that all zeros would pass: "
                 "the largest reference value is %g",
                 gb_tensor_describe(out).text, rule->x, atol, tally.peak);
}

bool gb_allowance_floor(const gb_allowance *allowance, int64_t index, double *floor,
                        gb_error *err) {
  double scaled = allowance->rule.z;
  for (int i = 0; i < 2; i++) {
    const gb_tensor *factors = &allowance->factors[i];
    uint64_t bits;
    if (!factors->storage) continue;
    if (!gb_tensor_get(factors, gb_layout_offset(&factors->view.layout, index), &bits, err))
      return false;
    scaled *= fabs(gb_decode(factors->view.dtype, bits));
  }
  *floor = allowance->rule.y + fmin(scaled, allowance->rule.most);
  return true;
}

void gb_allowance_free(gb_allowance *allowance) {
  for (int i = 0; i < 2; i++) gb_tensor_release(&allowance->factors[i]);
}
