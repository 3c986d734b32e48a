/* Counter-based random numbers: a value is a function of a seed and an index, so any device can
 * make any element alone. Only operations that IEEE 754 defines exactly are used, and the build
 * forbids fusing them, so that the host and the GPU agree to the bit. */
#pragma once

#include "runtime/core/element.h"

/* The SplitMix64 output at position `index` of the stream `seed`. */
GB_SHARED uint64_t gb_random_bits(uint64_t seed, uint64_t index) {
  uint64_t z = seed + (index + 1) * 0x9E3779B97F4A7C15ULL;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
  return z ^ (z >> 31);
}

/* Uniform in [0, 1). */
GB_SHARED double gb_random_unit(uint64_t seed, uint64_t index) {
  return (double)(gb_random_bits(seed, index) >> 11) * gb_power_of_two(-53);
}

/* The natural logarithm of a positive normal number, by the series of 2 atanh((m-1)/(m+1)). */
GB_SHARED double gb_portable_log(double x) {
  int exponent = (int)(gb_bits_of_f64(x) >> 52) - 1023;
  double mantissa = x * gb_power_of_two(-exponent);
  double t = (mantissa - 1) / (mantissa + 1), sum = 0;
  for (int odd = 31; odd > 0; odd -= 2) sum = sum * t * t + 1.0 / odd;
  return 2 * t * sum + exponent * 0.6931471805599453;
}

/* A standard normal value, by Marsaglia's polar method. */
GB_SHARED double gb_random_normal(uint64_t seed, uint64_t index) {
  uint64_t stream = gb_random_bits(seed, index);
  for (uint64_t draw = 0;; draw += 2) {
    double u = 2 * gb_random_unit(stream, draw) - 1, v = 2 * gb_random_unit(stream, draw + 1) - 1;
    double radius = u * u + v * v;
    if (radius > 0 && radius < 1) return u * sqrt(-2 * gb_portable_log(radius) / radius);
  }
}
