/* What the costs of all routes are made of. */
#pragma once

#include "kernels/matmul/algo.h"

/* Maxima that grow where two times are close, as such things never overlap perfectly. */
static inline double longest3(double a, double b, double c) {
  return cbrt(a * a * a + b * b * b + c * c * c);
}
static inline double longest4(double a, double b, double c, double d) {
  return sqrt(hypot(hypot(a * a, b * b), hypot(c * c, d * d)));
}

static inline double dram_bytes_per_microsecond(const gb_device *device) {
  return device->info.peak_bytes_per_s ? device->info.peak_bytes_per_s / 1e6 : 3.35e6;
}

static inline double bytes_of(const gb_operand *operand, int64_t batch, int64_t rows,
                              int64_t columns) {
  return (double)(operand->batch_stride ? batch : 1) * (double)rows * (double)columns *
         gb_dtype_bytes(operand->dtype);
}

/* With each operand moved once, and weights for reading and writing. */
static inline double dram_time(const gb_device *device, const gb_product *p, double read,
                               double write) {
  return (read * (bytes_of(&p->a, p->batch, p->m, p->k) + bytes_of(&p->b, p->batch, p->n, p->k)) +
          write * bytes_of(&p->c, p->batch, p->m, p->n)) /
         dram_bytes_per_microsecond(device);
}

static inline bool is_ragged(const gb_product *p, const gb_plain_product *plain) {
  return !gb_output_of(p, &plain->c).in_vectors;
}
