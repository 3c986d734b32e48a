/* The message for an output that has wrong elements. */
#include "runtime/compare/compare.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
  double value;
  char text[32];
} element;

static bool read_element(const gb_tensor *tensor, int64_t index, element *e, gb_error *err) {
  gb_dtype dtype = tensor->view.dtype;
  uint64_t bits;
  if (!gb_tensor_get(tensor, gb_layout_offset(&tensor->view.layout, index), &bits, err))
    return false;
  e->value = gb_decode(dtype, bits);
  if (gb_is_float(dtype))
    snprintf(e->text, sizeof e->text, "%.*g", dtype == GB_F64 ? 13 : 8,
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
  return allowance->scale == GB_SCALE_FOUND && may_be_rounding
             ? "; if it is a sum of much larger terms, give the reference a scale, such as the sum "
               "of their magnitudes: { ref = ..., scale = ... }"
             : "";
}

bool gb_report_elements(const gb_expectation *expectation, const gb_tensor *compared,
                        const gb_tally *tally, gb_error *err) {
  const gb_allowance *allowance = &expectation->allowance;
  element got, wanted;
  double atol;
  char allowed[64] = "";
  if (!read_element(compared, tally->index, &got, err) ||
      !read_element(&expectation->ref, tally->index, &wanted, err) ||
      !gb_allowance_floor(allowance, tally->index, &atol, err))
    return false;
  if (allowance->scale == GB_SCALE_GIVEN)
    snprintf(allowed, sizeof allowed, " (its scale allows %.3g)", atol);
  else if (gb_is_float(compared->view.dtype))
    snprintf(allowed, sizeof allowed, " (rtol %.3g, atol %.3g)", allowance->rtol, atol);
  return gb_fail_as(err, GB_WRONG,
                    "%" PRIu64 " of %" PRId64
                    " elements of %s %s wrong; the worst is at %s%s: got %s, wanted %s%s%s",
                    tally->count, gb_tensor_count(compared),
                    gb_tensor_describe(&expectation->out).text, tally->count == 1 ? "is" : "are",
                    gb_layout_index_text(&compared->view.layout, tally->index).text,
                    expectation->unordered ? " after sorting" : "", got.text, wanted.text, allowed,
                    advice(expectation, &got, &wanted));
}
