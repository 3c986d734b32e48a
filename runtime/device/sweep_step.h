/* What a sweep does to one element. This is the only definition of each operation: the cpu device
 * loops over it, and cuda/sweep.cuh spreads it over a grid. */
#pragma once

#include "runtime/device/sweep.h"

GB_SHARED uint64_t gb_view_bits(const gb_view *view, int64_t index) {
  return gb_load_bits(view->dtype, view->data, gb_layout_offset(&view->layout, index));
}

GB_SHARED double gb_sweep_factor(const gb_sweep *sweep, int64_t index) {
  double product = 1;
  for (int i = 0; i < 2; i++)
    if (sweep->factors[i].data)
      product *= fabs(gb_decode(sweep->factors[i].dtype, gb_view_bits(&sweep->factors[i], index)));
  return product;
}

/* The magnitude of `value`, which is element `index` of `b`. */
GB_SHARED double gb_sweep_size(const gb_sweep *sweep, int64_t index, double value) {
  if (!GB_WITH_RARE || !sweep->is_complex) return fabs(value);
  double modulus = hypot(value, gb_decode(sweep->b.dtype, gb_view_bits(&sweep->b, index ^ 1)));
  return gb_is_finite(modulus) ? modulus : fabs(value);
}

/* Rounding to the dtype can land on the excluded end of the range; such a value is drawn again. */
GB_SHARED uint64_t gb_sweep_uniform(const gb_sweep *sweep, uint64_t key) {
  uint64_t bits = 0;
  for (uint64_t draw = 0; draw < 16; draw++) {
    double unit = gb_random_unit(sweep->seed + draw, key);
    bits = gb_encode(sweep->a.dtype, sweep->x + unit * (sweep->y - sweep->x));
    double value = gb_decode(sweep->a.dtype, bits);
    if (value >= sweep->x && value < sweep->y) break;
  }
  return bits;
}

GB_SHARED uint64_t gb_sweep_poison(gb_dtype dtype, gb_dtype ref_dtype, uint64_t ref) {
  if (!gb_is_float(dtype)) return gb_convert_bits(dtype, ref_dtype, ref) ^ 0xA5A5A5A5A5A5A5A5ULL;
  double wanted = gb_decode(ref_dtype, ref);
  if (gb_is_half_byte(gb_part_dtype(dtype))) return gb_encode(dtype, wanted < 0 ? 6 : -6);
  return wanted != wanted ? gb_encode(dtype, 1) : gb_poison_nan(dtype);
}

/* Zeros, ones and whatever is not within `reach` mean something by their value, so they stay. */
GB_SHARED uint64_t gb_sweep_redraw(const gb_sweep *sweep, uint64_t bits) {
  double size = fabs(gb_decode(sweep->a.dtype, bits));
  if (size == 0 || size == 1 || !(size < sweep->reach)) return bits;
  const double *quantiles = (const double *)sweep->factors[0].data;
  double place =
      gb_random_unit(sweep->seed, bits) * (double)(sweep->factors[0].layout.shape[0] - 1);
  int64_t below = (int64_t)place;
  double step = quantiles[below + 1] - quantiles[below];
  return gb_encode(sweep->a.dtype, quantiles[below] + (place - (double)below) * step);
}

