// The product on Hopper's warpgroup tensor cores, for sm_90a.
//
// One block stays on each SM and takes tile after tile. Its warpgroups specialise: one warp of
// the first keeps a 192 KiB ring of panels full through the copy engine, and each of the others
// multiplies 64 rows of the tile straight from shared memory. The ring runs on across tiles, so the
// next tile's operands arrive while this one is being stored.
//
// A tile of 128 x 256 has the most arithmetic for each byte fetched that registers allow. Two
// blocks of a cluster take tiles one above the other, and each fetches half of their common B for
// both. Smaller tiles, with a deeper ring, are for products that have few tiles or are bound by
// memory.
#include "kernels/matmul/hopper.cuh"
#include "kernels/matmul/wgmma.h"

#include <cooperative_groups.h>

template <gb_dtype DTYPE, int ROWS, int COLUMNS, bool A_ALONG_K, bool B_ALONG_K> struct Block {
  static constexpr int A_PANELS = ROWS / 64, B_PANELS = COLUMNS / 64,
                       STAGE_BYTES = (A_PANELS + B_PANELS) * PANEL_BYTES;
  static constexpr int STAGES = GB_WGMMA_RING_BYTES / STAGE_BYTES;

  const gb_wgmma_params &params;
  uint32_t ring, barriers, rank, cluster;
  uint32_t stage = 0, parity = 0;

  __device__ uint32_t filled(uint32_t at) const { return barriers + 8 * at; }
  __device__ uint32_t emptied(uint32_t at) const { return barriers + 8 * (STAGES + at); }

  __device__ void advance() {
    if (++stage == STAGES) stage = 0, parity ^= 1;
  }

  __device__ Tile tile_of(unsigned index) const {
    Tile tile = tile_at(params.product, index, ROWS * cluster, COLUMNS);
    tile.row += rank * ROWS;
    return tile;
  }

  // The first tile is found while the barriers are still being set up.
  template <class Work> __device__ void for_each_tile(bool takes_part, Work work) {
    const auto grid = cooperative_groups::this_grid();
    unsigned index = grid.cluster_index().x;
    Tile tile = tile_of(index);
    cluster_wait();
    while (takes_part) {
      work(tile);
      index += grid.dim_clusters().x;
      if (index >= params.product.tiles.count) break;
      tile = tile_of(index);
    }
  }

  template <bool ALONG_K>
  __device__ void fetch(int panel, const void *map, int row, int k, int batch, uint16_t blocks) {
    tma_load(ring + stage * STAGE_BYTES + panel * PANEL_BYTES, map, ALONG_K ? k : row,
             ALONG_K ? row : k, batch, filled(stage), blocks);
  }

  // The whole warp runs the loop, so that its values stay in the uniform registers, from which the
  // copy engine takes its arguments.
  __device__ void produce(Tile tile) {
    const gb_product &p = params.product;
    const int a_batch = p.a.batch_stride ? int(tile.batch) : 0,
              b_batch = p.b.batch_stride ? int(tile.batch) : 0;
    for (int k = 0; k < int(p.k); k += 64, advance()) {
      barrier_wait(emptied(stage), parity ^ 1);
      if (!elect_one()) continue;
      barrier_arrive_expecting(filled(stage),
                               A_PANELS * params.a_lines * LINE_BYTES + B_PANELS * PANEL_BYTES);
#pragma unroll
      for (int i = 0; i < A_PANELS; i++)
        fetch<A_ALONG_K>(i, params.a, int(tile.row) + 64 * i, k, a_batch, 0);
#pragma unroll
      for (int i = 0; i < B_PANELS; i++)
        if ((i & (cluster - 1)) == rank)
          fetch<B_ALONG_K>(A_PANELS + i, params.b, int(tile.column) + 64 * i, k, b_batch,
                           cluster > 1 ? 3 : 0);
    }
  }

  // Both producers of a cluster write to this block's stage, so both are told.
  __device__ void release(uint32_t at) const {
    if (threadIdx.x % 128 < cluster) barrier_arrive_in(emptied(at), threadIdx.x % 128);
  }

  // One group of products stays in flight while the next is issued.
  __device__ void accumulate(float (&sums)[COLUMNS / 2], int group) {
    uint32_t previous = 0;
    for (int k = 0; k < int(params.product.k); k += 64, advance()) {
      const uint32_t a = ring + stage * STAGE_BYTES + group * PANEL_BYTES,
                     b = ring + stage * STAGE_BYTES + A_PANELS * PANEL_BYTES;
      barrier_wait(filled(stage), parity);
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
      for (int step = 0; step < 4; step++)
        wgmma<DTYPE, A_ALONG_K, B_ALONG_K>(sums, panel_descriptor<A_ALONG_K>(a, step),
                                           panel_descriptor<B_ALONG_K>(b, step), k || step);
      asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
      wgmma_wait<1>();
      if (k) release(previous);
      previous = stage;
    }
    wgmma_wait<0>();
    pin(sums);
    release(previous);
  }

  // A warp hands its 16 rows to the copy engine 64 columns at a time, through two buffers of its
  // own. The engine clips them to C's edges.
  __device__ void store_by_tma(const float (&sums)[COLUMNS / 2], Tile corner, int warp) {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int piece = 0; piece < B_PANELS; piece++) {
      const uint32_t buffer = ring + GB_WGMMA_RING_BYTES + (2 * warp + piece % 2) * 16 * LINE_BYTES;
      if (lane == 0) tma_wait_until_read<(B_PANELS > 1)>();
      __syncwarp();
#pragma unroll
      for (int i = 0; i < 4; i++) {
        const float *s = sums + 32 * piece + 8 * i;
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};" ::"r"(
                         buffer + swizzled(lane % 16, 2 * i + lane / 16)),
                     "r"(pack_pair(DTYPE, s[0], s[1])), "r"(pack_pair(DTYPE, s[2], s[3])),
                     "r"(pack_pair(DTYPE, s[4], s[5])), "r"(pack_pair(DTYPE, s[6], s[7]))
                     : "memory");
      }
      asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
      __syncwarp();
      if (lane == 0)
        tma_store(params.c, int(corner.column) + 64 * piece, int(corner.row), int(corner.batch),
                  buffer);
    }
  }

  // No call may stand between wgmma instructions, so store_pair is not used here.
  __device__ void store_directly(const float (&sums)[COLUMNS / 2], Tile corner) {
    const gb_product &p = params.product;
    const int row = int(corner.row) + threadIdx.x % 32 / 4,
              column = int(corner.column) + threadIdx.x % 4 * 2;
    const int columns_left = int(p.n) - column;
#pragma unroll
    for (int half = 0; half < 2; half++) {
      if (row + 8 * half >= p.m) continue;
      const int64_t start =
          corner.batch * p.c.batch_stride + (row + 8 * half) * p.c.row.stride + column;
#pragma unroll
      for (int i = 0; i < COLUMNS / 4; i++) {
        const int at = i / 2 * 8 + i % 2;
        const float sum = sums[i / 2 * 4 + 2 * half + i % 2];
        if (at >= columns_left) continue;
        if (p.c.dtype == GB_F32)
          reinterpret_cast<float *>(p.c.data)[start + at] = sum;
        else
          reinterpret_cast<uint16_t *>(p.c.data)[start + at] = uint16_t(pack_pair(DTYPE, sum, 0));
      }
    }
  }

  __device__ void consume(Tile tile, int warp) {
    float sums[COLUMNS / 2];
    accumulate(sums, warp / 4);
    tile.row += 16 * warp;
    if (params.has_c_map)
      store_by_tma(sums, tile, warp);
    else
      store_directly(sums, tile);
  }

  __device__ void set_up_barriers() const {
    for (int i = 0; i < STAGES; i++) {
      barrier_init(filled(i), 1);
      barrier_init(emptied(i), A_PANELS * cluster);
    }
    asm volatile("fence.mbarrier_init.release.cluster;");
  }

  __device__ void run_producer(int warp) {
    if (threadIdx.x == 32) set_up_barriers();
    if (threadIdx.x == 64) prefetch_map(params.a), prefetch_map(params.b);
    cluster_arrive();
    if constexpr (COLUMNS == 256) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    for_each_tile(warp == 0, [&](Tile tile) { produce(tile); });
    // The block must outlive the other block's last arrivals at its barriers.
    for (int i = 0; threadIdx.x == 0 && cluster > 1 && i < STAGES; i++, advance())
      barrier_wait(emptied(stage), parity ^ 1);
  }

  __device__ void run_consumer(int warp) {
    cluster_arrive();
    if constexpr (COLUMNS == 256) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    for_each_tile(true, [&](Tile tile) { consume(tile, warp); });
    tma_wait_until_read<0>();
  }

  // The compiler puts the `else` first. The producer's code then lies at the kernel's entry, and
  // not behind the consumers' long stores, where a cold start would wait to fetch it.
  __device__ void run() {
    const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
    if (warp >= 4)
      run_consumer(warp - 4);
    else
      run_producer(warp);
  }
};

#define KERNEL(name, DTYPE, ROWS, ...)                                                \
  extern "C" __global__ void __launch_bounds__(128 + 2 * ROWS, 1)                     \
      name(const __grid_constant__ gb_wgmma_params params) {                          \
    extern __shared__ char memory[];                                                  \
    __shared__ uint64_t barriers[32];                                                 \
    const auto cluster = cooperative_groups::this_cluster();                          \
    Block<DTYPE, ROWS, __VA_ARGS__>{params, (shared_address(memory) + 1023) & ~1023U, \
                                    shared_address(barriers), cluster.block_rank(),   \
                                    cluster.num_blocks()}                             \
        .run();                                                                       \
  }
#define TILE(ROWS, COLUMNS)                                                          \
  FOR_EACH_TRANSPOSE(KERNEL, gb_wgmma_f16_##ROWS##x##COLUMNS, GB_F16, ROWS, COLUMNS) \
  FOR_EACH_TRANSPOSE(KERNEL, gb_wgmma_bf16_##ROWS##x##COLUMNS, GB_BF16, ROWS, COLUMNS)
TILE(128, 256)
TILE(128, 128)
TILE(64, 128)
TILE(64, 64)
