/* The reference: every sum in f64, which is exact for integers. The cpu device runs it in C. */
#include "kernels/matmul/algo.h"

extern const gb_builtin gb_reference_kernels;

static bool available(gb_device *device, gb_error *err) { return true; }

static bool plan(gb_device *device, const gb_product *product, size_t *workspace_bytes,
                 gb_error *err) {
  /* 2^23 products of 16-bit integers fill a double's mantissa. */
  int64_t longest = INT64_C(1) << (product->a.dtype == GB_I16 ? 23 : 37);
  return product->k <= longest || gb_fail(err, "k is too long for its sums to be exact");
}

/* Decodes the operand, so that the inner loop reads plain doubles. */
static void widen(const gb_operand *operand, int64_t batch, int64_t row, int64_t k, double *line) {
  for (int64_t i = 0; i < k; i++) line[i] = gb_operand_value(operand, batch, row, i);
}

static bool run_on_host(gb_device *device, const gb_product *p, gb_error *err) {
  char *scratch;
  if (!gb_device_scratch(device, (size_t)((p->n + 1) * p->k + 1) * sizeof(double), &scratch, err))
    return false;
  double *a = (double *)scratch, *b = a + p->k;
  for (int64_t batch = 0; batch < p->batch; batch++) {
    for (int64_t column = 0; column < p->n; column++)
      widen(&p->b, batch, column, p->k, b + column * p->k);
    for (int64_t row = 0; row < p->m; row++) {
      widen(&p->a, batch, row, p->k, a);
      for (int64_t column = 0; column < p->n; column++) {
        double sum = 0;
        for (int64_t i = 0; i < p->k; i++) sum += a[i] * b[column * p->k + i];
        gb_operand_store(&p->c, batch, row, column, sum * p->scale);
      }
    }
  }
  return true;
}

static bool run(gb_device *device, const gb_product *product, char *workspace, gb_error *err) {
  if (!device->gpu) return run_on_host(device, product, err);
  gb_launch launch = {.grid = {gb_tile_count(product, 32, 32)}, .block = {32, 8}};
  return gb_builtin_launch(device, &gb_reference_kernels, "gb_matmul_reference", launch,
                           (void *[]){(void *)product}, err);
}

const gb_matmul_algo gb_matmul_reference = {available, plan, run};