/* What an operation that writes puts in an element. `a` and `b` are the bits that it reads. */
GB_SHARED uint64_t gb_sweep_value(const gb_sweep *sweep, gb_sweep_op op, uint64_t key, uint64_t a,
                                  uint64_t b) {
  gb_dtype dtype = sweep->a.dtype;
  double value;
  uint64_t random;
  switch (op) {
  case GB_SWEEP_UNIFORM: return gb_sweep_uniform(sweep, key);
  case GB_SWEEP_NORMAL:
    value = sweep->x + sweep->y * gb_random_normal(sweep->seed, key);
    return gb_encode(dtype, gb_is_float(dtype) ? value : rint(value));
  case GB_SWEEP_INTEGER:
    random = gb_random_bits(sweep->seed, key);
    return sweep->bits + (sweep->range ? random % sweep->range : random);
  case GB_SWEEP_RAMP:
    value = (double)(key % sweep->range) + gb_random_unit(sweep->seed, key);
    if (dtype == GB_BOOL) return 2 * value >= (double)sweep->range;
    return gb_encode(dtype, value / (double)sweep->range * sweep->x);
  case GB_SWEEP_CONVERT: return gb_convert_bits(dtype, sweep->b.dtype, b);
  case GB_SWEEP_POISON: return gb_sweep_poison(dtype, sweep->b.dtype, b);
  case GB_SWEEP_SWAP: return b;
  case GB_SWEEP_THIN: return gb_random_bits(sweep->seed, key) % sweep->range ? 0 : a;
  case GB_SWEEP_SPOIL:
    /* An integer may be an index or a count, which whoever reads it trusts not to be wild. */
    if (!gb_is_float(dtype)) return a ? a - 1 : 1;
    value = gb_decode(dtype, a);
    return gb_encode(dtype, value == 0 ? 1 : 2 * value);
  case GB_SWEEP_NUDGE:
    value = gb_decode(dtype, a);
    if (dtype == GB_E2M1 && fabs(value) == 6) return a;
    return value != 0 && gb_is_finite(value) && gb_is_finite(gb_decode(dtype, a + 1)) ? a + 1 : a;
  case GB_SWEEP_SHRINK:
    value = sweep->x == sweep->y ? 0 : gb_random_unit(sweep->seed, key);
    value = gb_decode(dtype, a) * (sweep->x + value * (sweep->y - sweep->x));
    return gb_is_finite(value) ? gb_encode(dtype, value) : a;
  case GB_SWEEP_EVEN:
    if (!gb_is_float(dtype) && gb_decode(dtype, a) < 2) return a;
    return a & ~(gb_random_bits(sweep->seed, a >> 1) & 1);
  case GB_SWEEP_REDRAW: return gb_sweep_redraw(sweep, a);
  default: return sweep->bits;
  }
}

/* One element beside its reference. */
typedef struct {
  double share; /* its error over its allowance: over 1 if it fails */
  bool counts;  /* toward the sums; only then is the rest set */
  double got, ref, allowed;
  double noise; /* with `by_steps` */
} gb_compared;

/* From a's largest value that is not above `size`, to its next. */
GB_SHARED double gb_sweep_spacing(const gb_sweep *sweep, double size) {
  double binade = gb_f64_of_bits(gb_bits_of_f64(size) & 0x7FF0000000000000ULL);
  return fmax(binade * sweep->epsilon, sweep->finest);
}

/* The error that `by_steps` allows on the side of `got`. It ends short of a second step, which is
 * at least half the first. */
GB_SHARED double gb_sweep_one_step(const gb_sweep *sweep, gb_compared c) {
  double size = fabs(c.ref), spacing = gb_sweep_spacing(sweep, size);
  double nearest = rint(size / spacing) * spacing;
  bool outward = (c.got > c.ref) == (c.ref >= 0);
  double step = gb_sweep_spacing(sweep, outward ? nearest : 0.99 * nearest);
  return fmax(1.25 * step + (outward ? nearest - size : size - nearest), c.noise + spacing / 2);
}

GB_SHARED gb_compared gb_sweep_compare(const gb_sweep *sweep, int64_t index, uint64_t got_bits,
                                       uint64_t ref_bits) {
  gb_dtype got_dtype = sweep->a.dtype, ref_dtype = sweep->b.dtype;
  gb_compared c = {0, false, gb_decode(got_dtype, got_bits), gb_decode(ref_dtype, ref_bits), 0};
  double error = fabs(c.got - c.ref);
  if (got_dtype == GB_BOOL && got_bits > 1) {
    c.share = gb_infinity();
  } else if (!gb_is_float(got_dtype) && !gb_is_float(ref_dtype) && sweep->y == 0) {
    bool same = gb_decode_integer(got_dtype, got_bits) == gb_decode_integer(ref_dtype, ref_bits);
    c.share = same && error == 0 ? 0 : 2 + error;
  } else if (sweep->reach != 0 && !(fabs(c.ref) < sweep->reach)) {
    c.share = 0;
  } else if (!gb_is_finite(c.got) || !gb_is_finite(c.ref)) {
    bool passes = ref_bits == gb_excused(ref_dtype)
                      ? gb_is_finite(c.got)
                      : c.got == c.ref || (c.got != c.got && c.ref != c.ref);
    c.share = passes ? 0 : gb_infinity();
  } else if (error != 0 || c.ref != 0) {
    c.allowed = sweep->y + sweep->x * gb_sweep_size(sweep, index, c.ref);
    double scaled = sweep->z != 0 ? fmin(sweep->z * gb_sweep_factor(sweep, index), sweep->most) : 0;
    c.allowed += scaled;
    c.noise = sweep->noise * scaled;
    c.counts = fabs(c.ref) < sweep->masks;
    double widened = GB_WITH_RARE && sweep->by_steps ? gb_sweep_one_step(sweep, c) : c.allowed;
    if (sweep->wider.gain != 0)
      widened = fmin(widened + sweep->wider.slack, widened * sweep->wider.most) * sweep->wider.gain;
    c.share = error == 0 ? 0 : widened > 0 ? error / widened : 2 + error;
  }
  return c;
}

