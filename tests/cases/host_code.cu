#include <unistd.h>

__global__ void spin(long long nanoseconds) {
  long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < nanoseconds);
}

extern "C" void spin_on_side_stream(cudaStream_t own) {
  static cudaStream_t side;
  if (!side) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  spin<<<1, 1, 0, own>>>(1000);
  spin<<<1, 1, 0, side>>>(200000);
}

extern "C" void spin_twice() {
  spin<<<1, 1>>>(20000);
  usleep(100);
  spin<<<1, 1>>>(20000);
}

extern "C" void spin_and_wait() {
  spin<<<1, 1>>>(20000);
  cudaDeviceSynchronize();
}

extern "C" void launch_too_large() { spin<<<1, 4096>>>(1); }
extern "C" cudaError_t clear(float *x, size_t bytes, cudaStream_t stream) {
  return cudaMemsetAsync(x, 0, bytes, stream);
}
extern "C" void keep_in_l2() { cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 8 << 20); }

extern "C" size_t kept_in_l2() {
  size_t bytes = 0;
  cudaDeviceGetLimit(&bytes, cudaLimitPersistingL2CacheSize);
  return bytes;
}
