// Hopper's asynchronous instructions, one small function each: transaction barriers, the copy
// engine (TMA) and the warpgroup product. Addresses are in the shared window.
#pragma once

#include "kernels/matmul/tile.cuh"

#define INLINE static __device__ __forceinline__

INLINE void barrier_init(uint32_t barrier, uint32_t arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals));
}

INLINE void barrier_arrive_expecting(uint32_t barrier, uint32_t bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

// Arrives at the barrier of that address in block `rank` of the cluster.
INLINE void barrier_arrive_in(uint32_t barrier, uint32_t rank) {
  asm volatile("{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1; "
               "mbarrier.arrive.shared::cluster.b64 _, [there]; }" ::"r"(barrier),
               "r"(rank)
               : "memory");
}

INLINE void barrier_wait(uint32_t barrier, uint32_t parity) {
  asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; "
               "@!done bra again; }" ::"r"(barrier),
               "r"(parity)
               : "memory");
}

// The halves of a barrier among all threads of the cluster. It orders no ordinary stores.
INLINE void cluster_arrive() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
INLINE void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

// True in one lane of the warp, all of which must call it.
INLINE bool elect_one() {
  int elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected;
}

INLINE void prefetch_map(const void *map) { asm volatile("prefetch.tensormap [%0];" ::"l"(map)); }

// Copies a box to the same address in every block whose bit is set in `blocks`, or in this one if
// no bit is, and reports its bytes to the barrier there.
INLINE void tma_load(uint32_t to, const void *map, int element, int line, int batch,
                     uint32_t barrier, uint16_t blocks) {
  if (blocks)
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes."
                 "multicast::cluster [%0], [%1, {%2,%3,%4}], [%5], %6;" ::"r"(to),
                 "l"(map), "r"(element), "r"(line), "r"(batch), "r"(barrier), "h"(blocks)
                 : "memory");
  else
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {%2,%3,%4}], [%5];" ::"r"(to),
                 "l"(map), "r"(element), "r"(line), "r"(batch), "r"(barrier)
                 : "memory");
}

INLINE void tma_store(const void *map, int element, int line, int batch, uint32_t from) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1,%2,%3}], [%4]; "
               "cp.async.bulk.commit_group;" ::"l"(map),
               "r"(element), "r"(line), "r"(batch), "r"(from)
               : "memory");
}

template <int PENDING> INLINE void tma_wait_until_read() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

// Describes 16 of k in consecutive panels: groups of eight lines are 1024 bytes apart.
template <bool ALONG_K> INLINE uint64_t panel_descriptor(uint32_t panel, int step) {
  const uint32_t start = ((panel & 0x3FFFF) >> 4) + step * (ALONG_K ? 32 : 16 * LINE_BYTES) / 16;
  constexpr uint64_t SWIZZLE_128 = 1ULL << 62;
  return (start + (PANEL_BYTES >> 4 << 16)) | uint64_t(1024 >> 4) << 32 | SWIZZLE_128;
}

// The instruction names each of its 32, 64 or 128 accumulators.
#define TEN(t) \
  "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9,"
#define NAMES_30 TEN() TEN(1) TEN(2)
#define NAMES_60 NAMES_30 TEN(3) TEN(4) TEN(5)
#define NAMES_120 NAMES_60 TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11)
#define SUMS_4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_64(i) SUMS_16(i), SUMS_16(i + 16), SUMS_16(i + 32), SUMS_16(i + 48)
#define WGMMA_AS(shape, types, names, a_b, keep, transposes, ...)                            \
  asm volatile("{ .reg .pred keep; setp.ne.b32 keep, " keep                                  \
               ", 0; wgmma.mma_async.sync.aligned." shape ".f32." types " {" names "}, " a_b \
               ", keep, 1, 1, " transposes "; }"                                             \
               : __VA_ARGS__                                                                 \
               : "l"(a), "l"(b), "r"(int(accumulate)), "n"(int(!A_ALONG_K)), "n"(int(!B_ALONG_K)))
#define WGMMA(shape, ...)                    \
  if constexpr (DTYPE == GB_F16)             \
    WGMMA_AS(shape, "f16.f16", __VA_ARGS__); \
  else                                       \
    WGMMA_AS(shape, "bf16.bf16", __VA_ARGS__)

// d = (accumulate ? d : 0) + a b, for 64 rows, 2 * COUNT columns and 16 of k.
template <gb_dtype DTYPE, bool A_ALONG_K, bool B_ALONG_K, int COUNT>
INLINE void wgmma(float (&d)[COUNT], uint64_t a, uint64_t b, bool accumulate) {
  if constexpr (COUNT == 32) {
    WGMMA("m64n64k16", NAMES_30 "%30,%31", "%32, %33", "%34", "%35, %36", SUMS_16(0), SUMS_16(16));
  } else if constexpr (COUNT == 64) {
    WGMMA("m64n128k16", NAMES_60 "%60,%61,%62,%63", "%64, %65", "%66", "%67, %68", SUMS_64(0));
  } else {
    WGMMA("m64n256k16", NAMES_120 "%120,%121,%122,%123,%124,%125,%126,%127", "%128, %129", "%130",
          "%131, %132", SUMS_64(0), SUMS_64(64));
  }
}

template <int PENDING> INLINE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from moving its own use of the sums across a wait.
template <int COUNT> INLINE void pin(float (&d)[COUNT]) {
#pragma unroll
  for (float &sum : d) asm volatile("" : "+f"(sum)::"memory");
}
