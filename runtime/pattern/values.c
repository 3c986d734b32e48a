/* Each guess at what the wrong elements hold is tried on a sample of them. The first that fits is
 * told. */
#include "runtime/core/dtype.h"
#include "runtime/core/stats.h"
#include "runtime/pattern/mismatch.h"

enum { MOST = 64 };

typedef struct {
  const gb_mismatch *m;
  gb_dtype dtype;
  size_t count;
  bool everywhere; /* no place holds them */
  struct element {
    int64_t index;
    int part; /* of a pair, the worse */
    uint64_t bits, ref_bits;
    double got, wanted, floor;
  } items[MOST];
  bool varied; /* enough that a guess cannot fit by luck */
  bool failed;
  gb_error *err;
} sample;

static uint64_t bits_at(sample *s, const gb_tensor *tensor, int64_t index, int part) {
  uint64_t bits = 0;
  s->failed = s->failed ||
              !gb_tensor_get_value(tensor, index * gb_parts_in(s->dtype) + part, &bits, s->err);
  return bits;
}

static bool is_near(const sample *s, const struct element *e, double value) {
  return e->got == value ||
         fabs(e->got - value) <= s->m->expectation->allowance.rule.x * fabs(value) + e->floor;
}

static bool nearly_all(size_t fits, size_t of) { return of && 20 * fits >= 19 * of; }

static bool is_poison(const sample *s, const struct element *e) {
  uint64_t mask = gb_dtype_mask(s->dtype),
           poison = gb_sweep_poison(s->dtype, s->m->expectation->ref.view.dtype, e->ref_bits);
  return e->bits == (poison & mask) ||
         (!gb_is_float(s->dtype) && e->bits == (GB_BLIND_POISON & mask));
}
static bool is_not_finite(const sample *s, const struct element *e) { return !isfinite(e->got); }
static bool is_zero(const sample *s, const struct element *e) {
  return s->dtype != GB_BOOL && e->got == 0;
}

static bool is_conjugate(const sample *s, const struct element *e) {
  return gb_is_complex(s->dtype) && s->varied && e->part && is_near(s, e, -e->wanted);
}

static bool guess_fixed(sample *s, gb_text *text) {
  static const struct {
    bool (*fits)(const sample *s, const struct element *e);
    const char *text;
  } kinds[] = {{is_poison, "never written"},
               {is_not_finite, "NaN or infinite"},
               {is_zero, "zeros"},
               {is_conjugate, "conjugated"}};
  for (size_t k = 0; k < GB_COUNT(kinds); k++) {
    size_t fits = 0;
    GB_EACH (item, *s) fits += kinds[k].fits(s, item);
    if (!nearly_all(fits, s->count) ||
        (gb_dtype_bytes(s->dtype) == 1 && s->dtype != GB_BOOL && s->count < 3))
      continue;
    gb_text_add(text, kinds[k].text);
    /* A CPU's arithmetic hands a NaN on as it is. */
    if (!k && gb_part_dtype(s->dtype) <= GB_F32 && !gb_tensor_device(&s->m->expectation->out)->gpu)
      gb_text_add(text, ", or only added to");
    return true;
  }
  return false;
}

/* Where the value at `index` would have come from, or -1. */
typedef struct move {
  int64_t (*source)(const struct move *move, int64_t index);
  int64_t a, b, by;
} move;

/* Of `a` rows and `b` columns, stored by columns. */
static int64_t transposed(const move *m, int64_t index) {
  int64_t within = index % (m->a * m->b);
  return index - within + within % m->a * m->b + within / m->a;
}

/* Along a dimension of size `a` and stride `b`. */
static int64_t shifted(const move *m, int64_t index) {
  int64_t to = index / m->b % m->a + m->by;
  return to >= 0 && to < m->a ? index + m->by * m->b : -1;
}

