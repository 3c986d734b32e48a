/* A sweep visits every element of a view, to write it or to tally it. Filling, converting,
 * poisoning and comparing are all sweeps. sweep_step.h defines each. It takes a view of a pair
 * dtype as one of the parts, so `bits` are a part's, and a tally's counts and index are of parts.
 */
#pragma once

#include "runtime/core/layout.h"
#include "runtime/core/random.h"
#include "runtime/device/typical.h"

typedef enum {
  GB_SWEEP_SET,      /* a = bits */
  GB_SWEEP_UNIFORM,  /* a = uniform in [x, y) */
  GB_SWEEP_NORMAL,   /* a = normal with mean x and deviation y */
  GB_SWEEP_INTEGER,  /* a = bits + a uniform integer below `range`, where 0 means 2^64 */
  GB_SWEEP_RAMP,     /* a = random values that rise from 0 to x along each `range` elements */
  GB_SWEEP_CONVERT,  /* a = b */
  GB_SWEEP_POISON,   /* a = a value that cannot pass for b */
  GB_SWEEP_SAMPLE,   /* a = one magnitude below x from that line of b, or 0 */
  GB_SWEEP_TYPICAL,  /* a = that line's typical magnitude within reach, over x; 1 if from y to z */
  GB_SWEEP_SWAP,     /* a and b, of one dtype, change places */
  GB_SWEEP_THIN,     /* a = 0, but for one element in `range` */
  GB_SWEEP_SPOIL,    /* a = a plausible value other than a */
  GB_SWEEP_NUDGE,    /* a = the next float away from 0, unless it is 0 or that is not finite */
  GB_SWEEP_SHRINK,   /* a = a times a random factor from x to y */
  GB_SWEEP_EVEN,     /* a = a without its lowest bit, for a random half of the values above 1 */
  GB_SWEEP_REDRAW,   /* a = a draw from the quantiles in factors[0], the same for equal values */
  GB_SWEEP_EXCUSE,   /* b = gb_excused where COMPARE counts a */
  GB_SWEEP_SURVEY,   /* count: finite, not 0; sums[0]: of (x a)^2; peak: |a|; rest: not finite */
  GB_SWEEP_COMPARE,  /* count: where |a - b| is over its allowance; peak: their ratio; see below */
  GB_SWEEP_ROUNDING, /* how much of a - b is due to rounding to a's dtype: see below */
  GB_SWEEP_DIFFER,   /* count: where the bits of a and b differ; index: the first */
  GB_SWEEP_SCAN,     /* count: where a is not `bits`; index: the first */
  GB_SWEEP_DIGEST,   /* count: a hash of the values and their places */
  GB_SWEEP_ERROR,    /* peak: |a - b|, over |a| if x is not 0; count: where that is NaN */
  GB_SWEEP_LOCATE,   /* marks in `map` what COMPARE counts; index: the last. See error_map.h */
} gb_sweep_op;

/* The sums of COMPARE, and in `rest` the number of their terms. An error e = a - b and a reference
 * b are taken in `unit`s, or as shares of the element's allowance before that is widened. */
enum { GB_E2, GB_B2, GB_SHARE_E, GB_SHARE_E2, GB_SHARE_EB, GB_SHARE_B2, GB_SUM_COUNT };

/* Those of ROUNDING. Its `count` is of the elements that are b rounded toward zero, and `rest` of
 * those that bf16 cannot hold. Its peak is the largest error beyond a rounding that is allowed. */
enum {
  GB_E4,
  GB_ROUNDING_E2,  /* what GB_E2 is expected to be if b is only rounded */
  GB_NEAREST_EB,   /* GB_SHARE_EB if b is rounded to nearest */
  GB_TRUNCATED_EB, /* the same toward zero */
  GB_ALLOWED_E2,   /* GB_SHARE_E2 of the elements that pass */
  GB_STEPS_OFF,    /* with `by_steps`, how many are beyond noise and not b rounded either way */
};

/* An allowance grows by `slack`, but to no more than `most` times itself; and then by `gain`. */
typedef struct {
  double slack, most, gain;
} gb_widening;

