/* `cublas` and `cublaslt`, opened when first asked for. They are column-major, so they are given
 * the transposed product: B first, then A. Neither may sum in less than the compute type. */
#include "kernels/matmul/algo.h"

#ifdef GB_CUDA_MAJOR

#include "runtime/device/toolkit.h"

#include <cublasLt.h>
#include <cublas_v2.h>

// clang-format off
#define CUBLAS_FUNCTIONS(X)                                                                        \
  X(cublasCreate) X(cublasSetStream) X(cublasSetWorkspace) X(cublasSetMathMode) X(cublasGemmEx)    \
  X(cublasGemmStridedBatchedEx) X(cublasDestroy)
#define CUBLASLT_FUNCTIONS(X)                                                                      \
  X(cublasLtCreate) X(cublasLtGetStatusString) X(cublasLtMatmul) X(cublasLtMatmulAlgoGetHeuristic) \
  X(cublasLtMatmulDescInit_internal) X(cublasLtMatmulDescSetAttribute) X(cublasLtDestroy)          \
  X(cublasLtMatrixLayoutInit_internal) X(cublasLtMatrixLayoutSetAttribute)                         \
  X(cublasLtMatmulPreferenceInit_internal) X(cublasLtMatmulPreferenceSetAttribute)
// clang-format on

static struct {
  CUBLAS_FUNCTIONS(GB_FUNCTION_MEMBER)
  CUBLASLT_FUNCTIONS(GB_FUNCTION_MEMBER)
} lib;

/* What NVIDIA advises for Hopper. The libraries want it aligned, so a little more is asked for. */
enum { WORKSPACE_BYTES = 32 << 20, WORKSPACE_ALIGNMENT = 256 };

static char *aligned(char *workspace) {
  return workspace + -(uintptr_t)workspace % WORKSPACE_ALIGNMENT;
}

static bool available(gb_device *device, gb_error *err) {
#define ROW(name) GB_FUNCTION_SYMBOL(lib, name)
  static const gb_symbol lt[] = {CUBLASLT_FUNCTIONS(ROW)}, plain[] = {CUBLAS_FUNCTIONS(ROW)};
  static bool opened;
  if (!gb_needs_sm(device, 0, err)) return false;
  if (device->dry || opened) return true;
  opened = gb_cuda_library_open("libcublasLt", lt, GB_COUNT(lt), &lib, err) &&
           gb_cuda_library_open("libcublas", plain, GB_COUNT(plain), &lib, err);
  return opened;
}

static bool check(cublasStatus_t status, const char *call, gb_error *err) {
  return status == CUBLAS_STATUS_SUCCESS ||
         gb_fail(err, "%s failed: %s", call, lib.cublasLtGetStatusString(status));
}
#define CUBLAS(err, name, ...) check(lib.name(__VA_ARGS__), #name, err)

typedef struct {
  gb_plain_product plain;
  cublasOperation_t first, second;
  cudaDataType scale;
  cublasComputeType_t compute;
  uint64_t one, zero; /* the bits of alpha and beta */
} translation;

static const cudaDataType cuda_types[GB_DTYPE_COUNT] = {
    [GB_F64] = CUDA_R_64F,      [GB_F32] = CUDA_R_32F,     [GB_F16] = CUDA_R_16F,
    [GB_BF16] = CUDA_R_16BF,    [GB_I32] = CUDA_R_32I,     [GB_I8] = CUDA_R_8I,
    [GB_E4M3] = CUDA_R_8F_E4M3, [GB_E5M2] = CUDA_R_8F_E5M2};

static bool translate(const gb_product *p, translation *t, gb_error *err) {
  static const cublasComputeType_t computes[GB_DTYPE_COUNT] = {[GB_F64] = CUBLAS_COMPUTE_64F,
                                                               [GB_F32] = CUBLAS_COMPUTE_32F,
                                                               [GB_F16] = CUBLAS_COMPUTE_16F,
                                                               [GB_I32] = CUBLAS_COMPUTE_32I};
  gb_dtype in = p->a.dtype, sum = in == GB_F64                   ? GB_F64
                                  : in == GB_I8                  ? GB_I32
                                  : p->compute == GB_COMPUTE_F16 ? GB_F16
                                                                 : GB_F32;
  if (!gb_is_float(in) && (in != GB_I8 || p->c.dtype != GB_I32))
    return gb_fail(err, "its only integer product is i8 into i32");
  if (sum == GB_F16 && p->c.dtype != GB_F16) return gb_fail(err, "it writes f16 sums as f16 only");
  if (!gb_product_as_plain(p, &t->plain, err)) return false;
  const gb_plain_product *plain = &t->plain;
  if ((p->m | p->n | p->k | p->batch | plain->a.leading | plain->b.leading | plain->c.leading) >
      INT32_MAX)
    return gb_fail(err, "it needs sizes below 2^31");
  t->first = plain->b.by_rows ? CUBLAS_OP_T : CUBLAS_OP_N;
  t->second = plain->a.by_rows ? CUBLAS_OP_N : CUBLAS_OP_T;
  t->scale = cuda_types[sum];
  t->compute = p->compute == GB_COMPUTE_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : computes[sum];
  t->one = gb_encode(sum, p->scale);
  t->zero = 0;
  return true;
}

