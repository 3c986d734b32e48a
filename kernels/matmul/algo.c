#include "kernels/matmul/algo.h"

/* A dimension of size 1 has no stride to speak of, so a lone line gets one that suits everyone. */
static bool as_lines(gb_dimension across, int64_t lines, gb_dimension along, int64_t length,
                     gb_plain *plain) {
  *plain = (gb_plain){.leading = lines > 1 ? across.stride : gb_cdiv(length, 16) * 16,
                      .length = length,
                      .lines = lines};
  return !across.shift && !along.shift && (along.stride == 1 || length == 1) &&
         plain->leading >= length;
}

static bool as_plain(const gb_operand *operand, int64_t rows, int64_t columns, bool rows_only,
                     gb_plain *plain) {
  bool single_column = columns == 1 && operand->row.stride == 1 && !rows_only;
  if (!single_column && as_lines(operand->row, rows, operand->column, columns, plain)) {
    plain->by_rows = true;
    return true;
  }
  return !rows_only && as_lines(operand->column, columns, operand->row, rows, plain);
}

bool gb_product_as_plain(const gb_product *product, gb_plain_product *plain, gb_error *err) {
  if (product->a.row.shift) return gb_fail(err, "it takes no packed format");
  if (!product->k) return gb_fail(err, "it needs k to be at least 1");
  return (as_plain(&product->a, product->m, product->k, false, &plain->a) &&
          as_plain(&product->b, product->n, product->k, false, &plain->b) &&
          as_plain(&product->c, product->m, product->n, true, &plain->c)) ||
         gb_fail(err, "it needs rows that are contiguous and do not overlap");
}

bool gb_lines_are_aligned(const gb_operand *operand, const gb_plain *plain, int bytes) {
  uintptr_t strides =
      (uintptr_t)((plain->leading | operand->batch_stride) * gb_dtype_bytes(operand->dtype));
  return ((uintptr_t)operand->data | strides) % (uintptr_t)bytes == 0;
}

bool gb_needs_sm(const gb_device *device, int sm, gb_error *err) {
  if (!device->gpu) return gb_fail(err, "it needs a GPU");
  return device->info.sm >= sm ||
         gb_fail(err, "it needs sm_%d or later, and this is sm_%d", sm, device->info.sm);
}

bool gb_needs_hopper(gb_device *device, gb_error *err) {
  return gb_needs_sm(device, 90, err) &&
         (device->info.sm == 90 || gb_fail(err, "it runs on sm_90 only"));
}

bool gb_product_suits_hopper(const gb_product *p, gb_plain_product *plain, gb_error *err) {
  if (!gb_product_as_plain(p, plain, err)) return false;
  return (p->m | p->n | p->k | p->batch) < 1 << 30 || gb_fail(err, "it needs sizes below 2^30");
}

/* The copy engine stores whole vectors, which would spill into the padding of a ragged row. */
gb_output gb_output_of(const gb_product *p, const gb_plain *c) {
  return (gb_output){p->c.data,
                     c->leading,
                     p->c.batch_stride,
                     (int)c->lines,
                     (int)c->length,
                     p->c.dtype,
                     gb_lines_are_aligned(&p->c, c, 16) &&
                         c->length * gb_dtype_bytes(p->c.dtype) % 16 == 0};
}

gb_product gb_tiled(const gb_product *product, int rows, int columns) {
  gb_product tiled = *product;
  uint32_t down = (uint32_t)gb_cdiv(product->m, rows);
  tiled.tiles =
      gb_tile_order_of((uint32_t)product->batch, down, (uint32_t)gb_cdiv(product->n, columns),
                       gb_bands_of(down, GB_BAND));
  return tiled;
}
