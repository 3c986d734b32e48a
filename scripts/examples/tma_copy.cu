// Copies a matrix through shared memory, a 64 x 64 tile a block. One thread drives the copy engine.
#include <cuda.h>

__global__ void tma_copy(const __grid_constant__ CUtensorMap from,
                         const __grid_constant__ CUtensorMap to) {
  __shared__ alignas(128) float tile[64][64];
  __shared__ unsigned long long arrival;
  const unsigned buffer = __cvta_generic_to_shared(tile),
                 barrier = __cvta_generic_to_shared(&arrival);
  const int x = 64 * blockIdx.x, y = 64 * blockIdx.y;
  asm volatile(R"({
    .reg .pred done;
    mbarrier.init.shared::cta.b64 [%1], 1;
    fence.proxy.async.shared::cta;
    mbarrier.arrive.expect_tx.shared::cta.b64 _, [%1], %6;
    cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
        [%0], [%2, {%4, %5}], [%1];
  wait:
    mbarrier.try_wait.parity.shared::cta.b64 done, [%1], 0;
    @!done bra wait;
    cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%3, {%4, %5}], [%0];
    cp.async.bulk.commit_group;
    cp.async.bulk.wait_group.read 0;
  })" ::"r"(buffer),
               "r"(barrier), "l"(&from), "l"(&to), "r"(x), "r"(y), "n"(sizeof tile)
               : "memory");
}
