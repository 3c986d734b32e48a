#include "runtime/compare/compare.h"

#include "runtime/compare/guards.h"
#include "runtime/compare/sorted.h"
#include "runtime/core/dtype.h"

static bool check_dtypes(const gb_tensor *out, const gb_tensor *ref, gb_error *err) {
  gb_dtype got = out->view.dtype, wanted = ref->view.dtype;
  if (gb_is_complex(got) == gb_is_complex(wanted) && (wanted != GB_E2M1X2 || got == wanted))
    return true;
  return gb_fail(err, "%s cannot be compared with a reference of %s; convert one of them",
                 gb_tensor_describe(out).text, gb_dtype_names[wanted]);
}

/* A flat reference fits any shape of its size. */
static bool check_shapes(const gb_tensor *out, const gb_tensor *ref, gb_error *err) {
  gb_layout wanted;
  if (!check_dtypes(out, ref, err)) return false;
  if (gb_layout_converted(&ref->view, out->view.dtype, &wanted, GB_IGNORED) &&
      (gb_layout_same_shape(&out->view.layout, &wanted) ||
       (wanted.rank <= 1 && gb_tensor_count(out) == gb_layout_count(&wanted))))
    return true;
  bool is_unpacked = gb_is_pair(out->view.dtype) && !gb_is_pair(ref->view.dtype);
  return gb_fail(err, "%s cannot be compared with a reference of shape %s%s",
                 gb_tensor_describe(out).text, gb_layout_shape_text(&ref->view.layout).text,
                 is_unpacked ? "; one that is not packed has twice the last size" : "");
}

static bool keep_reference(gb_heap *heap, const gb_tensor *ref, gb_expectation *expectation,
                           gb_error *err) {
  gb_device *device = gb_tensor_device(&expectation->out);
  if (expectation->unordered) return gb_sorted_copy(heap, ref, device, &expectation->ref, err);
  if (gb_tensor_snapshot(heap, ref, device, ref->view.dtype, &expectation->ref, err)) return true;
  expectation->borrowed = err->cause == GB_CAUSE_NO_MEMORY && gb_tensor_device(ref) == device &&
                          ref->storage != expectation->out.storage &&
                          gb_layout_is_compact(&ref->view.layout);
  if (expectation->borrowed) expectation->ref = gb_tensor_share(ref);
  return expectation->borrowed && gb_digest(ref, &expectation->ref_digest, err);
}

static bool find_absent_integer(gb_expectation *expectation, gb_error *err) {
  enum { TRIES = 256 };
  const gb_tensor *ref = &expectation->ref;
  gb_dtype dtype = expectation->out.view.dtype;
  gb_tally others = {0};
  for (uint64_t i = 0; i < TRIES && others.count < (uint64_t)gb_tensor_count(ref); i++) {
    expectation->absent = (GB_BLIND_POISON + i) & gb_dtype_mask(dtype);
    uint64_t bits = gb_convert_bits(ref->view.dtype, dtype, expectation->absent);
    if (!gb_tensor_sweep(ref, (gb_sweep){GB_SWEEP_SCAN, .bits = bits}, &others, err)) return false;
  }
  return true;
}

static bool learn_trusted(gb_heap *heap, const gb_tensor *trusted, gb_expectation *expectation,
                          gb_error *err) {
  const gb_tensor *out = &expectation->out;
  gb_tensor copy = {0}, sorted = {0};
  gb_errors errors = {expectation->unordered ? &sorted : &copy, &expectation->ref,
                      &expectation->allowance};
  bool ok = (check_shapes(out, trusted, err) || gb_fail_within(err, "as_good_as: ")) &&
            gb_tensor_snapshot(heap, trusted, gb_tensor_device(out), out->view.dtype, &copy, err) &&
            (!expectation->unordered ||
             gb_sorted_copy(heap, &copy, gb_tensor_device(out), &sorted, err)) &&
            gb_trust(&errors, &expectation->allowance, &expectation->trusted, err);
  bool jumps = false;
  ok = ok && (expectation->borrowed || expectation->unordered ||
              gb_excuse_jumps(&errors, &expectation->allowance, &jumps, err));
  if (jumps) expectation->allowance.rule.wider = (gb_widening){0};
  ok = ok && (!jumps || gb_trust(&errors, &expectation->allowance, &expectation->trusted, err));
  gb_tensor_release(&copy);
  gb_tensor_release(&sorted);
  return ok;
}