/* An element's allowance is y + x |b| + z times its factor, the last term at most `most`. */
typedef struct {
  gb_sweep_op op;
  gb_view a, b;
  uint64_t bits, range, seed;
  double x, y, z, most;
  double reach;      /* unless it is 0, elements where |b| is not below it are not compared */
  gb_widening wider; /* a gain of 0 is none */
  double unit,
      masks; /* of the sums: the inverse of their unit, and the |b| from which none counts */
  double epsilon, finest; /* the spacing of a's values at 1, and near 0 */
  /* In place of its allowance, an element may be one of a's values away from b rounded, or off by
   * `noise` times the allowance's last term. */
  bool by_steps;
  double noise;
  gb_view factors[2]; /* those that have data multiply to give each element's factor */
  gb_lines_of lines;  /* of b, which is compact; an element counts divided by its factor */
  struct gb_error_map *map;
  /* Set by gb_device_sweep. */
  int64_t count;
  bool overlaps;   /* elements of `a` share addresses, so random values go by address */
  bool paired;     /* elements 2i and 2i + 1 of `a` are the parts of a pair */
  bool is_complex; /* those of `b` are a complex number's, and each has its modulus for a size */
} gb_sweep;

typedef struct {
  uint64_t count, rest;
  double sums[GB_SUM_COUNT];
  double peak;   /* -1 until an element sets it */
  int64_t index; /* the first element at the peak */
} gb_tally;

/* The launch shapes that cuda/sweep.cuh expects. A digest follows each sample, and the host waits
 * for a tally from each of its blocks, so those are few and large. */
enum { GB_SWEEP_THREADS = 256, GB_DIGEST_THREADS = 1024, GB_SWEEP_MAX_BLOCKS = 1024 };
#define GB_FLAT_THREADS(op) ((op) == GB_SWEEP_DIGEST ? GB_DIGEST_THREADS : GB_SWEEP_THREADS)

/* The operations that have a loop of their own for flat views. */
#define GB_FLAT_SWEEPS(X) \
  X(SET) X(UNIFORM) X(CONVERT) X(POISON) X(SHRINK) X(SURVEY) X(COMPARE) X(DIGEST)

GB_SHARED bool gb_sweep_writes(gb_sweep_op op) { return op < GB_SWEEP_SURVEY; }
GB_SHARED bool gb_sweep_reads_a(gb_sweep_op op) { return op >= GB_SWEEP_SWAP; }
GB_SHARED bool gb_sweep_reads_b(gb_sweep_op op) {
  return op == GB_SWEEP_CONVERT || op == GB_SWEEP_POISON || op == GB_SWEEP_SWAP ||
         op == GB_SWEEP_COMPARE || op == GB_SWEEP_ROUNDING || op == GB_SWEEP_DIFFER ||
         op == GB_SWEEP_ERROR || op == GB_SWEEP_EXCUSE;
}
GB_SHARED bool gb_sweep_reads_lines(gb_sweep_op op) {
  return op == GB_SWEEP_SAMPLE || op == GB_SWEEP_TYPICAL;
}

GB_SHARED bool gb_view_is_flat(const gb_view *view) {
  return view->layout.rank == 1 && view->layout.strides[0] == 1 && (uintptr_t)view->data % 16 == 0;
}

GB_SHARED bool gb_sweep_is_flat(const gb_sweep *sweep) {
  return gb_view_is_flat(&sweep->a) && (!gb_sweep_reads_b(sweep->op) || gb_view_is_flat(&sweep->b));
}

/* The loops for flat views are hot, so they have no code for what is rare. */
GB_SHARED bool gb_sweep_has_flat_loop(const gb_sweep *sweep) {
  return gb_sweep_is_flat(sweep) && !gb_is_rare(sweep->a.dtype) && !gb_is_rare(sweep->b.dtype) &&
         (sweep->op != GB_SWEEP_COMPARE || !(sweep->is_complex || sweep->by_steps));
}

GB_SHARED gb_tally gb_tally_empty(void) {
  gb_tally tally = {0, 0, {0}, -1, 0};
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
  into->rest += other->rest;
  for (int i = 0; i < GB_SUM_COUNT; i++) into->sums[i] += other->sums[i];
  gb_tally_peak(into, other->peak, other->index);
}

/* A NaN that no arithmetic makes, so that an element that was never written can be told. e2m1 has
 * none, and gets -6. */
GB_SHARED uint64_t gb_poison_nan(gb_dtype dtype) {
  if (gb_is_half_byte(gb_part_dtype(dtype))) return 0xF;
  switch (gb_part_dtype(dtype)) {
  case GB_F64: return 0x7FFDA5A5A5A5A5A5ULL;
  case GB_F32: return 0x7FE5A5A5;
  case GB_F16: return 0x7EA5;
  case GB_BF16: return 0x7FE5;
  default: return 0xFF;
  }
}

/* Another, which stands in an f32 or f64 reference where any finite output passes. */
GB_SHARED uint64_t gb_excused(gb_dtype dtype) {
  return dtype == GB_F64 ? 0x7FFDA5A5A5A5E8C5ULL : 0x7FE5E8C5;
}
