#include "runtime/core/dtype.h"

#include <stddef.h>

const char *const gb_dtype_names[] = {
    "f64", "f32", "f16", "bf16", "e4m3", "e5m2", "i64",    "i32",       "i16",        "i8",
    "u64", "u32", "u16", "u8",   "bool", "e8m0", "e2m1x2", "complex64", "complex128", NULL};

_Static_assert(GB_I64 == 6 && GB_E2M1X2 == 16, "compile/include/probe.cuh spells these numbers");

/* A narrow float's tolerance is one or two units in its last place. Those of f32 and f64 leave
 * room for a sum of some ten thousand terms taken in another order. */
static const struct {
  const char *ctype, *numpy, *safetensors;
  double rtol;
} dtypes[GB_DTYPE_COUNT] = {
    [GB_F64] = {"double", "f8", "F64", 1e-11},
    [GB_F32] = {"float", "f4", "F32", 1e-4},
    [GB_F16] = {"__half", "f2", "F16", 2e-3},
    [GB_BF16] = {"__nv_bfloat16", NULL, "BF16", 1.6e-2},
    [GB_E4M3] = {"__nv_fp8_e4m3", NULL, "F8_E4M3", 0.125},
    [GB_E5M2] = {"__nv_fp8_e5m2", NULL, "F8_E5M2", 0.25},
    [GB_I64] = {"long long", "i8", "I64", 0},
    [GB_I32] = {"int", "i4", "I32", 0},
    [GB_I16] = {"short", "i2", "I16", 0},
    [GB_I8] = {"signed char", "i1", "I8", 0},
    [GB_U64] = {"unsigned long long", "u8", "U64", 0},
    [GB_U32] = {"unsigned int", "u4", "U32", 0},
    [GB_U16] = {"unsigned short", "u2", "U16", 0},
    [GB_U8] = {"unsigned char", "u1", "U8", 0},
    [GB_BOOL] = {"bool", "b1", "BOOL", 0},
    [GB_E8M0] = {"__nv_fp8_e8m0", NULL, "F8_E8M0", 0.5},
    [GB_E2M1X2] = {"__nv_fp4x2_e2m1", NULL, "F4", 0.25},
    [GB_COMPLEX64] = {"float2", "c8", "C64", 1e-4},
    [GB_COMPLEX128] = {"double2", "c16", NULL, 1e-11},
};

const char *gb_dtype_ctype(gb_dtype dtype) { return dtypes[dtype].ctype; }
double gb_dtype_rtol(gb_dtype dtype) { return dtypes[dtype].rtol; }
const char *gb_dtype_numpy(gb_dtype dtype) { return dtypes[dtype].numpy; }
const char *gb_dtype_safetensors(gb_dtype dtype) { return dtypes[dtype].safetensors; }

bool gb_dtype_holds(gb_dtype dtype, int64_t value) {
  return gb_decode_integer(dtype, (uint64_t)value & gb_dtype_mask(dtype)) == value;
}
