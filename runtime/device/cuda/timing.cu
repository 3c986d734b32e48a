// The kernels that prepare the card for a sample.
#include <stdint.h>

// Reads a buffer and keeps nothing. That evicts L2 without leaving dirty lines, which the next
// kernel would have to write back. The store never happens; it keeps the loads alive.
extern "C" __global__ void gb_read_kernel(ulonglong2 *data, int64_t count) {
  unsigned long long any = 1;
  const int64_t step = int64_t(gridDim.x) * blockDim.x;
#pragma unroll 4
  for (int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += step) {
    const ulonglong2 pair = __ldcg(data + i);
    any += pair.x ^ pair.y;
  }
  if (any == 0) data->x = 0;
}

// An ordinary launch starts only when the one before it has ended.
extern "C" __global__ void gb_fence_kernel() {}

// The first reading of the global timer, in nanoseconds, that is past `time`.
static __device__ uint64_t tick_after(uint64_t time) {
  uint64_t now;
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now <= time);
  return now;
}

// The SM's clock rate, counted between two ticks of the global timer.
extern "C" __global__ void gb_clock_kernel(double *hz) {
  const uint64_t start = tick_after(tick_after(0));
  const long long cycles = clock64();
  const uint64_t end = tick_after(start + 20000);
  *hz = double(clock64() - cycles) * 1e9 / double(end - start);
}
