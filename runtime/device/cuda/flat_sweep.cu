// The sweeps that have a loop of their own: see gb_sweep_has_flat_loop.
#define GB_WITH_RARE 0
#include "runtime/device/cuda/sweep.cuh"
#include "runtime/device/cuda/warp.cuh"

static __device__ void leave_count(uint64_t mine, gb_tally *per_block) {
  static_assert(GB_DIGEST_THREADS == 32 * 32);
  __shared__ uint64_t counts[32];
  __shared__ gb_tally shared;
  counts[threadIdx.x / 32] = total_of_warp(mine);
  __syncthreads();
  if (threadIdx.x >= 32) return;
  gb_tally tally = gb_tally_empty();
  tally.count = total_of_warp(counts[threadIdx.x]);
  if (threadIdx.x == 0) shared = tally;
  send(shared, per_block);
}

// With `streamed`, the line is the first to leave L2 again.
template <class T> static __device__ T load(const char *data, int64_t at, bool streamed) {
  return streamed ? __ldcs((const T *)data + at) : ((const T *)data)[at];
}

template <class T> static __device__ void spread(const T &from, uint64_t (&to)[4]) {
  to[0] = from.x, to[1] = from.y, to[2] = from.z, to[3] = from.w;
}

static __device__ __forceinline__ void load_four(const gb_view &view, int64_t four, bool streamed,
                                                 uint64_t (&bits)[4]) {
  switch (gb_dtype_bytes(view.dtype)) {
  case 1: return spread(load<uchar4>(view.data, four, streamed), bits);
  case 2: return spread(load<ushort4>(view.data, four, streamed), bits);
  case 4: return spread(load<uint4>(view.data, four, streamed), bits);
  default:
    const auto low = load<ulonglong2>(view.data, 2 * four, streamed),
               high = load<ulonglong2>(view.data, 2 * four + 1, streamed);
    bits[0] = low.x, bits[1] = low.y, bits[2] = high.x, bits[3] = high.y;
  }
}

// Not for 8-byte elements, of which four would be written half a sector at a time.
static __device__ __forceinline__ void store_four(const gb_view &view, int64_t four,
                                                  const uint64_t (&v)[4]) {
  switch (gb_dtype_bytes(view.dtype)) {
  case 1: ((uchar4 *)view.data)[four] = make_uchar4(v[0], v[1], v[2], v[3]); break;
  case 2: ((ushort4 *)view.data)[four] = make_ushort4(v[0], v[1], v[2], v[3]); break;
  default: ((uint4 *)view.data)[four] = make_uint4(v[0], v[1], v[2], v[3]);
  }
}

template <gb_sweep_op OP> static __device__ void write_words(const gb_sweep &sweep) {
  for (int64_t two = first(); two < sweep.count / 2; two += step()) {
    uint64_t b[2] = {};
    if (gb_sweep_reads_b(OP) && gb_dtype_bytes(sweep.b.dtype) == 8) {
      const auto pair = load<ulonglong2>(sweep.b.data, two, true);
      b[0] = pair.x, b[1] = pair.y;
    } else if (gb_sweep_reads_b(OP)) {
      for (int i = 0; i < 2; i++) b[i] = gb_load_bits(sweep.b.dtype, sweep.b.data, 2 * two + i);
    }
    ((ulonglong2 *)sweep.a.data)[two] = {gb_sweep_value(&sweep, OP, 2 * two, 0, b[0]),
                                         gb_sweep_value(&sweep, OP, 2 * two + 1, 0, b[1])};
  }
}

// A thread takes four elements at a time. `b` is a reference or a saved copy, and is streamed so
// that it does not push a warm kernel's data out of the cache.
template <gb_sweep_op OP> static __device__ void flat(const gb_sweep &sweep, gb_tally *per_block) {
  gb_tally mine = gb_tally_empty();
  const bool words = gb_sweep_writes(OP) && gb_dtype_bytes(sweep.a.dtype) == 8;
  if (words) write_words<OP>(sweep);
  for (int64_t four = first(); !words && four < sweep.count / 4; four += step()) {
    uint64_t a[4] = {}, b[4] = {};
    if (gb_sweep_reads_a(OP)) load_four(sweep.a, four, false, a);
    if (gb_sweep_reads_b(OP)) load_four(sweep.b, four, true, b);
#pragma unroll
    for (int i = 0; i < 4; i++) {
      if (gb_sweep_writes(OP))
        a[i] = gb_sweep_value(&sweep, OP, 4 * four + i, a[i], b[i]);
      else
        gb_sweep_tally(&sweep, OP, 4 * four + i, a[i], b[i], &mine);
    }
    if (gb_sweep_writes(OP)) store_four(sweep.a, four, a);
  }
  const int64_t last = sweep.count - sweep.count % (words ? 2 : 4) + first();
  if (last < sweep.count) gb_sweep_step(&sweep, OP, true, last, &mine);
  if constexpr (OP == GB_SWEEP_DIGEST)
    leave_count(mine.count, per_block);
  else if (!gb_sweep_writes(OP))
    leave_tally(mine, per_block);
}

#define FLAT_KERNEL(name)                                           \
  SWEEP_KERNEL(gb_sweep_##name, GB_FLAT_THREADS(GB_SWEEP_##name)) { \
    flat<GB_SWEEP_##name>(sweep, per_block);                        \
  }
GB_FLAT_SWEEPS(FLAT_KERNEL)