bool gb_expectation_make(gb_heap *heap, const gb_tensor *out, const gb_tensor *ref,
                         gb_tolerance tolerance, gb_expectation *expectation, gb_error *err) {
  *expectation = (gb_expectation){gb_tensor_share(out), .unordered = tolerance.unordered};
  if (tolerance.unordered && gb_is_pair(out->view.dtype))
    return gb_fail(err, "%s cannot be sorted, so it cannot be unordered",
                   gb_tensor_describe(out).text);
  return check_shapes(out, ref, err) && keep_reference(heap, ref, expectation, err) &&
         gb_allowance_make(heap, out, &expectation->ref, tolerance, &expectation->allowance, err) &&
         (!tolerance.as_good_as || learn_trusted(heap, tolerance.as_good_as, expectation, err)) &&
         (!tolerance.unordered || gb_is_float(out->view.dtype) ||
          find_absent_integer(expectation, err));
}

bool gb_poison_blindly(const gb_tensor *out, uint64_t bits, gb_error *err) {
  gb_dtype dtype = out->view.dtype;
  if (gb_is_float(dtype)) bits = gb_poison_nan(dtype);
  if (dtype == GB_BOOL) bits = GB_BLIND_POISON;
  return gb_tensor_sweep(out, (gb_sweep){GB_SWEEP_SET, .bits = bits}, NULL, err);
}

bool gb_expectation_poison(const gb_expectation *expectation, gb_error *err) {
  const gb_tensor *out = &expectation->out;
  bool has_nan = gb_is_float(out->view.dtype) && out->view.dtype != GB_E2M1X2;
  if (expectation->unordered || (has_nan && expectation->allowance.finite))
    return gb_poison_blindly(out, expectation->absent, err);
  return gb_tensor_sweep(out, (gb_sweep){GB_SWEEP_POISON, .b = expectation->ref.view}, NULL, err);
}

/* `compared` is what was held against the reference. The caller releases it. */
static bool compare(gb_heap *heap, const gb_expectation *expectation, const gb_tensor *got,
                    gb_tensor *compared, gb_errors *errors, gb_error *err) {
  *errors = (gb_errors){compared, &expectation->ref, &expectation->allowance, &expectation->out};
  if (!expectation->unordered)
    *compared = gb_tensor_share(got);
  else if (!gb_sorted_copy(heap, got, gb_tensor_device(got), compared, err))
    return false;
  return gb_errors_tally(errors, err);
}

bool gb_expectation_tally(gb_heap *heap, const gb_expectation *expectation, const gb_tensor *got,
                          gb_tally *tally, gb_error *err) {
  gb_tensor compared = {0};
  gb_errors errors;
  bool ok = compare(heap, expectation, got, &compared, &errors, err);
  *tally = errors.elements;
  gb_tensor_release(&compared);
  return ok;
}

bool gb_expectation_is_intact(const gb_expectation *expectation, gb_error *err) {
  uint64_t digest;
  return !expectation->borrowed ||
         (gb_digest(&expectation->ref, &digest, err) &&
          (digest == expectation->ref_digest ||
           gb_fail_as(err, GB_WRONG,
                      "the reference, %s, was changed, and there was no room for a copy",
                      gb_tensor_describe(&expectation->ref).text)));
}

bool gb_expectation_check(gb_heap *heap, const gb_expectation *expectation, gb_accuracy *worst,
                          gb_error *err) {
  gb_tensor compared = {0};
  gb_errors errors;
  bool ok =
      compare(heap, expectation, &expectation->out, &compared, &errors, err) &&
      gb_forgive_noise(&errors, err) &&
      (errors.elements.count ? gb_rule_out_bias(&errors, &expectation->trusted, err) &&
                                   gb_report_elements(expectation, &compared, &errors.elements, err)
                             : gb_judge_errors(&errors, &expectation->trusted, err));
  if (ok) gb_accuracy_add(worst, &errors);
  if (!ok && err->status == GB_WRONG) gb_advise_tolerance(&errors, err);
  gb_tensor_release(&compared);
  return ok;
}

void gb_expectation_free(gb_expectation *expectation) {
  gb_tensor_release(&expectation->out);
  gb_tensor_release(&expectation->ref);
  gb_tensor_release(&expectation->staged);
  gb_tensor_release(&expectation->source);
  gb_allowance_free(&expectation->allowance);
}

bool gb_largest_difference(gb_heap *heap, const gb_tensor *a, const gb_tensor *b, bool relative,
                           double *difference, gb_error *err) {
  gb_device *device = gb_tensor_device(a);
  gb_tensor near = gb_tensor_device(b) == device ? gb_tensor_share(b) : (gb_tensor){0};
  gb_tally tally;
  bool ok =
      check_shapes(a, b, err) &&
      (near.storage || gb_tensor_snapshot(heap, b, device, b->view.dtype, &near, err)) &&
      gb_tensor_sweep(a, (gb_sweep){GB_SWEEP_ERROR, .b = near.view, .x = relative}, &tally, err);
  if (ok) *difference = tally.count ? NAN : fmax(tally.peak, 0);
  gb_tensor_release(&near);
  return ok;
}
