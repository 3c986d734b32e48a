// What gb.map puts before a user's expression.
#include <gbrun/element.h>

// The first input that was read outside its elements, from 1, and where.
struct gb_stray {
  long long input, index;
};

template <gb_dtype DTYPE, class Wide, int NUMBER> struct gb_input {
  const void *data;
  long long count;
  gb_stray *stray;

  __device__ Wide operator[](long long at) const {
    if (at < 0 || at >= count) {
      if (!atomicCAS((unsigned long long *)&stray->input, 0, NUMBER)) stray->index = at;
      return 0;
    }
    const uint64_t bits = gb_load_bits(DTYPE, data, at);
    return gb_is_float(DTYPE) ? Wide(gb_decode(DTYPE, bits)) : Wide(gb_decode_integer(DTYPE, bits));
  }
};

__device__ inline uint64_t gb_result(gb_dtype dtype, double value) {
  return gb_encode(dtype, value);
}
__device__ inline uint64_t gb_result(gb_dtype, long long value) { return value; }
__device__ inline uint64_t gb_result(gb_dtype, bool value) { return value; }