static bool plan_cublas(gb_device *device, const gb_product *p, size_t *workspace_bytes,
                        gb_error *err) {
  translation t;
  *workspace_bytes = WORKSPACE_BYTES + WORKSPACE_ALIGNMENT;
  if (gb_is_fp8(p->a.dtype)) return gb_fail(err, "it has no fp8, which cublaslt has");
  if (!translate(p, &t, err)) return false;
  return p->a.dtype != GB_I8 ||
         (t.plain.a.by_rows && t.plain.b.by_rows && (p->m | p->n | p->k) % 4 == 0 &&
          gb_lines_are_aligned(&p->a, &t.plain.a, 4) &&
          gb_lines_are_aligned(&p->b, &t.plain.b, 4) &&
          gb_lines_are_aligned(&p->c, &t.plain.c, 16)) ||
         gb_fail(err,
                 "for i8 it needs trans_b alone, and sizes and strides that are multiples of 4");
}

typedef struct {
  cublasHandle_t plain;
  cublasLtHandle_t lt;
} handles;

static void destroy_handles(gb_device *device, void *object) {
  const handles *own = object;
  if (own->plain) lib.cublasDestroy(own->plain);
  if (own->lt) lib.cublasLtDestroy(own->lt);
}

static handles *handles_of(gb_device *device) {
  return gb_device_attachment(device, sizeof(handles), destroy_handles);
}

static bool run_cublas(gb_device *device, const gb_product *p, char *workspace, gb_error *err) {
  handles *own = handles_of(device);
  translation t;
  if (device->dry) return true;
  if (!own->plain && !(CUBLAS(err, cublasCreate, &own->plain) &&
                       CUBLAS(err, cublasSetStream, own->plain, device->gpu->stream(device)) &&
                       CUBLAS(err, cublasSetMathMode, own->plain,
                              CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)))
    return false;
  if (!translate(p, &t, err) ||
      !CUBLAS(err, cublasSetWorkspace, own->plain, aligned(workspace), WORKSPACE_BYTES))
    return false;
  int m = (int)p->m, n = (int)p->n, k = (int)p->k, lda = (int)t.plain.a.leading,
      ldb = (int)t.plain.b.leading, ldc = (int)t.plain.c.leading;
  cudaDataType in = cuda_types[p->a.dtype], out = cuda_types[p->c.dtype];
  device->epoch++;
  if (p->batch == 1)
    return CUBLAS(err, cublasGemmEx, own->plain, t.first, t.second, n, m, k, &t.one, p->b.data, in,
                  ldb, p->a.data, in, lda, &t.zero, p->c.data, out, ldc, t.compute,
                  CUBLAS_GEMM_DEFAULT);
  return CUBLAS(err, cublasGemmStridedBatchedEx, own->plain, t.first, t.second, n, m, k, &t.one,
                p->b.data, in, ldb, p->b.batch_stride, p->a.data, in, lda, p->a.batch_stride,
                &t.zero, p->c.data, out, ldc, p->c.batch_stride, (int)p->batch, t.compute,
                CUBLAS_GEMM_DEFAULT);
}

typedef struct {
  translation t;
  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatrixLayoutOpaque_t layouts[3]; /* of B, A and C */
  cublasLtMatmulHeuristicResult_t choice;
} lt_plan;

#define SET(err, setter, object, attribute, type, value) \
  CUBLAS(err, setter, object, attribute, &(type){(type)(value)}, sizeof(type))

