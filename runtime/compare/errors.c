#include "runtime/compare/errors.h"

#include "runtime/core/dtype.h"

#include <inttypes.h>

static bool sweep(const gb_errors *errors, gb_sweep rule, gb_tally *tally, gb_error *err) {
  rule.b = errors->ref->view;
  return gb_tensor_sweep(errors->got, rule, tally, err);
}

bool gb_errors_tally(gb_errors *errors, gb_error *err) {
  return sweep(errors, errors->allowance->rule, &errors->elements, err);
}

static bool tally_rounding(gb_errors *errors, gb_error *err) {
  gb_sweep rule = errors->allowance->rule;
  rule.op = GB_SWEEP_ROUNDING;
  if (!errors->has_rounding) errors->has_rounding = sweep(errors, rule, &errors->rounding, err);
  return errors->has_rounding;
}

static double ratio(double a, double b) { return b > 0 ? a / b : 0; }

static double relative_error(const gb_errors *errors) {
  return sqrt(ratio(errors->elements.sums[GB_E2], errors->elements.sums[GB_B2]));
}

/* Arithmetic is done in these, so a result may have been rounded to one many times. */
static bool is_half(gb_dtype dtype) { return dtype == GB_F16 || dtype == GB_BF16; }

/* Noise */

/* Where terms cancel, an element is small and keeps an error as large as the others have. That
 * happens to a row at a time, so a lone element gets less room. */
static gb_widening cancellation_in(const gb_errors *errors) {
  double most = is_half(errors->got->view.dtype) ? 1e300 : 16;
  double room = errors->elements.count < 8 ? 1.5 : 4;
  return (gb_widening){room * fmax(errors->rounding.peak, 0), most, 1};
}

/* An intermediate in 16 bits can cost every element several roundings, as a logarithm does. An f16
 * output that bf16 could hold has been rounded to the wrong type instead. */
static double spread_in(const gb_errors *errors) {
  gb_dtype dtype = errors->got->view.dtype;
  double typical = sqrt(ratio(errors->elements.sums[GB_SHARE_E2], (double)errors->elements.rest));
  if (!is_half(dtype) || (dtype == GB_F16 && !errors->rounding.rest) || typical > 0.6) return 1;
  return fmin(fmax(8 * typical, 1), 2.5);
}

bool gb_forgive_noise(gb_errors *errors, gb_error *err) {
  enum { FEWEST_ELEMENTS = 64 };
  const gb_allowance *allowance = errors->allowance;
  gb_tally *elements = &errors->elements, again;
  if (!elements->count || !allowance->is_default || allowance->scale != GB_SCALE_FOUND ||
      gb_dtype_bytes(errors->got->view.dtype) == 1 || !isfinite(elements->peak) ||
      elements->rest < FEWEST_ELEMENTS || 5 * elements->count > elements->rest)
    return true;
  if (!tally_rounding(errors, err)) return false;
  gb_sweep rule = allowance->rule;
  gb_widening own = cancellation_in(errors);
  bool is_accurate =
      errors->rounding.sums[GB_ALLOWED_E2] <= 0.09 * (double)(elements->rest - elements->count);
  if (!is_accurate) own.slack = 0;
  rule.wider = (gb_widening){fmax(rule.wider.slack, own.slack), own.most,
                             fmax(rule.wider.gain, spread_in(errors))};
  if (!sweep(errors, rule, &again, err)) return false;
  if (!again.count) *elements = again;
  return true;
}

/* Bias */

/* A share of the reference, and how far luck may have moved it. */
typedef struct {
  double value, luck;
  double noise; /* of one element about it */
} estimate;

/* The least-squares slope of the error on the reference. Too few elements show none. */
static estimate slope_of(const gb_errors *errors) {
  const double *sums = errors->elements.sums, rtol = errors->allowance->rtol;
  if (sums[GB_SHARE_B2] * rtol * rtol < 4) return (estimate){0, 0};
  double slope = sums[GB_SHARE_EB] / sums[GB_SHARE_B2];
  double rest = fmax(sums[GB_SHARE_E2] - slope * sums[GB_SHARE_EB], 0);
  return (estimate){slope, 3 * sqrt(rest) / rtol / sums[GB_SHARE_B2],
                    sqrt(rest / sums[GB_SHARE_B2])};
}

