// The kernels of program.c. Built as plain C++, they are what the stand-in driver runs.
#include "types.h"

#include <math.h>
#include <stdint.h>

#ifdef __CUDACC__
#define KERNEL(name, ...) extern "C" __global__ void name(__VA_ARGS__)
#define EACH(i, n) \
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += gridDim.x * blockDim.x)
#define NOW() clock64()
#else
#include "../../standin/kernels.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <utility>

template <class... P, size_t... I>
void call(void (*kernel)(P...), void **params, std::index_sequence<I...>) {
  kernel(*(P *)params[I]...);
}

template <auto kernel, class... P> standin_kernel describe(void (*)(P...)) {
  return {sizeof...(P), {sizeof(P)...}, [](void **params) {
            call(kernel, params, std::index_sequence_for<P...>{});
          }};
}

#define KERNEL(name, ...)                               \
  static void name(__VA_ARGS__);                        \
  standin_kernel standin_##name = describe<name>(name); \
  static void name(__VA_ARGS__)
#define EACH(i, n) for (int i = 0; i < (n); i++)
#define NOW() now()
#define __constant__
#define __device__

static long long now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_nsec;
}
#endif

__constant__ float weights[4];
__constant__ const float *bias;
__device__ int unused[8];
__device__ int total;

// More variables than a launch may keep, as a library's headers define. Nothing changes them.
#define PAIR(name)               \
  __device__ int zero_##name[2]; \
  __constant__ int table_##name[2] = {3, 4};
#define PAIRS_4(name) PAIR(name##0) PAIR(name##1) PAIR(name##2) PAIR(name##3)
#define PAIRS_16(name) PAIRS_4(name##0) PAIRS_4(name##1) PAIRS_4(name##2) PAIRS_4(name##3)
#define PAIRS_64(name) PAIRS_16(name##0) PAIRS_16(name##1) PAIRS_16(name##2) PAIRS_16(name##3)
PAIRS_64(a);
PAIRS_64(b);
PAIRS_64(f);

KERNEL(scale, const float *x, float *out, int n, float by) { EACH(i, n) out[i] = by * x[i]; }
KERNEL(in_place, float *x, int n) { EACH(i, n) x[i] = x[i] * x[i] + 1; }
KERNEL(by_struct, operands o) {
  EACH(i, o.rows * o.columns) o.out[i] = o.a[i] + o.inner.b[i % o.columns];
}
KERNEL(by_table, float *const *table, int n) { EACH(i, n) table[2][i] = table[0][i] - table[1][i]; }
KERNEL(by_constants, const float *x, float *out, int n) {
  EACH(i, n) out[i] = weights[i % 4] * x[i] + bias[i % 8];
}
KERNEL(by_initial_values, const float *x, float *out, int n) {
  EACH(i, n) out[i] = table_a000[i % 2] * x[i] + zero_f233[1];
}
KERNEL(counts, const int *x) { EACH(i, 1) total += x[0]; }
KERNEL(interleaved, const float *q, const float *k, float *out, int rows) {
  EACH(i, 16 * rows) out[i] = q[i / 16 * 48 + i % 16] * k[i / 16 * 48 + i % 16];
}
KERNEL(by_range, const float *begin, const float *end, float *out) {
  EACH(i, end - begin) out[i] = -begin[i];
}
KERNEL(with_halo, const float *x, float *out, int n) { EACH(i, n) out[i] = x[i - 1] + x[i + 1]; }
KERNEL(gather, const float *rows, const uint32_t *ids, float *out, int n) {
  EACH(i, n) out[i] = rows[ids[i]];
}
KERNEL(optional, const float *x, const float *extra, float *out, int n, bool doubles) {
  EACH(i, n) out[i] = (extra ? extra[i] : x[i]) * (doubles ? 2 : 1);
}

// It reads all of `hidden`, of which only the first few values count.
KERNEL(masked, const float *x, const volatile float *hidden, float *out, int n) {
  EACH(i, n) {
    float other = hidden[i];
    out[i] = i < 10 ? other : x[i];
  }
}

KERNEL(largest, const float *x, float *out, int n) {
  EACH(i, 1) {
    float most = x[0];
    for (int j = 1; j < n; j++) most = fmaxf(most, x[j]);
    *out = most;
  }
}

// It differs in the last bits from run to run, as a sum by atomics does.
KERNEL(wavering, const float *x, float *out, int n) {
  EACH(i, n) out[i] = x[i] * (1 + NOW() / 64 % 3 * 1e-6f);
}

// On the stand-in, it takes as long as its first parameter says.
KERNEL(lasting, uint64_t nanoseconds, int step, const float *x, float *out) {
  EACH(i, 64) out[i] = x[i] + step;
}

KERNEL(from_host, const float *pinned, float *out, int n) { EACH(i, n) out[i] = pinned[i]; }
KERNEL(hidden_address, uint64_t inverted, float *out, int n) {
  EACH(i, n) out[i] = ((const float *)~inverted)[i];
}
KERNEL(of_the_clock, int *out) { EACH(i, 64) out[i] = (int)NOW(); }
KERNEL(stalls_alone, float *out) {
#ifndef __CUDACC__
  if (strcmp(program_invocation_short_name, "program") != 0) sleep(9);
#endif
  EACH(i, 1) *out = 1;
}
KERNEL(idle, const float *x) {}

// For contrasts with the kernels above.
KERNEL(mine_gather, const float *rows, const uint32_t *ids, float *out, int n) {
  EACH(i, n) out[i] = *(rows + ids[i]);
}
KERNEL(mine_in_doubles, const float *x, double *out, int n, float by) {}
KERNEL(mine, const float *x, float *out, int n, float by) { EACH(i, n) out[i] = x[i] * by; }
KERNEL(mine_short, const float *x, float *out, int n, float by) {
  EACH(i, n - 1) out[i] = x[i] * by;
}
KERNEL(mine_optional, const float *x, const float *extra, float *out, unsigned n, bool doubles) {
  EACH(i, n) out[i] = extra ? 0 : doubles ? x[i] + x[i] : x[i];
}
