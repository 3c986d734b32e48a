/* gb.ops.matmul: reads the arguments into a gb_product, and runs it. */
#include "kernels/matmul/choose.h"
#include "kernels/op.h"

#include "runtime/core/dtype.h"

enum {
  A,
  B,
  C,
  TRANS_A,
  TRANS_B,
  ALGO,
  FORMAT,
  COMPUTE,
  ZERO_POINTS,
  A_SCALE,
  B_SCALE,
  ROUTE,
  WORKSPACE
};
enum { DEFAULT, MK4, MK8, MK4_DOT };
enum { AUTO, REFERENCE };

static const char *const format_names[] = {"default", "mk4", "mk8", "mk4_dot", NULL};
static const char *const compute_names[] = {"f32", "f16", "tf32", NULL};
static const char *const algo_names[] = {"auto",   "reference", "simt",   "split_k",  "mma",
                                         "direct", "wgmma",     "cublas", "cublaslt", NULL};
static const gb_matmul_algo *const algos[] = {NULL,
                                              &gb_matmul_reference,
                                              &gb_matmul_simt,
                                              &gb_matmul_split_k,
                                              &gb_matmul_mma,
                                              &gb_matmul_direct,
                                              &gb_matmul_wgmma,
                                              &gb_matmul_cublas,
                                              &gb_matmul_cublaslt};

static int pack_shift(const gb_op_call *call) {
  static const int shifts[] = {[MK4] = 2, [MK8] = 3, [MK4_DOT] = 2};
  return shifts[call->args[FORMAT].integer];
}

/* Which of a tensor's dimensions, after the batch, an operand's row and column run along. */
typedef struct {
  int row, column;
  int row_pack, column_pack; /* 0 where that one is not packed */
} placement;

typedef struct {
  int64_t rows, columns, batch;
  bool batched;
} extent;

static bool read_operand(const gb_op_call *call, int which, placement at, gb_operand *operand,
                         extent *size, gb_error *err) {
  const gb_view *view = &call->args[which].tensor.view;
  int shift = pack_shift(call), rank = 2 + !!at.row_pack + !!at.column_pack,
      first = view->layout.rank - rank;
  bool fits = first == 0 || first == 1;
  for (int d = 2; fits && d < rank; d++) fits = view->layout.shape[first + d] == 1 << shift;
  if (!fits)
    return gb_fail(err, "%c has shape %s, but format %s takes rank %d, or %d with a batch%s",
                   "abc"[which], gb_layout_shape_text(&view->layout).text,
                   format_names[call->args[FORMAT].integer], rank, rank + 1,
                   shift ? ", ending in whole packs" : "");
  const int64_t *shape = view->layout.shape + first, *strides = view->layout.strides + first;
  *operand = (gb_operand){view->data,
                          {strides[at.row], strides[at.row_pack], at.row_pack ? shift : 0},
                          {strides[at.column], strides[at.column_pack], at.column_pack ? shift : 0},
                          .dtype = view->dtype};
  *size = (extent){shape[at.row] << operand->row.shift, shape[at.column] << operand->column.shift,
                   first ? shape[-1] : 1, first};
  if (size->batch > 1) operand->batch_stride = strides[-1];
  return true;
}

