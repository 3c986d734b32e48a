// One thread polls the GPU's nanosecond clock, so the duration does not depend on the SM clock.
static __device__ long long now() {
  long long nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

extern "C" __global__ void gb_sleep(long long nanoseconds) {
  const long long start = now();
  while (now() - start < nanoseconds) {
  }
}
