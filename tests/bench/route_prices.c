/* Matmul's cost model as a library, for fit_costs.py. */
#include "kernels/matmul/choose.h"
#include "kernels/matmul/cost_constants.h"
#include "runtime/core/dtype.h"

#define EXPORT __attribute__((visibility("default")))
#define QUOTED(...) #__VA_ARGS__
#define TABLE(name, type, names) #name ":" QUOTED(names) ";"

/* "TABLE:NAME, NAME;" for each table, in the order of the values. */
EXPORT const char *const constant_names = GB_COST_TABLES(TABLE);
EXPORT void *const constant_values = &gb_costs;

/* Strides and the offset are in elements. A stride of 0 is that of a contiguous matrix. */
typedef struct {
  int64_t m, n, k, mask, batch, offset, a_stride, b_stride, c_stride;
} survey_row;

static gb_operand matrix(const survey_row *row, gb_dtype dtype, int64_t rows, int64_t columns,
                         int64_t stride, bool by_rows) {
  static _Alignas(GB_ALIGNMENT) char memory[2 * GB_ALIGNMENT];
  if (!stride) stride = by_rows ? columns : rows;
  return (gb_operand){memory + row->offset * gb_dtype_bytes(dtype) % GB_ALIGNMENT,
                      {by_rows ? stride : 1},
                      {by_rows ? 1 : stride},
                      row->batch > 1 ? stride * (by_rows ? rows : columns) : 0,
                      dtype};
}

typedef struct {
  gb_device device;
  gb_product product;
  gb_route route;
} priced_route;
static GB_LIST(priced_route) added;

EXPORT void forget_routes(void) { gb_list_free(&added); }

/* False if the product has no route of that name. */
EXPORT bool add_route(const survey_row *row, bool is_f32, int sm_count, double bytes_per_s,
                      const char *name) {
  gb_dtype dtype = is_f32 ? GB_F32 : GB_BF16;
  gb_product product = {matrix(row, dtype, row->m, row->k, row->a_stride, !(row->mask & 1)),
                        matrix(row, dtype, row->n, row->k, row->b_stride, row->mask & 2),
                        matrix(row, dtype, row->m, row->n, row->c_stride, true),
                        row->m,
                        row->n,
                        row->k,
                        gb_max(row->batch, 1),
                        .scale = 1};
  gb_device *device = gb_dry_open(90);
  device->info.sm_count = sm_count;
  device->info.peak_bytes_per_s = bytes_per_s;
  priced_route found = {{.info = device->info}, product};
  bool exists = gb_choose_route(device, &product, &(gb_route_request){NULL, name, SIZE_MAX},
                                &found.route, GB_IGNORED);
  if (exists) gb_list_push(&added, found);
  gb_device_close(device);
  return exists;
}

/* One for each route, in the order in which they were added. */
EXPORT void price_routes(double *prices) {
  GB_EACH (one, added) *prices++ = gb_price_of(&one->device, one->product, &one->route);
}