static bool fits_move(sample *s, move how) {
  const gb_tensor *ref = &s->m->expectation->ref;
  size_t tried = 0, fits = 0;
  for (size_t i = 0; i < s->count && tried - fits <= MOST / 16; i++) {
    int64_t source = how.source(&how, s->items[i].index);
    tried += source >= 0;
    fits += source >= 0 &&
            is_near(s, &s->items[i],
                    gb_decode(ref->view.dtype, bits_at(s, ref, source, s->items[i].part)));
  }
  return s->varied && 5 * tried >= 3 * s->count && nearly_all(fits, tried);
}

static bool guess_transposed(sample *s, gb_text *text) {
  const gb_layout *shape = &s->m->map.shape;
  int64_t rows = 1, columns = 1;
  for (int d = 0; d < shape->rank; d++)
    if (shape->shape[d] > 1) rows = columns, columns = shape->shape[d];
  if (rows == 1) rows = columns = llround(sqrt((double)columns));
  bool fits =
      s->m->total % (rows * columns) == 0 && (fits_move(s, (move){transposed, rows, columns}) ||
                                              fits_move(s, (move){transposed, columns, rows}));
  if (fits) gb_text_add(text, "transposed");
  return fits;
}

static bool guess_shifted(sample *s, gb_text *text) {
  const gb_layout *shape = &s->m->map.shape;
  int64_t stride = 1;
  for (int d = shape->rank - 1; d >= 0; stride *= shape->shape[d--])
    for (int by = -1; by <= 1; by += 2) {
      if (shape->shape[d] < 3 || !fits_move(s, (move){shifted, shape->shape[d], stride, by}))
        continue;
      gb_text_printf(text, "shifted by one: each holds what belongs at the %s ",
                     by > 0 ? "next" : "previous");
      if (shape->rank - d > 2)
        gb_text_printf(text, "index of dimension %d", d);
      else
        gb_text_add(text, shape->rank == 1 ? "index" : shape->rank - d == 1 ? "column" : "row");
      return true;
    }
  return false;
}

/* It has to take most of the error away, or any error just past the tolerance would fit. */
static bool fits_line(const sample *s, double factor, double offset) {
  size_t fits = 0;
  GB_EACH (e, *s) {
    double value = factor * e->wanted + offset, rest = fabs(e->got - value);
    fits += rest <= fabs(e->got - e->wanted) / 4 &&
            rest <= (s->m->expectation->allowance.rule.x * fabs(e->wanted) + e->floor) *
                            fmax(fabs(factor), 1) +
                        1e-12 * fabs(value);
  }
  return s->varied && nearly_all(fits, s->count);
}

static bool guess_line(sample *s, gb_text *text) {
  double ratios[MOST] = {0}, differences[MOST] = {0};
  for (size_t i = 0; i < s->count; i++) {
    const struct element *e = &s->items[i];
    if (isfinite(e->got / e->wanted)) ratios[i] = e->got / e->wanted;
    if (isfinite(e->got - e->wanted)) differences[i] = e->got - e->wanted;
  }
  double factor = gb_median(ratios, s->count), offset = gb_median(differences, s->count);
  bool by_factor = factor != 0 && fits_line(s, factor, 0), by_offset = fits_line(s, 1, offset);
  if (by_factor == by_offset) return false;
  gb_text_printf(text, by_factor ? "off by a constant factor, %.5g" : "off by a constant, %+.5g",
                 by_factor ? factor : offset);
  return true;
}

/* On a ramp, a shift and a constant are the same. */
static bool guess_shifted_or_line(sample *s, gb_text *text) {
  gb_text line = {0};
  bool moved = guess_shifted(s, text), off = guess_line(s, &line);
  if (off) gb_text_printf(text, "%s%s", moved ? ", or " : "", line.data);
  gb_text_free(&line);
  return moved || off;
}

/* Rounding is everywhere, of both signs, and small beside the values. So is a term that is missing
 * from a long sum, and only values that are rounded exactly tell the two apart. */
