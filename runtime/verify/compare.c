#include "runtime/verify/compare.h"

#include "runtime/core/dtype.h"
#include "runtime/device/access.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define BLIND_POISON 0xA5A5A5A5A5A5A5A5ULL

/* A flat reference fits any shape of its size. */
static bool check_shapes(const gb_tensor *out, const gb_tensor *ref, gb_error *err) {
  const gb_layout *got = &out->view.layout, *wanted = &ref->view.layout;
  if (gb_layout_same_shape(got, wanted) ||
      (wanted->rank <= 1 && gb_tensor_count(out) == gb_tensor_count(ref)))
    return true;
  return gb_fail(err, "%s cannot be compared with a reference of shape %s",
                 gb_tensor_describe(out).text, gb_layout_shape_text(wanted).text);
}

static int by_value(const void *left, const void *right, void *context) {
  gb_dtype dtype = *(const gb_dtype *)context;
  uint64_t a = gb_load_bits(dtype, left, 0), b = gb_load_bits(dtype, right, 0);
  double x = gb_decode(dtype, a), y = gb_decode(dtype, b);
  if (isnan(x) || isnan(y)) return !!isnan(x) - !!isnan(y);
  /* Large 64-bit integers can be equal as doubles; they then share a sign, and sort by their bits.
   */
  return x != y ? (x > y) - (x < y) : (a > b) - (a < b);
}

static bool sorted_copy(gb_heap *heap, const gb_tensor *from, gb_tensor *copy, gb_error *err) {
  gb_dtype dtype = from->view.dtype;
  if (!gb_tensor_snapshot(heap, from, gb_cpu_device(), dtype, copy, err)) return false;
  qsort_r(copy->view.data, (size_t)gb_tensor_count(copy), (size_t)gb_dtype_bytes(dtype), by_value,
          &dtype);
  return true;
}

/* Of the finite elements. The squares of very large or small ones are summed again, scaled. */
static bool survey(const gb_tensor *ref, gb_tally *tally, double *rms, gb_error *err) {
  double scale = 1;
  if (!gb_tensor_sweep(ref, (gb_sweep){GB_SWEEP_SURVEY, .x = scale}, tally, err)) return false;
  if (tally->peak > 1e100 || (tally->peak > 1e-300 && tally->peak < 1e-100)) {
    scale = 1 / tally->peak;
    if (!gb_tensor_sweep(ref, (gb_sweep){GB_SWEEP_SURVEY, .x = scale}, tally, err)) return false;
  }
  *rms = tally->count ? sqrt(tally->sum / (double)tally->count) / scale : 0;
  return true;
}

static bool settle_tolerance(gb_expectation *expectation, gb_error *err) {
  gb_tolerance *tolerance = &expectation->tolerance;
  gb_dtype dtype = expectation->out.view.dtype;
  if (!gb_is_float(dtype)) {
    tolerance->rtol = tolerance->atol = 0;
    return true;
  }
  gb_tally tally;
  double rms;
  if (!survey(&expectation->ref, &tally, &rms, err)) return false;
  if (tolerance->rtol < 0) tolerance->rtol = gb_dtype_rtol(dtype);
  if (tolerance->atol < 0) tolerance->atol = tolerance->rtol * rms;
  if (tally.peak <= 0 || tally.peak > tolerance->atol + tolerance->rtol * tally.peak) return true;
  return gb_fail(err,
                 "the tolerance for %s (rtol %g, atol %g) is so wide that all zeros would pass: "
                 "the largest reference value is %g",
                 gb_tensor_describe(&expectation->out).text, tolerance->rtol, tolerance->atol,
                 tally.peak);
}

bool gb_expectation_make(gb_heap *heap, const gb_tensor *out, const gb_tensor *ref,
                         gb_tolerance tolerance, gb_expectation *expectation, gb_error *err) {
  *expectation = (gb_expectation){.out = gb_tensor_share(out), .tolerance = tolerance};
  gb_device *device = gb_tensor_device(out);
  if (!check_shapes(out, ref, err)) return false;
  bool copied =
      tolerance.unordered && !device->dry
          ? sorted_copy(heap, ref, &expectation->ref, err)
          : gb_tensor_snapshot(heap, ref, device, ref->view.dtype, &expectation->ref, err);
  return copied && settle_tolerance(expectation, err);
}

static bool fill_with_poison(const gb_tensor *out, uint64_t integer_bits, gb_error *err) {
  gb_dtype dtype = out->view.dtype;
  return gb_tensor_sweep(
      out,
      (gb_sweep){GB_SWEEP_SET, .bits = gb_is_float(dtype) ? gb_encode(dtype, NAN) : integer_bits},
      NULL, err);
}

bool gb_poison_blindly(const gb_tensor *out, gb_error *err) {
  return fill_with_poison(out, BLIND_POISON, err);
}