/* The mean error, as a share of each element's size and scale together. */
static estimate offset_of(const gb_errors *errors) {
  const double *sums = errors->elements.sums, rtol = errors->allowance->rtol;
  double count = (double)errors->elements.rest;
  if (count < 20) return (estimate){0, 0};
  return (estimate){rtol * sums[GB_SHARE_E] / count, 5 * rtol * sqrt(sums[GB_SHARE_E2]) / count};
}

/* A constant that is rounded to 16 bits moves every element alike, and a row's rounded sum moves
 * that row, which matters more where there are few. A long f32 or f64 sum drifts. */
static double honest_bias(const gb_errors *errors) {
  gb_dtype dtype = errors->got->view.dtype, ref = errors->ref->view.dtype;
  const gb_allowance *allowance = errors->allowance;
  double unit = is_half(dtype)               ? allowance->rule.epsilon
                : gb_dtype_bytes(dtype) == 1 ? 0x1p-7
                                             : 0.7 * allowance->rtol;
  double bias = unit * fmin(hypot(0.72, 1 / sqrt((double)allowance->lines)), 1.15);
  return ref == dtype && gb_dtype_bytes(dtype) <= 2 ? 1.1 * bias : bias;
}

static bool is_biased(const gb_errors *errors, const char *how, double bias, double allowed,
                      gb_error *err) {
  return gb_fail_as(err, GB_WRONG,
                    "%s is biased: %s are %.2g %% too %s "
                    "on average, and rounding explains at most %.2g %%",
                    gb_tensor_describe(errors->out).text,
                    errors->elements.count ? "its values"
                                           : "each element is within its tolerance, but they",
                    100 * fabs(bias), how, 100 * fabs(allowed));
}

/* Truncation only ever shrinks a result, and in f32 a long sum on tensor cores does so at each
 * step. The roundings behind a large noise are not wholly independent, so they leave a bias too. */
static bool judge_bias(gb_errors *errors, const gb_trusted *trusted, gb_error *err) {
  const gb_allowance *allowance = errors->allowance;
  estimate slope = slope_of(errors), offset = offset_of(errors);
  double honest = honest_bias(errors), growth = honest, few = 4 / sqrt((double)allowance->lines);
  if (trusted->given && gb_dtype_bytes(errors->got->view.dtype) >= 4)
    growth = fmin(growth, 16 * allowance->rule.epsilon * (1 + few));
  double extra = 2 * fabs(trusted->slope) + few * trusted->error + slope.luck;
  double low = -fmax(honest, 0.75 * slope.noise), high = fmax(growth, 0.75 * slope.noise);
  if (slope.value < low - extra || slope.value > high + extra) {
    if (!tally_rounding(errors, err)) return false;
    const double *sums = errors->rounding.sums, b2 = errors->elements.sums[GB_SHARE_B2];
    low = fmin(low + fmin(sums[GB_NEAREST_EB] / b2, 0), sums[GB_TRUNCATED_EB] / b2 - honest / 2);
    high += fmax(sums[GB_NEAREST_EB] / b2, 0);
  }
  if (slope.value < low - extra) return is_biased(errors, "small", slope.value, low - extra, err);
  if (slope.value > high + extra) return is_biased(errors, "large", slope.value, high + extra, err);
  double shift = fmax(fmax(honest, 0.75 * slope.noise), allowance->rule.epsilon / 2) +
                 2 * fabs(trusted->offset) + few * trusted->error + offset.luck;
  return fabs(offset.value) <= shift ||
         is_biased(errors, offset.value < 0 ? "low" : "high", offset.value, shift, err);
}

/* Steps */

/* A value near a tie may round the other way. A wider reference shows that, so little else is left
 * to excuse; one that is already rounded hides it. */
static bool judge_steps(gb_errors *errors, const gb_trusted *trusted, gb_error *err) {
  if (!errors->allowance->rule.by_steps || errors->elements.peak <= 0) return true;
  if (!tally_rounding(errors, err)) return false;
  const gb_view *got = &errors->got->view;
  double share = errors->ref->view.dtype == got->dtype ? 0.1 : 0.03,
         off = errors->rounding.sums[GB_STEPS_OFF];
  double most = floor(2 + share * (double)errors->elements.rest + 2 * trusted->steps_off);
  return off <= most ||
         gb_fail_as(err, GB_WRONG,
                    "%.0f of %" PRId64
                    " values of %s are a step off, and rounding explains at most %.0f",
                    off, gb_view_values(got), gb_tensor_describe(errors->out).text, most);
}

