// What the lanes of a warp work out together.
#pragma once

// Every lane gets it.
template <class Number> static __device__ __forceinline__ Number total_of_warp(Number sum) {
#pragma unroll
  for (int distance = 16; distance; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  return sum;
}
