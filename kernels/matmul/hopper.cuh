// Hopper's barriers, clusters and copy engine (TMA), one small function for each instruction.
// Addresses are in the shared window.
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

INLINE void barrier_expect(uint32_t barrier, uint32_t bytes) {
  asm volatile("mbarrier.expect_tx.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(bytes)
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

// A whole barrier, after which the blocks of the cluster see each other's shared memory. A fence
// that covers global memory too takes a round trip to L2.
INLINE void cluster_share_memory() {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  cluster_arrive();
#else
  asm volatile("barrier.cluster.arrive;" ::: "memory");
#endif
  cluster_wait();
}

// A barrier among THREADS threads, which need not be the whole block. 0 is the block's own.
template <int THREADS> INLINE void sync_threads(int barrier) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "n"(THREADS) : "memory");
}

// A kernel that is launched `early` may start once every block of the one before has allowed it. It
// must then wait before it reads what that one writes. Otherwise these two do nothing.
INLINE void let_next_kernel_start() { asm volatile("griddepcontrol.launch_dependents;"); }
INLINE void wait_for_previous_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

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

// Each thread that wrote what the engine is to read calls it, before they synchronise.
INLINE void let_engine_see_stores() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

INLINE void tma_store(const void *map, int element, int line, int batch, uint32_t from) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1,%2,%3}], [%4];" ::"l"(map),
      "r"(element), "r"(line), "r"(batch), "r"(from)
      : "memory");
}

// Closes a group of stores, which may be empty.
INLINE void tma_commit() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

template <int PENDING> INLINE void tma_wait_until_read() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}