bool gb_rule_out_bias(gb_errors *errors, const gb_trusted *trusted, gb_error *err) {
  const gb_sweep *rule = &errors->allowance->rule;
  return !rule->by_steps || rule->reach != 0 || errors->elements.peak > 2 ||
         judge_bias(errors, trusted, err);
}

/* A trusted result */

/* In f32 and f64, a sum in another order has errors many times as large, and more so if it cancels.
 */
static double least_limit(const gb_errors *trusted, double error) {
  double epsilon = trusted->allowance->rule.epsilon;
  if (gb_dtype_bytes(trusted->got->view.dtype) < 4) return 0;
  if (trusted->allowance->scale == GB_SCALE_GIVEN) return INFINITY;
  return trusted->elements.rest < 16 ? 128 * epsilon
                                     : fmin(fmax(32 * error, 48 * epsilon), 128 * epsilon);
}

/* Unless it is only rounded, its errors are one draw. So the limit leaves more room where few
 * elements or rows decide them. */
static double limit_beside(const gb_errors *trusted) {
  const double *sums = trusted->elements.sums, *rounding = trusted->rounding.sums;
  double deciding = sums[GB_E2] > 0 ? ratio(sums[GB_E2] * sums[GB_E2], rounding[GB_E4])
                                    : (double)trusted->elements.rest / 2;
  deciding = fmax(deciding, 1);
  double one_rounding = sqrt(ratio(rounding[GB_ROUNDING_E2], (double)trusted->elements.rest));
  bool is_only_rounded =
      trusted->rounding.peak * trusted->allowance->rule.unit <= 0.1 * one_rounding;
  double room = is_only_rounded
                    ? 1.45 + 1.5 / sqrt(deciding)
                    : 1.5 + 3 / sqrt(deciding) + 0.4 / sqrt((double)trusted->allowance->lines);
  double error = sqrt(ratio(fmax(sums[GB_E2], rounding[GB_ROUNDING_E2]), sums[GB_B2]));
  return fmax((room + 30 / (deciding * deciding)) * error, least_limit(trusted, error));
}

static bool allow_integers(const gb_errors *trusted, gb_allowance *allowance, gb_error *err) {
  gb_tally largest;
  if (!sweep(trusted, (gb_sweep){GB_SWEEP_ERROR}, &largest, err)) return false;
  allowance->rule.y = gb_is_float(trusted->ref->view.dtype)
                          ? fmax(2 * largest.peak, 1)
                          : fmax(largest.peak, allowance->roundings > 0);
  return true;
}

bool gb_excuse_jumps(gb_errors *trusted, const gb_allowance *allowance, bool *some, gb_error *err) {
  enum { LEAST_JUMP = 8, ONE_IN = 16 };
  const gb_tally *elements = &trusted->elements;
  gb_dtype dtype = trusted->ref->view.dtype;
  *some = allowance->roundings && allowance->is_default && (dtype == GB_F32 || dtype == GB_F64) &&
          gb_is_float(trusted->got->view.dtype) && elements->peak > LEAST_JUMP &&
          ONE_IN * elements->count <= elements->rest;
  gb_sweep rule = allowance->rule;
  rule.op = GB_SWEEP_EXCUSE;
  rule.wider.gain = 0;
  trusted->has_rounding &= !*some;
  return !*some || sweep(trusted, rule, NULL, err);
}

/* Where its own precision is all that is known: bytes that were rounded from floats may fall the
 * other way at a tie, and a lone 16-bit value is only a few roundings off. */
static double limit_by_roundings(const gb_errors *trusted, double limit) {
  const gb_allowance *allowance = trusted->allowance;
  double count = (double)trusted->elements.rest, size = trusted->elements.sums[GB_B2];
  if (!gb_is_float(trusted->got->view.dtype))
    return hypot(limit, allowance->rule.unit * sqrt(ratio(2 + count / 100, size)));
  if (!is_half(trusted->got->view.dtype) || gb_tensor_count(trusted->got) > 1) return limit;
  double roundings =
      sqrt(allowance->roundings * ratio(trusted->rounding.sums[GB_ROUNDING_E2], size));
  return fmin(limit, 4 * fmax(roundings, relative_error(trusted)));
}

