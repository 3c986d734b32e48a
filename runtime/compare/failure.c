/* What is said of an output that fails. */
#include "runtime/compare/compare.h"
#include "runtime/core/dtype.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
  double value;
  char text[32];
} element;

static bool read_element(const gb_tensor *tensor, int64_t index, element *e, gb_error *err) {
  gb_dtype dtype = tensor->view.dtype;
  uint64_t bits;
  if (!gb_tensor_get_value(tensor, index, &bits, err)) return false;
  e->value = gb_decode(dtype, bits);
  if (gb_is_float(dtype))
    snprintf(e->text, sizeof e->text, "%.*g", gb_part_dtype(dtype) == GB_F64 ? 13 : 8,
             isnan(e->value) ? NAN : e->value);
  else if (dtype == GB_BOOL && bits <= 1)
    snprintf(e->text, sizeof e->text, "%s", bits ? "true" : "false");
  else
    snprintf(e->text, sizeof e->text, dtype == GB_U64 ? "%" PRIu64 : "%" PRId64,
             gb_decode_integer(dtype, bits));
  return true;
}

/* The reference alone cannot show what cancelled on the way to it. */
static const char *advice(const gb_expectation *expectation, const element *got,
                          const element *wanted) {
  const gb_allowance *allowance = &expectation->allowance;
  if (isnan(got->value))
    return "; outputs start as NaN, so it may not have been written, or be an input that belongs "
           "in restore";
  if (expectation->out.view.dtype == GB_BOOL && got->value > 1)
    return "; a bool is 0 or 1 and outputs start as neither, so it may not have been written";
  bool may_be_rounding = gb_tensor_count(&expectation->out) < 8 ||
                         fabs(got->value - wanted->value) <= allowance->rtol * allowance->peak;
  return allowance->scale == GB_SCALE_FOUND && !gb_is_coarse(expectation->out.view.dtype) &&
                 may_be_rounding
             ? "; if it is a sum of much larger terms, give the reference a scale, such as the sum "
               "of their magnitudes: { ref = ..., scale = ... }"
             : "";
}

static const char *part_name(gb_dtype dtype, int64_t index) {
  if (!gb_is_pair(dtype)) return "";
  if (gb_is_complex(dtype)) return index % 2 ? ", in the imaginary part" : ", in the real part";
  return index % 2 ? ", in the high half" : ", in the low half";
}

bool gb_report_elements(const gb_expectation *expectation, const gb_tensor *compared,
                        const gb_tally *tally, gb_error *err) {
  const gb_allowance *allowance = &expectation->allowance;
  gb_dtype dtype = compared->view.dtype;
  int64_t index = tally->index / gb_parts_in(dtype);
  element got, wanted;
  double atol;
  char allowed[64] = "";
  if (!read_element(compared, tally->index, &got, err) ||
      !read_element(&expectation->ref, tally->index, &wanted, err) ||
      !gb_allowance_floor(allowance, index, &atol, err))
    return false;
  if (allowance->scale == GB_SCALE_GIVEN)
    snprintf(allowed, sizeof allowed, " (its scale allows %.3g)", atol);
  else if (allowance->rule.by_steps)
    snprintf(allowed, sizeof allowed, " (more than one step off)");
  else if (gb_is_float(dtype))
    snprintf(allowed, sizeof allowed, " (rtol %.3g, atol %.3g)", allowance->rtol, atol);
  return gb_fail_as(
      err, GB_WRONG,
      "%" PRIu64 " of %" PRId64 " %s of %s %s wrong; the worst is at %s%s: got %s, wanted %s%s%s",
      tally->count, gb_view_values(&compared->view), gb_is_pair(dtype) ? "values" : "elements",
      gb_tensor_describe(&expectation->out).text, tally->count == 1 ? "is" : "are",
      gb_layout_index_text(&compared->view.layout, index).text,
      expectation->unordered ? " after sorting" : part_name(dtype, tally->index), got.text,
      wanted.text, allowed, advice(expectation, &got, &wanted));
}

/* Up, to two digits. */
static double rounded_up(double value) {
  double step = pow(10, floor(log10(value)) - 1);
  return value > 0 ? ceil(value / step * 1.001) * step : 0;
}

/* Each guess is tried as a script would give it. Parts of an allowance do not grow with rtol, so it
 * may take more than one. */
static bool add_passing_tolerance(const gb_errors *errors, gb_text *text) {
  enum { MOST_GUESSES = 6 };
  const gb_allowance *allowance = errors->allowance;
  gb_sweep rule = allowance->rule;
  gb_tally tally = {.count = 1};
  rule.b = errors->ref->view;
  rule.wider.gain = 0;
  rule.by_steps = false;
  double factor = 1;
  for (int guess = 0; tally.count; guess++, factor *= 1.02 * tally.peak) {
    double rtol = rounded_up(factor * allowance->rtol),
           atol = rounded_up(factor * allowance->rule.y);
    double grown = allowance->rtol > 0 ? rtol / allowance->rtol : 1;
    if (allowance->scale != GB_SCALE_GIVEN) rule.x = rtol;
    if (allowance->scale == GB_SCALE_NONE) rule.y = atol;
    rule.z = grown * allowance->rule.z;
    rule.most = grown * allowance->rule.most;
    if (guess == MOST_GUESSES || rtol + atol == 0 ||
        rule.y + rule.z + rule.x * allowance->peak >= allowance->peak ||
        !gb_tensor_sweep(errors->got, rule, &tally, GB_IGNORED))
      return false;
    if (tally.count) continue;
    gb_text_printf(text, "rtol = %.2g", rtol);
    if (allowance->scale == GB_SCALE_NONE) gb_text_printf(text, ", atol = %.2g", atol);
  }
  return true;
}

/* A reference that was worked out in its own dtype is off by about that dtype's tolerance. */
static void add_precision(const gb_errors *errors, gb_text *text) {
  gb_dtype dtype = errors->ref->view.dtype;
  const double *sums = errors->elements.sums;
  bool is_near = sqrt(sums[GB_E2]) <= 4 * gb_dtype_rtol(dtype) * sqrt(sums[GB_B2]);
  if (is_near && gb_part_dtype(dtype) != GB_F64 &&
      gb_dtype_bytes(dtype) <= gb_dtype_bytes(errors->got->view.dtype))
    gb_text_printf(
        text,
        "; the reference is only %s, so its own rounding may be the cause: work it out in "
        "a wider dtype, and give this one as as_good_as",
        gb_dtype_names[dtype]);
  else
    gb_text_printf(text, "; the reference's precision, %s, %s the cause", gb_dtype_names[dtype],
                   is_near ? "may be" : "is not");
}

void gb_advise_tolerance(const gb_errors *errors, gb_error *wrong) {
  if (!gb_is_float(errors->got->view.dtype) || !isfinite(errors->elements.peak)) return;
  gb_text text = {0};
  bool passes = add_passing_tolerance(errors, &text);
  gb_text_add(&text, passes ? " would pass each element" : "no useful one would pass");
  if (gb_is_float(errors->ref->view.dtype)) add_precision(errors, &text);
  size_t used = strlen(wrong->message);
  snprintf(wrong->message + used, sizeof wrong->message - used, "\n  tolerance: %s", text.data);
  gb_text_free(&text);
}
