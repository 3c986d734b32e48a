// CUB launches its own kernels from the host, so this is a library, not a kernel.
#include <cub/device/device_radix_sort.cuh>

// With no scratch, it only sets *scratch_bytes.
extern "C" cudaError_t sort_keys(void *scratch, size_t *scratch_bytes, const unsigned *keys,
                                 unsigned *sorted, int count, cudaStream_t stream) {
  return cub::DeviceRadixSort::SortKeys(scratch, *scratch_bytes, keys, sorted, count, 0, 32,
                                        stream);
}