bool gb_trust(gb_errors *trusted, gb_allowance *allowance, gb_trusted *found, gb_error *err) {
  bool is_float = gb_is_float(trusted->got->view.dtype);
  if ((!is_float && !allow_integers(trusted, allowance, err)) || !gb_errors_tally(trusted, err) ||
      !tally_rounding(trusted, err))
    return false;
  if (!isfinite(trusted->elements.peak))
    return gb_fail(err, "as_good_as and the reference are not finite at the same places");
  *found = (gb_trusted){true,
                        relative_error(trusted),
                        limit_beside(trusted),
                        slope_of(trusted).value,
                        offset_of(trusted).value,
                        trusted->rounding.sums[GB_STEPS_OFF]};
  if (allowance->roundings) found->limit = limit_by_roundings(trusted, found->limit);
  if (!is_float || !allowance->is_default || (allowance->rule.by_steps && !trusted->elements.count))
    return true;
  gb_widening *wider = &allowance->rule.wider;
  *wider = cancellation_in(trusted);
  if (!gb_errors_tally(trusted, err)) return false;
  wider->gain = fmax(3 * trusted->elements.peak, 1);
  return true;
}

/* A trusted result that is rounded only once does not show what intermediates of 16 bits cost. They
 * add noise, but no bias. */
static bool is_only_noise(const gb_errors *errors, const gb_trusted *trusted, double rounding) {
  estimate slope = slope_of(errors);
  return is_half(errors->got->view.dtype) &&
         relative_error(errors) <= sqrt(errors->allowance->roundings) * rounding &&
         hypot(fmax(fabs(slope.value) - slope.luck, 0), trusted->error) <= trusted->limit;
}

/* Truncating doubles the error of a rounding, and is honest. So is a step in a few large values. */
static bool judge_size(gb_errors *errors, const gb_trusted *trusted, gb_error *err) {
  double error = relative_error(errors);
  const gb_sweep *rule = &errors->allowance->rule;
  double step =
      rule->by_steps ? fmax(rule->epsilon * errors->allowance->peak, rule->finest) * rule->unit : 0;
  if (error <= hypot(trusted->limit, ratio(2 * step, sqrt(errors->elements.sums[GB_B2]))))
    return true;
  if (!tally_rounding(errors, err)) return false;
  double rounding =
      sqrt(ratio(errors->rounding.sums[GB_ROUNDING_E2], errors->elements.sums[GB_B2]));
  bool truncates = (double)errors->rounding.count >= 0.9 * (double)errors->elements.rest;
  return (truncates && error <= 2 * rounding + trusted->limit) ||
         is_only_noise(errors, trusted, rounding) ||
         gb_fail_as(err, GB_WRONG,
                    "%s is less accurate than as_good_as: its root mean square error is %.2g %% of "
                    "the reference's size, against %.2g %%, and at most %.2g %% is allowed",
                    gb_tensor_describe(errors->out).text, 100 * error, 100 * trusted->error,
                    100 * trusted->limit);
}

bool gb_judge_errors(gb_errors *errors, const gb_trusted *trusted, gb_error *err) {
  const gb_allowance *allowance = errors->allowance;
  bool is_varied = allowance->rule.reach != 0;
  if (is_varied) return true;
  return (!allowance->is_default || allowance->scale != GB_SCALE_FOUND ||
          judge_bias(errors, trusted, err)) &&
         judge_steps(errors, trusted, err) && (!trusted->given || judge_size(errors, trusted, err));
}

/* Accuracy */

void gb_accuracy_add(gb_accuracy *worst, const gb_errors *errors) {
  worst->tolerance_used = fmax(worst->tolerance_used, errors->elements.peak);
  bool is_known = errors->elements.sums[GB_B2] > 0 || errors->elements.peak == 0;
  if (!is_known || relative_error(errors) <= worst->error) return;
  worst->error = relative_error(errors);
  worst->dtype = errors->got->view.dtype;
}

/* tf32 has the digits of f16, in a wider type. */
const char *gb_accuracy_name(gb_accuracy accuracy) {
  static const struct {
    double most;
    const char *name;
  } levels[] = {{0, "exact"},       {1e-11, "f64"}, {2e-5, "f32"},     {0x1p-10, "f16"},
                {0x1.8p-7, "bf16"}, {0.04, "e4m3"}, {INFINITY, "e5m2"}};
  if (accuracy.error < 0) return NULL;
  size_t level = 0;
  while (accuracy.error > levels[level].most) level++;
  bool is_tf32 = levels[level].most == 0x1p-10 && gb_dtype_bytes(accuracy.dtype) >= 4;
  return is_tf32 ? "tf32" : levels[level].name;
}
