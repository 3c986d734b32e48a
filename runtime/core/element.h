/* Reading, writing and rounding one element of any dtype. The host, the built-in kernels and
 * gb.map all compile this file, which is why every device holds the same values. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define GB_SHARED static __host__ __device__ __forceinline__
#else
#define GB_SHARED static inline
#endif

/* Floats, the signed integers from GB_I64, the unsigned from GB_U64, and after GB_BOOL the rare
 * floats. Stored hashes hold these numbers. */
typedef enum {
  GB_F64,
  GB_F32,
  GB_F16,
  GB_BF16,
  GB_E4M3,
  GB_E5M2,
  GB_I64,
  GB_I32,
  GB_I16,
  GB_I8,
  GB_U64,
  GB_U32,
  GB_U16,
  GB_U8,
  GB_BOOL, /* 0 or 1. It is read as a u8, so that any other byte, such as poison, is neither. */
  GB_E8M0,
  GB_E2M1X2,
  GB_COMPLEX64,
  GB_COMPLEX128,
  GB_E2M1, /* half a byte, the low half first; only a part, so no tensor has it */
} gb_dtype;
enum { GB_DTYPE_COUNT = GB_E2M1 };

/* A file that never meets a rare dtype defines this as 0 first, and has no code for them. */
#ifndef GB_WITH_RARE
#define GB_WITH_RARE 1
#endif

GB_SHARED bool gb_is_rare(gb_dtype dtype) { return GB_WITH_RARE && dtype > GB_BOOL; }
GB_SHARED bool gb_is_half_byte(gb_dtype dtype) { return GB_WITH_RARE && dtype == GB_E2M1; }
GB_SHARED bool gb_is_float(gb_dtype dtype) { return dtype < GB_I64 || gb_is_rare(dtype); }
GB_SHARED bool gb_is_unsigned(gb_dtype dtype) { return dtype >= GB_U64 && !gb_is_rare(dtype); }
GB_SHARED bool gb_is_complex(gb_dtype dtype) {
  return dtype == GB_COMPLEX64 || dtype == GB_COMPLEX128;
}

/* An element of a pair dtype has two parts, each a value of its own. Wherever bits stand for a
 * value, as in gb_encode or a sweep, they are those of one part. */
GB_SHARED bool gb_is_pair(gb_dtype dtype) { return dtype == GB_E2M1X2 || gb_is_complex(dtype); }
GB_SHARED int gb_parts_in(gb_dtype dtype) { return gb_is_pair(dtype) ? 2 : 1; }
GB_SHARED gb_dtype gb_part_dtype(gb_dtype dtype) {
  if (!gb_is_rare(dtype)) return dtype;
  switch (dtype) {
  case GB_E2M1X2: return GB_E2M1;
  case GB_COMPLEX64: return GB_F32;
  case GB_COMPLEX128: return GB_F64;
  default: return dtype;
  }
}

GB_SHARED int gb_dtype_bytes(gb_dtype dtype) {
  if (gb_is_rare(dtype)) return dtype == GB_COMPLEX128 ? 16 : dtype == GB_COMPLEX64 ? 8 : 1;
  switch (dtype) {
  case GB_F64:
  case GB_I64:
  case GB_U64: return 8;
  case GB_F32:
  case GB_I32:
  case GB_U32: return 4;
  case GB_F16:
  case GB_BF16:
  case GB_I16:
  case GB_U16: return 2;
  default: return 1;
  }
}

/* A value travels as its bits, zero-extended. Of a pair, load and store by the part's dtype. */
GB_SHARED uint64_t gb_load_bits(gb_dtype dtype, const void *base, int64_t at) {
  if (gb_is_half_byte(dtype)) return ((const uint8_t *)base)[at >> 1] >> 4 * (at & 1) & 15;
  switch (gb_dtype_bytes(dtype)) {
  case 8: return ((const uint64_t *)base)[at];
  case 4: return ((const uint32_t *)base)[at];
  case 2: return ((const uint16_t *)base)[at];
  default: return ((const uint8_t *)base)[at];
  }
}