static bool read_inputs(const gb_op_call *call, gb_product *product, gb_view *result,
                        gb_error *err) {
  const gb_arg *args = call->args;
  int ta = (int)args[TRANS_A].integer, tb = (int)args[TRANS_B].integer,
      packed = pack_shift(call) > 0, dot = args[FORMAT].integer == MK4_DOT;
  extent a, b;
  if (!read_operand(call, A, (placement){ta, !ta, packed * (3 - dot), packed * (2 + dot)},
                    &product->a, &a, err) ||
      !read_operand(call, B, (placement){!tb, tb, 0, packed * 2}, &product->b, &b, err))
    return false;
  if (a.columns != b.columns || a.batch != b.batch || a.batched != b.batched)
    return gb_fail(err, "the shapes do not match: a is %s%s and b is %s%s, so their %s differ",
                   gb_layout_shape_text(&args[A].tensor.view.layout).text, ta ? " transposed" : "",
                   gb_layout_shape_text(&args[B].tensor.view.layout).text, tb ? " transposed" : "",
                   a.columns != b.columns ? "k" : "batches");
  product->m = a.rows;
  product->n = b.rows;
  product->k = a.columns;
  product->batch = a.batch;
  int shift = pack_shift(call);
  int64_t shape[] = {product->batch, product->m >> shift, product->n, 1 << shift};
  gb_dtype in = product->a.dtype;
  *result = (gb_view){.dtype = gb_is_fp8(in) ? GB_BF16 : gb_is_float(in) ? in : GB_I32};
  return gb_layout_make(&result->layout, 2 + a.batched + packed, shape + !a.batched, NULL, err);
}

static bool deduce(const gb_op_call *call, gb_view *result, gb_error *err) {
  return read_inputs(call, &(gb_product){0}, result, err);
}

/* The reference may also write any float product as f32 or f64, unrounded, to judge others by. */
static bool check_dtypes(const gb_product *product, bool is_reference, gb_error *err) {
  static const gb_dtype rows[][2] = {{GB_F32, GB_F32},   {GB_F64, GB_F64},   {GB_F16, GB_F16},
                                     {GB_BF16, GB_BF16}, {GB_F16, GB_F32},   {GB_BF16, GB_F32},
                                     {GB_I8, GB_I32},    {GB_I8, GB_I16},    {GB_I16, GB_I32},
                                     {GB_U8, GB_I32},    {GB_E4M3, GB_BF16}, {GB_E4M3, GB_F32},
                                     {GB_E5M2, GB_BF16}, {GB_E5M2, GB_F32}};
  gb_dtype in = product->a.dtype, out = product->c.dtype;
  bool known = false;
  for (size_t i = 0; i < GB_COUNT(rows); i++)
    known |= rows[i][0] == in &&
             (rows[i][1] == out || (is_reference && gb_is_float(in) && out == GB_F64));
  if (!known || (gb_is_fp8(in) ? !gb_is_fp8(product->b.dtype) : product->b.dtype != in))
    return gb_fail(err, "there is no product of %s and %s into %s", gb_dtype_names[in],
                   gb_dtype_names[product->b.dtype], gb_dtype_names[out]);
  if (product->compute == GB_COMPUTE_F16 && in != GB_F16)
    return gb_fail(err, "compute = \"f16\" is for f16 inputs, not %s", gb_dtype_names[in]);
  if (product->compute == GB_COMPUTE_TF32 && in != GB_F32)
    return gb_fail(err, "compute = \"tf32\" is for f32 inputs, not %s", gb_dtype_names[in]);
  return true;
}

static bool read_zero_points(const gb_arg *pair, gb_product *product, gb_error *err) {
  if (!pair->given) return true;
  if (product->a.dtype != GB_U8)
    return gb_fail(err, "zero_points are for u8 inputs, not %s", gb_dtype_names[product->a.dtype]);
  if (!gb_dtype_holds(GB_U8, pair->integer) || !gb_dtype_holds(GB_U8, pair->second))
    return gb_fail(err, "a zero point is from 0 to 255");
  product->a.zero_point = (int)pair->integer;
  product->b.zero_point = (int)pair->second;
  return true;
}

static bool read_scales(const gb_arg *a, const gb_arg *b, gb_product *product, gb_error *err) {
  product->scale = (float)(a->number * b->number);
  if ((a->given || b->given) && !gb_is_fp8(product->a.dtype))
    return gb_fail(err, "scales are for fp8 inputs, not %s", gb_dtype_names[product->a.dtype]);
  return isfinite(product->scale) || gb_fail(err, "the product of the scales is not a finite f32");
}