/* An integer that the sorted reference lacks, where the dtype leaves one. */
static uint64_t absent_integer(gb_dtype dtype, const gb_tensor *sorted) {
  uint64_t mask = gb_dtype_mask(dtype), candidate = BLIND_POISON & mask;
  for (int64_t i = 0, count = gb_tensor_count(sorted); i < count; i++)
    if (gb_convert_bits(dtype, sorted->view.dtype, gb_view_bits(&sorted->view, i)) == candidate)
      candidate = (candidate + 1) & mask;
  return candidate;
}

bool gb_expectation_poison(const gb_expectation *expectation, gb_error *err) {
  const gb_tensor *out = &expectation->out;
  if (expectation->tolerance.unordered && !gb_tensor_device(out)->dry)
    return fill_with_poison(out, absent_integer(out->view.dtype, &expectation->ref), err);
  return gb_tensor_sweep(out, (gb_sweep){GB_SWEEP_POISON, .b = expectation->ref.view}, NULL, err);
}

static bool element_text(const gb_tensor *tensor, int64_t index, char text[static 32],
                         gb_error *err) {
  gb_dtype dtype = tensor->view.dtype;
  uint64_t bits;
  if (!gb_tensor_get(tensor, gb_layout_offset(&tensor->view.layout, index), &bits, err))
    return false;
  if (gb_is_float(dtype))
    snprintf(text, 32, "%.*g", dtype == GB_F64 ? 13 : 8,
             isnan(gb_decode(dtype, bits)) ? NAN : gb_decode(dtype, bits));
  else
    snprintf(text, 32, dtype == GB_U64 ? "%" PRIu64 : "%" PRId64, gb_decode_integer(dtype, bits));
  return true;
}

static bool report(const gb_expectation *expectation, const gb_tensor *got, const gb_tally *tally,
                   gb_error *err) {
  const gb_tolerance *tolerance = &expectation->tolerance;
  char got_text[32], wanted_text[32], allowed[64] = "";
  if (!element_text(got, tally->index, got_text, err) ||
      !element_text(&expectation->ref, tally->index, wanted_text, err))
    return false;
  if (gb_is_float(got->view.dtype))
    snprintf(allowed, sizeof allowed, " (rtol %.3g, atol %.3g)", tolerance->rtol, tolerance->atol);
  return gb_fail_as(err, GB_WRONG,
                    "%" PRIu64 " of %" PRId64
                    " elements of %s %s wrong; the worst is at %s%s: got %s, wanted %s%s%s",
                    tally->count, gb_tensor_count(got), gb_tensor_describe(&expectation->out).text,
                    tally->count == 1 ? "is" : "are",
                    gb_layout_index_text(&got->view.layout, tally->index).text,
                    tolerance->unordered ? " after sorting" : "", got_text, wanted_text, allowed,
                    got_text[0] == 'n' ? "; outputs start as NaN, so it may not have been written, "
                                         "or be an input that belongs in restore"
                                       : "");
}

bool gb_expectation_check(gb_heap *heap, const gb_expectation *expectation, gb_error *err) {
  if (gb_tensor_device(&expectation->out)->dry) return true;
  const gb_tolerance *tolerance = &expectation->tolerance;
  gb_tensor sorted = {0};
  if (tolerance->unordered && !sorted_copy(heap, &expectation->out, &sorted, err)) return false;
  const gb_tensor *got = tolerance->unordered ? &sorted : &expectation->out;
  gb_sweep compare = {GB_SWEEP_COMPARE, .b = expectation->ref.view, .x = tolerance->rtol,
                      .y = tolerance->atol};
  gb_tally tally;
  got->storage->read = true;
  bool ok = gb_tensor_sweep(got, compare, &tally, err) &&
            (!tally.count || report(expectation, got, &tally, err));
  gb_tensor_release(&sorted);
  return ok;
}

void gb_expectation_free(gb_expectation *expectation) {
  gb_tensor_release(&expectation->out);
  gb_tensor_release(&expectation->ref);
}

bool gb_largest_difference(gb_heap *heap, const gb_tensor *a, const gb_tensor *b, bool relative,
                           double *difference, gb_error *err) {
  gb_tensor near = {0};
  gb_tally tally;
  a->storage->read = true;
  bool ok =
      check_shapes(a, b, err) &&
      gb_tensor_snapshot(heap, b, gb_tensor_device(a), b->view.dtype, &near, err) &&
      gb_tensor_sweep(a, (gb_sweep){GB_SWEEP_ERROR, .b = near.view, .x = relative}, &tally, err);
  if (ok) *difference = tally.count ? NAN : fmax(tally.peak, 0);
  gb_tensor_release(&near);
  return ok;
}