GB_SHARED void gb_store_bits(gb_dtype dtype, void *base, int64_t at, uint64_t bits) {
  if (gb_is_half_byte(dtype)) {
    uint64_t byte = ((uint8_t *)base)[at >> 1];
    bits = at & 1 ? (byte & 15) | bits << 4 : (byte & 0xF0) | (bits & 15);
    at >>= 1;
  }
  switch (gb_dtype_bytes(dtype)) {
  case 8: ((uint64_t *)base)[at] = bits; break;
  case 4: ((uint32_t *)base)[at] = (uint32_t)bits; break;
  case 2: ((uint16_t *)base)[at] = (uint16_t)bits; break;
  default: ((uint8_t *)base)[at] = (uint8_t)bits; break;
  }
}

GB_SHARED uint64_t gb_dtype_mask(gb_dtype dtype) {
  dtype = gb_part_dtype(dtype);
  return gb_is_half_byte(dtype) ? 15 : ~0ULL >> (64 - 8 * gb_dtype_bytes(dtype));
}

typedef union {
  double value;
  uint64_t bits;
} gb_f64_bits;

typedef union {
  float value;
  uint32_t bits;
} gb_f32_bits;

GB_SHARED double gb_f64_of_bits(uint64_t bits) {
  gb_f64_bits both;
  both.bits = bits;
  return both.value;
}

GB_SHARED uint64_t gb_bits_of_f64(double value) {
  gb_f64_bits both;
  both.value = value;
  return both.bits;
}

GB_SHARED double gb_power_of_two(int exponent) {
  return gb_f64_of_bits((uint64_t)(exponent + 1023) << 52);
}

GB_SHARED double gb_infinity(void) { return gb_f64_of_bits(0x7FF0000000000000ULL); }
GB_SHARED double gb_nan(void) { return gb_f64_of_bits(0x7FF8000000000000ULL); }
GB_SHARED bool gb_is_finite(double value) { return fabs(value) < gb_infinity(); }

/* A float of `e` exponent and `m` mantissa bits. Without `ieee` (e4m3) there is no infinity, and
 * only the all-ones pattern is NaN. */
GB_SHARED double gb_narrow_decode(uint64_t bits, int e, int m, bool ieee) {
  int all = (1 << (e + m)) - 1, magnitude = (int)bits & all, bias = (1 << (e - 1)) - 1;
  int exponent = magnitude >> m, mantissa = magnitude & ((1 << m) - 1);
  double value = exponent ? (mantissa + (1 << m)) * gb_power_of_two(exponent - bias - m)
                          : mantissa * gb_power_of_two(1 - bias - m);
  if (ieee ? exponent == all >> m : magnitude == all) value = mantissa ? gb_nan() : gb_infinity();
  return (bits >> (e + m)) & 1 ? -value : value;
}

/* Rounds to nearest, ties to even. Overflow gives infinity, or saturates where there is none. */
GB_SHARED uint64_t gb_narrow_encode(double value, int e, int m, bool ieee) {
  int all = (1 << (e + m)) - 1, bias = (1 << (e - 1)) - 1;
  if (value != value) return (uint64_t)all;
  int top = ieee ? all >> m << m : all - 1, code = top;
  int exponent = (int)((gb_bits_of_f64(value) >> 52) & 0x7FF) - 1023;
  if (exponent < 1 - bias) exponent = 1 - bias;
  if (exponent <= bias + 1)
    code = ((exponent + bias - 1) << m) + (int)rint(fabs(value) * gb_power_of_two(m - exponent));
  return (uint64_t)(code < top ? code : top) | gb_bits_of_f64(value) >> 63 << (e + m);
}

/* e2m1 has no NaN. Its codes are those of a format with e4m3's rules, but for the highest. */
GB_SHARED double gb_e2m1_decode(uint64_t bits) {
  if ((bits & 7) == 7) return bits & 8 ? -6 : 6;
  return gb_narrow_decode(bits, 2, 1, false);
}