static bool lt_describe(const gb_product *p, lt_plan *plan, cublasLtMatmulPreference_t preference,
                        gb_error *err) {
  const gb_operand *operands[] = {&p->b, &p->a, &p->c};
  const gb_plain *plains[] = {&plan->t.plain.b, &plan->t.plain.a, &plan->t.plain.c};
  for (int i = 0; i < 3; i++) {
    cublasLtMatrixLayout_t layout = &plan->layouts[i];
    int alignment = 256;
    while (!gb_lines_are_aligned(operands[i], plains[i], alignment)) alignment /= 2;
    if (!CUBLAS(err, cublasLtMatrixLayoutInit_internal, layout, sizeof *layout,
                cuda_types[operands[i]->dtype], (uint64_t)plains[i]->length,
                (uint64_t)plains[i]->lines, plains[i]->leading) ||
        !SET(err, cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
             int32_t, p->batch) ||
        !SET(err, cublasLtMatrixLayoutSetAttribute, layout,
             CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t, operands[i]->batch_stride) ||
        !SET(err, cublasLtMatmulPreferenceSetAttribute, preference,
             CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i, uint32_t, alignment) ||
        !SET(err, cublasLtMatmulPreferenceSetAttribute, preference,
             CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, uint32_t, alignment))
      return false;
  }
  return CUBLAS(err, cublasLtMatmulDescInit_internal, &plan->operation, sizeof plan->operation,
                plan->t.compute, plan->t.scale) &&
         SET(err, cublasLtMatmulDescSetAttribute, &plan->operation, CUBLASLT_MATMUL_DESC_TRANSA,
             int32_t, plan->t.first) &&
         SET(err, cublasLtMatmulDescSetAttribute, &plan->operation, CUBLASLT_MATMUL_DESC_TRANSB,
             int32_t, plan->t.second) &&
         SET(err, cublasLtMatmulPreferenceSetAttribute, preference,
             CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t, WORKSPACE_BYTES) &&
         SET(err, cublasLtMatmulPreferenceSetAttribute, preference,
             CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t,
             CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
}

static bool lt_choose(gb_device *device, const gb_product *p, lt_plan *plan, gb_error *err) {
  cublasLtMatmulPreferenceOpaque_t preference;
  int found = 0;
  if (!translate(p, &plan->t, err)) return false;
  /* The heuristic offers kernels for these that then refuse to run. */
  if (p->a.dtype == GB_I8 &&
      ((uintptr_t)p->a.data | (uintptr_t)p->b.data | (uintptr_t)p->c.data) % 16)
    return gb_fail(err, "for i8 it needs addresses that are multiples of 16");
  if (device->dry) return true;
  handles *own = handles_of(device);
  if ((!own->lt && !CUBLAS(err, cublasLtCreate, &own->lt)) ||
      !CUBLAS(err, cublasLtMatmulPreferenceInit_internal, &preference, sizeof preference) ||
      !lt_describe(p, plan, &preference, err))
    return false;
  lib.cublasLtMatmulAlgoGetHeuristic(own->lt, &plan->operation, &plan->layouts[0],
                                     &plan->layouts[1], &plan->layouts[2], &plan->layouts[2],
                                     &preference, 1, &plan->choice, &found);
  return found || gb_fail(err, "it has no kernel for these sizes, strides and dtypes");
}

static bool plan_cublaslt(gb_device *device, const gb_product *p, size_t *workspace_bytes,
                          gb_error *err) {
  /* It accepts any k, but then multiplies the padding after a row too. */
  if (p->a.dtype == GB_I8 && p->k % 4)
    return gb_fail(err, "for i8 it needs a k that is a multiple of 4");
  lt_plan plan = {0};
  if (!lt_choose(device, p, &plan, err)) return false;
  if (plan.choice.workspaceSize) *workspace_bytes = plan.choice.workspaceSize + WORKSPACE_ALIGNMENT;
  return true;
}

static bool run_cublaslt(gb_device *device, const gb_product *p, char *workspace, gb_error *err) {
  lt_plan plan = {0};
  if (device->dry) return true;
  if (!lt_choose(device, p, &plan, err)) return false;
  size_t bytes = plan.choice.workspaceSize;
  device->epoch++;
  return CUBLAS(err, cublasLtMatmul, handles_of(device)->lt, &plan.operation, &plan.t.one,
                p->b.data, &plan.layouts[0], p->a.data, &plan.layouts[1], &plan.t.zero, p->c.data,
                &plan.layouts[2], p->c.data, &plan.layouts[2], &plan.choice.algo,
                bytes ? aligned(workspace) : NULL, bytes, device->gpu->stream(device));
}

const gb_matmul_algo gb_matmul_cublas = {available, plan_cublas, run_cublas};
const gb_matmul_algo gb_matmul_cublaslt = {available, plan_cublaslt, run_cublaslt};

#else

static bool available(gb_device *device, gb_error *err) {
  return gb_fail(err, "this gbrun was built without the CUDA Toolkit");
}

const gb_matmul_algo gb_matmul_cublas = {available}, gb_matmul_cublaslt = {available};

#endif