/* A share is capped, so that a few elements far beyond their allowance do not decide a sum. */
GB_SHARED void gb_tally_error(const gb_sweep *sweep, gb_compared c, gb_tally *tally) {
  double error = c.got - c.ref, weight = c.allowed > 1e-300 ? 1 / c.allowed : 0;
  double e = error * weight, b = c.ref * weight;
  e = e > 4 ? 4 : e < -4 ? -4 : e;
  tally->rest++;
  tally->sums[GB_E2] += (error * sweep->unit) * (error * sweep->unit);
  tally->sums[GB_B2] += (c.ref * sweep->unit) * (c.ref * sweep->unit);
  tally->sums[GB_SHARE_E] += e;
  tally->sums[GB_SHARE_E2] += e * e;
  tally->sums[GB_SHARE_EB] += e * b;
  tally->sums[GB_SHARE_B2] += b * b;
}

/* A reference in the output's own dtype no longer shows what a truncation would take. */
GB_SHARED void gb_tally_rounding(const gb_sweep *sweep, gb_compared c, int64_t index,
                                 gb_tally *tally) {
  double size = fabs(c.ref), spacing = gb_sweep_spacing(sweep, size),
         e = (c.got - c.ref) * sweep->unit;
  tally->sums[GB_E4] += e * e * e * e;
  if (spacing == 0 || !(c.allowed > 1e-300)) return;
  double truncated = floor(size / spacing) * spacing, b = size / c.allowed;
  double cut = sweep->a.dtype == sweep->b.dtype ? spacing / 2 : size - truncated;
  tally->sums[GB_ROUNDING_E2] += (spacing * sweep->unit) * (spacing * sweep->unit) / 12;
  tally->sums[GB_NEAREST_EB] += (rint(size / spacing) * spacing - size) / c.allowed * b;
  tally->sums[GB_TRUNCATED_EB] -= cut / c.allowed * b;
  bool is_rounded =
      c.got >= floor(c.ref / spacing) * spacing && c.got <= ceil(c.ref / spacing) * spacing;
  tally->sums[GB_STEPS_OFF] += sweep->by_steps && !is_rounded && fabs(c.got - c.ref) > c.noise;
  tally->count += fabs(c.got) == truncated;
  tally->rest += gb_bits_of_f64(c.got) << 19 != 0;
  if (c.share > 1) return;
  tally->sums[GB_ALLOWED_E2] += c.share * c.share;
  gb_tally_peak(tally, fmax(fabs(c.got - c.ref) - spacing / 2, 0.0), index);
}