/* Saturates, and NaN gives 6, as on a GPU. */
GB_SHARED uint64_t gb_e2m1_encode(double value) {
  if (fabs(value) > 5) return value < 0 ? 15 : 7;
  return gb_narrow_encode(value, 2, 1, false);
}

GB_SHARED double gb_e8m0_decode(uint64_t bits) {
  return bits == 255 ? gb_nan() : gb_power_of_two((int)bits - 127);
}

/* The power of two that is nearest to the magnitude, ties up. It saturates at both ends. */
GB_SHARED uint64_t gb_e8m0_encode(double value) {
  if (value != value) return 255;
  int code = (int)((gb_bits_of_f64(fabs(value)) + (1ULL << 51)) >> 52) - 1023 + 127;
  return (uint64_t)(code < 0 ? 0 : code > 254 ? 254 : code);
}

/* For integer dtypes. A u64 above 2^63 wraps, as it does in Lua. */
GB_SHARED int64_t gb_decode_integer(gb_dtype dtype, uint64_t bits) {
  int spare = 64 - 8 * gb_dtype_bytes(dtype);
  return gb_is_unsigned(dtype) ? (int64_t)bits : (int64_t)(bits << spare) >> spare;
}

GB_SHARED double gb_decode(gb_dtype dtype, uint64_t bits) {
  gb_f32_bits single;
  dtype = gb_part_dtype(dtype);
  if (gb_is_rare(dtype)) return dtype == GB_E8M0 ? gb_e8m0_decode(bits) : gb_e2m1_decode(bits);
  switch (dtype) {
  case GB_F64: return gb_f64_of_bits(bits);
  case GB_F32: single.bits = (uint32_t)bits; return single.value;
  case GB_BF16: single.bits = (uint32_t)bits << 16; return single.value;
  case GB_F16: return gb_narrow_decode(bits, 5, 10, true);
  case GB_E4M3: return gb_narrow_decode(bits, 4, 3, false);
  case GB_E5M2: return gb_narrow_decode(bits, 5, 2, true);
  case GB_U64: return (double)bits;
  default: return (double)gb_decode_integer(dtype, bits);
  }
}

/* Truncates toward zero and saturates; NaN gives 0. */
GB_SHARED uint64_t gb_encode_saturated(gb_dtype dtype, double value) {
  uint64_t mask = gb_dtype_mask(dtype), largest = gb_is_unsigned(dtype) ? mask : mask >> 1;
  if (value != value) return 0;
  if (value >= (double)largest) return largest;
  if (gb_is_unsigned(dtype)) return value > 0 ? (uint64_t)value : 0;
  return value < -(double)largest - 1 ? largest + 1 : (uint64_t)(int64_t)value & mask;
}

GB_SHARED uint64_t gb_encode(gb_dtype dtype, double value) {
  gb_f32_bits single;
  dtype = gb_part_dtype(dtype);
  if (gb_is_rare(dtype)) return dtype == GB_E8M0 ? gb_e8m0_encode(value) : gb_e2m1_encode(value);
  switch (dtype) {
  case GB_F64: return gb_bits_of_f64(value);
  case GB_F32: single.value = (float)value; return single.bits;
  case GB_F16: return gb_narrow_encode(value, 5, 10, true);
  case GB_BF16: return gb_narrow_encode(value, 8, 7, true);
  case GB_E4M3: return gb_narrow_encode(value, 4, 3, false);
  case GB_E5M2: return gb_narrow_encode(value, 5, 2, true);
  case GB_BOOL: return value != 0;
  default: return gb_encode_saturated(dtype, value);
  }
}

/* Integers wrap into narrower integers; everything else goes through a double. */
GB_SHARED uint64_t gb_convert_bits(gb_dtype to, gb_dtype from, uint64_t bits) {
  if (to == from) return bits;
  if (gb_is_float(to) || gb_is_float(from) || to == GB_BOOL)
    return gb_encode(to, gb_decode(from, bits));
  return (uint64_t)gb_decode_integer(from, bits) & gb_dtype_mask(to);
}
