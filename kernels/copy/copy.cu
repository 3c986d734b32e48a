// One 16-byte vector a thread: the widest access, and a grid large enough to hide DRAM's latency.
extern "C" __global__ void gb_copy(const uint4 *__restrict__ src, uint4 *__restrict__ dst,
                                   long long count) {
  const long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) dst[i] = src[i];
}
