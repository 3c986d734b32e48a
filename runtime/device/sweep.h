/* A sweep visits every element of a view, to write it or to tally it. Filling, converting,
 * poisoning and comparing are all sweeps. sweep_step.h defines each. */
#pragma once

#include "runtime/core/layout.h"
#include "runtime/core/random.h"
#include "runtime/device/typical.h"

typedef enum {
  GB_SWEEP_SET,     /* a = bits */
  GB_SWEEP_UNIFORM, /* a = uniform in [x, y) */
  GB_SWEEP_NORMAL,  /* a = normal with mean x and deviation y */
  GB_SWEEP_INTEGER, /* a = bits + a uniform integer below `range`, where 0 means 2^64 */
  GB_SWEEP_RAMP,    /* a = random values that rise from 0 to x along each `range` elements */
  GB_SWEEP_CONVERT, /* a = b */
  GB_SWEEP_POISON,  /* a = a value that cannot pass for b */
  GB_SWEEP_SAMPLE,  /* a = one magnitude below x from that line of b, or 0 */
  GB_SWEEP_TYPICAL, /* a = that line's typical magnitude within reach, over x; 1 if from y to z */
  GB_SWEEP_SWAP,    /* a and b, of one dtype, change places */
  GB_SWEEP_THIN,    /* a = 0, but for one element in `range` */
  GB_SWEEP_SPOIL,   /* a = a plausible value other than a */
  GB_SWEEP_NUDGE,   /* a = the next float away from 0, unless it is 0 or that is not finite */
  GB_SWEEP_SURVEY,  /* count: finite, not 0; sum: of (x a)^2; peak: |a|; rest: not finite */
  GB_SWEEP_COMPARE, /* count: where |a - b| is over its allowance; peak: their ratio */
  GB_SWEEP_DIFFER,  /* count: where the bits of a and b differ; index: the first */
  GB_SWEEP_SCAN,    /* count: where a is not `bits`; index: the first */
  GB_SWEEP_DIGEST,  /* count: a hash of the values and their places */
  GB_SWEEP_ERROR,   /* peak: |a - b|, over |a| if x is not 0; count: where that is NaN */
  GB_SWEEP_LOCATE,  /* marks in `map` what COMPARE counts; index: the last. See error_map.h */
} gb_sweep_op;

/* An element's allowance is y + x |b| + z times its factor, the last term at most `most`. */
typedef struct {
  gb_sweep_op op;
  gb_view a, b;
  uint64_t bits, range, seed;
  double x, y, z, most;
  double reach;       /* unless it is 0, elements where |b| is not below it are not compared */
  gb_view factors[2]; /* those that have data multiply to give each element's factor */
  gb_lines_of lines;  /* of b, which is compact; an element counts divided by its factor */
  struct gb_error_map *map;
  /* Set by gb_device_sweep. */
  int64_t count;
  bool overlaps; /* elements of `a` share addresses, so random values go by address */
} gb_sweep;

typedef struct {
  uint64_t count, rest;
  double sum, peak; /* peak is -1 until an element sets it */
  int64_t index;    /* the first element at the peak */
} gb_tally;

/* The launch shapes that sweep.cu expects. A digest follows each sample, and the host waits for a
 * tally from each of its blocks, so those are few and large. */
enum { GB_SWEEP_THREADS = 256, GB_DIGEST_THREADS = 1024, GB_SWEEP_MAX_BLOCKS = 1024 };
#define GB_FLAT_THREADS(op) ((op) == GB_SWEEP_DIGEST ? GB_DIGEST_THREADS : GB_SWEEP_THREADS)

/* The operations that have a loop of their own for flat views. */
#define GB_FLAT_SWEEPS(X) X(SET) X(UNIFORM) X(CONVERT) X(POISON) X(SURVEY) X(COMPARE) X(DIGEST)

GB_SHARED bool gb_sweep_writes(gb_sweep_op op) { return op < GB_SWEEP_SURVEY; }
GB_SHARED bool gb_sweep_reads_a(gb_sweep_op op) { return op >= GB_SWEEP_SWAP; }
GB_SHARED bool gb_sweep_reads_b(gb_sweep_op op) {
  return op == GB_SWEEP_CONVERT || op == GB_SWEEP_POISON || op == GB_SWEEP_SWAP ||
         op == GB_SWEEP_COMPARE || op == GB_SWEEP_DIFFER || op == GB_SWEEP_ERROR;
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

GB_SHARED gb_tally gb_tally_empty(void) {
  gb_tally tally = {0, 0, 0, -1, 0};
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
  into->sum += other->sum;
  gb_tally_peak(into, other->peak, other->index);
}

/* A NaN that no arithmetic makes, so that an element that was never written can be told. */
GB_SHARED uint64_t gb_poison_nan(gb_dtype dtype) {
  switch (dtype) {
  case GB_F64: return 0x7FFDA5A5A5A5A5A5ULL;
  case GB_F32: return 0x7FE5A5A5;
  case GB_F16: return 0x7EA5;
  case GB_BF16: return 0x7FE5;
  default: return 0xFF;
  }
}