static bool read_product(const gb_op_call *call, gb_product *product, gb_error *err) {
  const gb_view *c = &call->args[C].tensor.view;
  gb_view wanted;
  extent unused;
  if (!read_inputs(call, product, &wanted, err)) return false;
  if (!gb_layout_same_shape(&c->layout, &wanted.layout))
    return gb_fail(err, "the shapes do not match: c is %s, but the product is %s",
                   gb_layout_shape_text(&c->layout).text,
                   gb_layout_shape_text(&wanted.layout).text);
  if (gb_views_intersect(c, &call->args[A].tensor.view) ||
      gb_views_intersect(c, &call->args[B].tensor.view))
    return gb_fail(err, "c overlaps an input");
  product->compute = (gb_compute)call->args[COMPUTE].integer;
  return read_operand(call, C, (placement){0, 1, pack_shift(call) ? 2 : 0, 0}, &product->c, &unused,
                      err) &&
         check_dtypes(product, call->args[ALGO].integer == REFERENCE, err) &&
         read_zero_points(&call->args[ZERO_POINTS], product, err) &&
         read_scales(&call->args[A_SCALE], &call->args[B_SCALE], product, err);
}

static bool choose(const gb_op_call *call, gb_product *product, gb_route *route, gb_error *err) {
  const gb_arg *args = call->args;
  gb_route_request request = {algos[args[ALGO].integer], args[ROUTE].text,
                              args[WORKSPACE].given ? gb_workspace_room(&args[WORKSPACE].tensor)
                                                    : SIZE_MAX};
  return read_product(call, product, err) &&
         (gb_choose_route(call->device, product, &request, route, err) ||
          gb_fail_within(err, "%s cannot run this: ", algo_names[args[ALGO].integer]));
}

static bool plan(const gb_op_call *call, size_t *workspace_bytes, gb_error *err) {
  gb_product product;
  gb_route route;
  if (!choose(call, &product, &route, err)) return false;
  *workspace_bytes = route.workspace_bytes;
  return true;
}

static bool run(const gb_op_call *call, char *workspace, gb_error *err) {
  gb_product product;
  gb_route route;
  if (!choose(call, &product, &route, err)) return false;
  if (gb_product_is_empty(&product)) return true;
  return route.algo->run_route
             ? route.algo->run_route(call->device, &product, &route, workspace, err)
             : route.algo->run(call->device, &product, workspace, err);
}

static void list_routes(const gb_op_call *call, gb_strings *names) {
  gb_product product;
  if (read_product(call, &product, GB_IGNORED))
    gb_list_routes(call->device, &product, algos[call->args[ALGO].integer], names);
}

static void list_algos(gb_device *device, gb_strings *names) {
  for (size_t i = REFERENCE; i < GB_COUNT(algos); i++)
    if (algos[i]->available(device, GB_IGNORED)) gb_strings_add(names, algo_names[i]);
  gb_strings_add(names, algo_names[AUTO]);
}

const gb_op gb_op_matmul = {"matmul",
                            {{"a", GB_ARG_INPUT, true},
                             {"b", GB_ARG_INPUT, true},
                             {"c", GB_ARG_RESULT},
                             {"trans_a", GB_ARG_FLAG},
                             {"trans_b", GB_ARG_FLAG},
                             {"algo", GB_ARG_CHOICE, .choices = algo_names},
                             {"format", GB_ARG_CHOICE, .choices = format_names},
                             {"compute", GB_ARG_CHOICE, .choices = compute_names},
                             {"zero_points", GB_ARG_PAIR},
                             {"a_scale", GB_ARG_NUMBER, .fallback = 1},
                             {"b_scale", GB_ARG_NUMBER, .fallback = 1},
                             {"route", GB_ARG_TEXT},
                             {"workspace", GB_ARG_WORKSPACE}},
                            deduce,
                            plan,
                            run,
                            list_algos,
                            list_routes};