GB_SHARED void gb_sweep_tally(const gb_sweep *sweep, gb_sweep_op op, int64_t index, uint64_t a,
                              uint64_t b, gb_tally *tally) {
  double value, score;
  gb_compared compared;
  switch (op) {
  case GB_SWEEP_DIGEST: tally->count += gb_random_bits(a, (uint64_t)index); return;
  case GB_SWEEP_SURVEY:
    value = gb_decode(sweep->a.dtype, a);
    tally->rest += !gb_is_finite(value);
    if (!gb_is_finite(value) || value == 0) return;
    tally->count++;
    tally->sums[0] += (sweep->x * value) * (sweep->x * value);
    gb_tally_peak(tally, fabs(value), index);
    return;
  case GB_SWEEP_ERROR:
    value = gb_decode(sweep->a.dtype, a);
    score = fabs(value - gb_decode(sweep->b.dtype, b));
    if (sweep->x != 0) score = value == 0 ? 0 : score / fabs(value);
    tally->count += score != score;
    gb_tally_peak(tally, score, index);
    return;
  case GB_SWEEP_COMPARE:
    compared = gb_sweep_compare(sweep, index, a, b);
    tally->count += compared.share > 1;
    gb_tally_peak(tally, compared.share, index);
    if (compared.counts) gb_tally_error(sweep, compared, tally);
    return;
  case GB_SWEEP_ROUNDING:
    compared = gb_sweep_compare(sweep, index, a, b);
    if (compared.counts) gb_tally_rounding(sweep, compared, index, tally);
    return;
  default:
    if (a == (op == GB_SWEEP_DIFFER ? b : sweep->bits)) return;
    tally->count++;
    gb_tally_peak(tally, 1, index);
  }
}

/* `op` is the sweep's own, and `flat` as gb_sweep_is_flat says; a caller may make them constants.
 */
GB_SHARED void gb_sweep_step(const gb_sweep *sweep, gb_sweep_op op, bool flat, int64_t index,
                             gb_tally *tally) {
  const gb_view *own = &sweep->a, *other = &sweep->b;
  int64_t at = flat ? index : gb_layout_offset(&own->layout, index),
          other_at =
              flat || !gb_sweep_reads_b(op) ? index : gb_layout_offset(&other->layout, index);
  uint64_t a = gb_sweep_reads_a(op) ? gb_load_bits(own->dtype, own->data, at) : 0,
           b = gb_sweep_reads_b(op) ? gb_load_bits(other->dtype, other->data, other_at) : 0;
  if (!gb_sweep_writes(op)) {
    gb_sweep_tally(sweep, op, index, a, b, tally);
    return;
  }
  if (op == GB_SWEEP_EXCUSE) {
    if (gb_sweep_compare(sweep, index, a, b).share > 1)
      gb_store_bits(other->dtype, other->data, other_at, gb_excused(other->dtype));
    return;
  }
  if (op == GB_SWEEP_SWAP) gb_store_bits(other->dtype, other->data, other_at, a);
  gb_store_bits(own->dtype, own->data, at,
                gb_sweep_value(sweep, op, (uint64_t)(sweep->overlaps ? at : index), a, b));
}

/* The step of the operations that read lines. `a` is flat f64, with an element for each line. */
GB_SHARED void gb_sweep_line(const gb_sweep *sweep, int64_t line, gb_tally *tally) {
  const gb_lines_of *lines = &sweep->lines;
  bool single = sweep->op == GB_SWEEP_SAMPLE;
  double sorted[GB_LINE_SAMPLES], mask = 0;
  int count = 0;
  /* Lines that are compared look at the same places, so that luck does not set them apart. */
  int64_t place =
              single ? (int64_t)(gb_random_bits(0, (uint64_t)line) % (uint64_t)lines->length) : 0,
          start = line / lines->stride * lines->stride * lines->length + line % lines->stride;
  for (int64_t look = 0; look < lines->looks && count < (single ? 1 : GB_LINE_SAMPLES); look++) {
    int64_t index = start + place * lines->stride;
    place += lines->step - (place + lines->step >= lines->length ? lines->length : 0);
    if (index >= lines->total) continue;
    int64_t at = sweep->is_complex ? 2 * index : index;
    double value = gb_sweep_size(
        sweep, at, gb_decode(sweep->b.dtype, gb_load_bits(sweep->b.dtype, sweep->b.data, at)));
    if (value > 0 && value < (single ? sweep->x : sweep->reach))
      gb_insert_sorted(sorted, count++, value / gb_sweep_factor(sweep, index));
  }
  double result = count ? sorted[0] : 0;
  if (!single) {
    count = gb_drop_masks(sorted, count, &mask);
    result = gb_line_factor(sorted, count, sweep->x, sweep->y, sweep->z);
    tally->count += result != 1;
  }
  gb_store_bits(GB_F64, sweep->a.data, line, gb_bits_of_f64(result));
}