static bool guess_rounding(sample *s, gb_text *text) {
  static const struct {
    gb_dtype dtype;
    const char *name;
    double least, most; /* the error's root mean square over the reference's */
  } types[] = {{GB_BF16, "bf16", 0x1p-10, 0x1p-7},
               {GB_F16, "f16 or TF32", 0x1p-14, 0x1p-10},
               {GB_F32, "f32", 0x1p-27, 0x1p-19},
               {GB_E4M3, "e4m3"},
               {GB_E5M2, "e5m2"}};
  double errors = 0, values = 0, worst = 0, bias = 0;
  GB_EACH (item, *s) {
    double error = item->got - item->wanted;
    errors += error * error, values += item->wanted * item->wanted;
    worst = fmax(worst, fabs(error)), bias += error;
  }
  double count = (double)s->count, size = sqrt(errors / values), rms = sqrt(errors / count);
  bool like_noise = s->everywhere && s->count >= 16 && 5 * s->m->count >= s->m->total &&
                    worst <= 6 * rms && fabs(bias) / count <= 0.6 * rms;
  for (size_t t = 0; t < GB_COUNT(types) && gb_is_float(s->dtype) && s->varied; t++) {
    size_t exact = 0;
    for (size_t i = 0; i < s->count; i++)
      exact += s->items[i].got ==
               gb_decode(types[t].dtype, gb_encode(types[t].dtype, s->items[i].wanted));
    bool rounded = nearly_all(exact, s->count);
    if (gb_dtype_bytes(types[t].dtype) >= gb_dtype_bytes(gb_part_dtype(s->dtype)) ||
        !(rounded || (like_noise && size >= types[t].least && size < types[t].most)))
      continue;
    if (rounded)
      gb_text_printf(text, "rounding only: each is its reference rounded to %s",
                     gb_dtype_names[types[t].dtype]);
    else
      gb_text_printf(text,
                     "small errors, %.1g of the values: rounding in %s would leave such, and so "
                     "would a slight term that is missing",
                     size, types[t].name);
    return true;
  }
  return false;
}

static struct element read_part(sample *s, int64_t index, int part) {
  const gb_expectation *expectation = s->m->expectation;
  struct element e = {index, part, bits_at(s, &expectation->out, index, part),
                      bits_at(s, &expectation->ref, index, part)};
  e.got = gb_decode(s->dtype, e.bits);
  e.wanted = gb_decode(expectation->ref.view.dtype, e.ref_bits);
  return e;
}

static void read_sample(sample *s) {
  const gb_expectation *expectation = s->m->expectation;
  size_t distinct = 0;
  for (size_t i = 0; i < s->count && !s->failed; i++) {
    struct element *e = &s->items[i];
    *e = read_part(s, s->m->samples[i], 0);
    if (gb_is_pair(s->dtype)) {
      struct element second = read_part(s, e->index, 1);
      if (!(fabs(second.got - second.wanted) <= fabs(e->got - e->wanted))) *e = second;
    }
    s->failed =
        s->failed || !gb_allowance_floor(&expectation->allowance, e->index, &e->floor, s->err);
    size_t earlier = 0;
    while (earlier < i && s->items[earlier].bits != e->bits) earlier++;
    distinct += earlier == i;
  }
  s->varied =
      distinct >= (gb_dtype_bytes(s->dtype) > 1 ? 5 : 8) || (distinct > 1 && s->count == MOST);
}

bool gb_describe_values(const gb_mismatch *m, bool everywhere, gb_text *text, gb_error *err) {
  static bool (*const guesses[])(sample * s, gb_text * text) = {
      guess_fixed, guess_transposed, guess_shifted_or_line, guess_rounding};
  sample s = {m, m->expectation->out.view.dtype, m->sampled < MOST ? m->sampled : MOST, everywhere,
              .err = err};
  read_sample(&s);
  for (size_t i = 0; s.count && !s.failed && i < GB_COUNT(guesses) && !guesses[i](&s, text); i++)
    continue;
  return !s.failed;
}
