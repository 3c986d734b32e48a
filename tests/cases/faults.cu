// The stand-in driver knows these by name.
#include <assert.h>

extern "C" __global__ void illegal_address(int *nowhere) { *nowhere = 1; }
extern "C" __global__ void failed_assert(int *nowhere) { assert(nowhere); }

// It ends by itself after six seconds.
extern "C" __global__ void long_running(int *) {
  for (int i = 0; i < 6000; i++) __nanosleep(1000000);
}
