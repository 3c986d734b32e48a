/* A sweep visits every element of a view, to write it or to tally it. Filling, converting,
 * poisoning and comparing are all sweeps. The step below is the only definition of each: the cpu
 * device loops over it, and sweep.cu spreads it over a grid. */
#pragma once

#include "runtime/core/layout.h"
#include "runtime/core/random.h"

typedef enum {
  GB_SWEEP_SET,     /* a = bits */
  GB_SWEEP_UNIFORM, /* a = uniform in [x, y) */
  GB_SWEEP_NORMAL,  /* a = normal with mean x and deviation y */
  GB_SWEEP_INTEGER, /* a = bits + a uniform integer below `range`, where 0 means 2^64 */
  GB_SWEEP_CONVERT, /* a = b */
  GB_SWEEP_POISON,  /* a = a value that cannot pass for b */
  GB_SWEEP_SURVEY,  /* count: finite elements; sum: of (x a)^2; peak: |a| */
  GB_SWEEP_COMPARE, /* count: where |a - b| > y + x |b|; peak: the error over the allowance */
  GB_SWEEP_DIFFER,  /* count: where the bits of a and b differ; index: the first */
  GB_SWEEP_SCAN,    /* count: where a is not `bits`; index: the first */
  GB_SWEEP_DIGEST,  /* count: a hash of the values and their places */
  GB_SWEEP_ERROR,   /* peak: |a - b|, over |a| if x is not 0; count: where that is NaN */
} gb_sweep_op;

typedef struct {
  gb_sweep_op op;
  gb_view a, b;
  uint64_t bits, range, seed;
  double x, y;
  /* Set by gb_device_sweep. */
  int64_t count;
  bool overlaps; /* elements of `a` share addresses, so random values go by address */
} gb_sweep;

typedef struct {
  uint64_t count;
  double sum, peak; /* peak is -1 until an element sets it */
  int64_t index;    /* the first element at the peak */
} gb_tally;

/* The launch shape that sweep.cu expects. */
enum { GB_SWEEP_THREADS = 256, GB_SWEEP_MAX_BLOCKS = 1024 };

GB_SHARED gb_tally gb_tally_empty(void) {
  gb_tally tally = {0, 0, -1, 0};
  return tally;
}

GB_SHARED void gb_tally_peak(gb_tally *tally, double value, int64_t index) {
  if (value > tally->peak || (value == tally->peak && index < tally->index)) {
    tally->peak = value;
    tally->index = index;
  }
}

GB_SHARED void gb_tally_merge(gb_tally *into, const gb_tally *other) {
  into->count += other->count;
  into->sum += other->sum;
  gb_tally_peak(into, other->peak, other->index);
}

GB_SHARED uint64_t gb_view_bits(const gb_view *view, int64_t index) {
  return gb_load_bits(view->dtype, view->data, gb_layout_offset(&view->layout, index));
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
  return gb_encode(dtype, wanted != wanted ? 1 : gb_nan());
}

GB_SHARED uint64_t gb_sweep_value(const gb_sweep *sweep, int64_t index, uint64_t key) {
  gb_dtype dtype = sweep->a.dtype;
  double normal;
  uint64_t random;
  switch (sweep->op) {
  case GB_SWEEP_UNIFORM: return gb_sweep_uniform(sweep, key);
  case GB_SWEEP_NORMAL:
    normal = sweep->x + sweep->y * gb_random_normal(sweep->seed, key);
    return gb_encode(dtype, gb_is_float(dtype) ? normal : rint(normal));
  case GB_SWEEP_INTEGER:
    random = gb_random_bits(sweep->seed, key);
    return sweep->bits + (sweep->range ? random % sweep->range : random);
  case GB_SWEEP_CONVERT:
    return gb_convert_bits(dtype, sweep->b.dtype, gb_view_bits(&sweep->b, index));
  case GB_SWEEP_POISON:
    return gb_sweep_poison(dtype, sweep->b.dtype, gb_view_bits(&sweep->b, index));
  default: return sweep->bits;
  }
}

/* How far outside its allowance an element is; 0 if it passes. */
GB_SHARED double gb_sweep_excess(const gb_sweep *sweep, uint64_t got_bits, uint64_t ref_bits) {
  gb_dtype got_dtype = sweep->a.dtype, ref_dtype = sweep->b.dtype;
  double got = gb_decode(got_dtype, got_bits), ref = gb_decode(ref_dtype, ref_bits);
  double error = fabs(got - ref), allowed = sweep->y + sweep->x * fabs(ref);
  if (!gb_is_float(got_dtype) && !gb_is_float(ref_dtype)) {
    bool same = gb_decode_integer(got_dtype, got_bits) == gb_decode_integer(ref_dtype, ref_bits);
    return same && error == 0 ? 0 : 1 + error;
  }
  if (!gb_is_finite(got) || !gb_is_finite(ref))
    return got == ref || (got != got && ref != ref) ? 0 : gb_infinity();
  if (error <= allowed) return 0;
  return allowed > 0 ? error / allowed : error;
}

GB_SHARED void gb_sweep_tally(const gb_sweep *sweep, int64_t index, uint64_t bits,
                              gb_tally *tally) {
  double value, score = 0;
  switch (sweep->op) {
  case GB_SWEEP_DIGEST: tally->count += gb_random_bits(bits, (uint64_t)index); return;
  case GB_SWEEP_SURVEY:
    value = gb_decode(sweep->a.dtype, bits);
    if (!gb_is_finite(value)) return;
    tally->count++;
    tally->sum += (sweep->x * value) * (sweep->x * value);
    gb_tally_peak(tally, fabs(value), index);
    return;
  case GB_SWEEP_ERROR:
    value = gb_decode(sweep->a.dtype, bits);
    score = fabs(value - gb_decode(sweep->b.dtype, gb_view_bits(&sweep->b, index)));
    if (sweep->x != 0) score = value == 0 ? 0 : score / fabs(value);
    tally->count += score != score;
    gb_tally_peak(tally, score, index);
    return;
  case GB_SWEEP_COMPARE:
    score = gb_sweep_excess(sweep, bits, gb_view_bits(&sweep->b, index));
    break;
  case GB_SWEEP_DIFFER: score = bits != gb_view_bits(&sweep->b, index); break;
  default: score = bits != sweep->bits; break;
  }
  if (score == 0) return;
  tally->count++;
  gb_tally_peak(tally, score, index);
}

GB_SHARED bool gb_sweep_writes(const gb_sweep *sweep) { return sweep->op <= GB_SWEEP_POISON; }

GB_SHARED void gb_sweep_step(const gb_sweep *sweep, int64_t index, gb_tally *tally) {
  const gb_view *a = &sweep->a;
  int64_t at = gb_layout_offset(&a->layout, index);
  if (gb_sweep_writes(sweep)) {
    uint64_t key = (uint64_t)(sweep->overlaps ? at : index);
    gb_store_bits(a->dtype, a->data, at, gb_sweep_value(sweep, index, key));
  } else {
    gb_sweep_tally(sweep, index, gb_load_bits(a->dtype, a->data, at), tally);
  }
}
