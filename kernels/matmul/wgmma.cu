// The product on Hopper's warpgroup tensor cores, for sm_90a.
//
// One block stays on each SM and takes tile after tile. Its warpgroups specialise: the first keeps
// a ring of panels full through the copy engine, and each of the others multiplies 64 rows of the
// tile straight from shared memory. The ring runs on across tiles, so the next tile's operands
// arrive while this one is being stored.
//
// A tile of 128 x 256 has the most arithmetic for each byte fetched that registers allow. The other
// tiles are there so that one of them fills the last wave, and for that a launch may also cut up to
// 48 of a tile's columns. Its rows come only in 64s, so a tile can be turned, to lie the other way
// in C.
//
// Along x a cluster is a stack of tiles one above the other, each of which fetches a slice of their
// common B for all. Along y it splits their k, for products that have few tiles. Or the grid splits
// k along z, into parts for the workspace.
//
// BY_WORDS, the first warpgroup itself copies the panels whose lines the engine cannot read.
#include "kernels/matmul/warpgroup.cuh"
#include "kernels/matmul/wgmma_store.cuh"
#include "kernels/matmul/wgmma_words.cuh"

template <gb_dtype A, gb_dtype B, int ROWS, int COLUMNS, bool BY_WORDS, bool A_ALONG_K,
          bool B_ALONG_K>
struct Block {
  static constexpr bool FP8 = A == GB_E4M3 || A == GB_E5M2;
  static constexpr gb_dtype NARROW = FP8 ? GB_BF16 : A;
  static constexpr int DEPTH = FP8 ? 128 : 64, GROUPS = ROWS / 64, A_BYTES = GROUPS * PANEL_BYTES,
                       B_BOXES = B_ALONG_K ? 1 : COLUMNS / 64,
                       RING_BYTES = GB_WGMMA_RING_BYTES(ROWS, BY_WORDS);

  const gb_wgmma_params &params;
  uint32_t ring, barriers, rank, stack; // `rank` is among the `stack` blocks that share B
  const int first_k = (blockIdx.y + blockIdx.z) * params.stretch,
            steps = (min(params.stretch, params.k - first_k) + DEPTH - 1) / unsigned(DEPTH);
  const int stages = params.ring.stages, stage_bytes = params.ring.stage_bytes,
            producers = params.ring.producers;
  uint32_t stage = 0, parity = 0, buffer = 0;

  __device__ uint32_t filled(uint32_t at) const { return barriers + 8 * at; }
  __device__ uint32_t emptied(uint32_t at) const {
    return barriers + 8 * (GB_WGMMA_MOST_STAGES + at);
  }

  __device__ void advance(int by = 1) {
    stage += by;
    if (stage >= stages) stage -= stages, parity ^= 1;
  }

  __device__ Tile tile_of(unsigned index) const {
    Tile tile = tile_at(params.tiles, index, ROWS * stack, params.columns);
    tile.row += rank * ROWS;
    return tile;
  }

  // The first tile is found while the barriers are still being set up.
  template <class Work> __device__ void for_each_tile(bool takes_part, Work work) {
    unsigned index = __clusterIdx().x;
    Tile tile = tile_of(index);
    cluster_wait();
    while (takes_part) {
      work(tile);
      index += __clusterGridDimInClusters().x;
      if (index >= params.tiles.count) break;
      tile = tile_of(index);
    }
  }

  template <bool ALONG_K>
  __device__ void fetch(int at, const void *map, int row, int k, int batch, uint16_t blocks) {
    tma_load(ring + stage * stage_bytes + at, map, ALONG_K ? k : row, ALONG_K ? row : k, batch,
             filled(stage), blocks);
  }

  __device__ int a_bytes() const { return GROUPS * params.a_lines * LINE_BYTES; }
  __device__ int b_bytes() const {
    return (B_ALONG_K ? stack * params.b_lines : params.columns) * LINE_BYTES;
  }
  __device__ const void *b_map(int box) const {
    return box > 0 && box == B_BOXES - 1 && params.columns < COLUMNS ? params.cut_b : params.b;
  }

  __device__ void fetch_a(Tile tile, int k) {
    const int batch = params.a_is_batched ? int(tile.batch) : 0;
#pragma unroll
    for (int i = 0; i < GROUPS; i++)
      fetch<A_ALONG_K>(i * PANEL_BYTES, params.a, int(tile.row) + 64 * i, k, batch, 0);
  }

  __device__ void fetch_b(Tile tile, int k) {
    const int batch = params.b_is_batched ? int(tile.batch) : 0, slice = rank * params.b_lines;
    const uint16_t all = stack > 1 ? ((1 << stack) - 1) << blockIdx.y * stack : 0;
#pragma unroll
    for (int i = 0; i < B_BOXES; i++)
      fetch<B_ALONG_K>(A_BYTES + i * PANEL_BYTES + slice * LINE_BYTES, b_map(i),
                       int(tile.column) + (B_ALONG_K ? slice : 64 * i), k + (B_ALONG_K ? 0 : slice),
                       batch, all);
  }

  __device__ void fetch_stage(Tile tile, int k) {
    barrier_arrive_expecting(filled(stage), a_bytes() + b_bytes());
    fetch_a(tile, k);
    fetch_b(tile, k);
  }

  // The whole warp runs the loop, so that its values stay in the uniform registers, from which the
  // copy engine takes its arguments. `turn` is the first step of the tile that is this warp's.
  __device__ void produce(Tile tile, int &turn) {
#pragma unroll 1
    for (; turn < steps; turn += producers, advance(producers)) {
      barrier_wait(emptied(stage), parity ^ 1);
      if (elect_one()) fetch_stage(tile, first_k + turn * DEPTH);
    }
    turn -= steps;
  }

  // At most one operand is the engine's.
  __device__ void produce_by_words(Tile tile, int warp) {
    const gb_wgmma_lines &a = params.a_words, &b = params.b_words;
#pragma unroll 1
    for (int k = first_k; k < first_k + steps * DEPTH; k += DEPTH, advance()) {
      const uint32_t to = ring + stage * stage_bytes;
      barrier_wait(emptied(stage), parity ^ 1);
      if (!(a.data && b.data) && warp == 0 && elect_one()) {
        barrier_expect(filled(stage), b.data ? a_bytes() : b_bytes());
        b.data ? fetch_a(tile, k) : fetch_b(tile, k);
      }
      if (a.data) fetch_words<A_ALONG_K>(to, a, tile.batch, int(tile.row), ROWS, k, params.k - k);
      if (b.data)
        fetch_words<B_ALONG_K>(to + A_BYTES, b, tile.batch, int(tile.column), params.columns, k,
                               params.k - k);
      barrier_arrive_after_words(filled(stage));
    }
  }

  // All producers of a stack write to this block's stage, so all are told.
  __device__ void release(uint32_t at) const {
    if (threadIdx.x % 128 < stack)
      barrier_arrive_in(emptied(at), blockIdx.y * stack + threadIdx.x % 128);
  }

  // Issues the products of this stage, for WIDTH columns from `column` on.
  template <int WIDTH, int COUNT>
  __device__ void multiply(float (&sums)[COUNT], int group, int column, bool accumulate) {
    const uint32_t a = panel_descriptor(ring + group * PANEL_BYTES) + stage * (stage_bytes / 16u),
                   b = panel_descriptor(ring + A_BYTES + column * LINE_BYTES) +
                       stage * (stage_bytes / 16u);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int step = 0; step < 4; step++)
      wgmma<A, B, A_ALONG_K, B_ALONG_K, WIDTH / 2>(sums, step_descriptor<A_ALONG_K>(a, step),
                                                   step_descriptor<B_ALONG_K>(b, step),
                                                   accumulate || step);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  // The instruction's width is part of its code, so `work` is compiled for each cut.
  template <int WIDTH> struct Width { static constexpr int value = WIDTH; };
  template <class Work> __device__ void as_cut(Work work) const {
    constexpr int CUT = GB_WGMMA_CUT;
    if (params.columns > COLUMNS - 2 * CUT)
      params.columns < COLUMNS ? work(Width<COLUMNS - CUT>()) : work(Width<COLUMNS>());
    else
      params.columns < COLUMNS - 2 * CUT ? work(Width<COLUMNS - 3 * CUT>())
                                         : work(Width<COLUMNS - 2 * CUT>());
  }

  // One group of products stays in flight while the next is issued.
  template <class Work>
  __device__ void accumulate(float (&sums)[COLUMNS / 2], int group, Work meanwhile) {
    uint32_t previous = 0;
    int step = 0;
#if __CUDACC_VER_MAJOR__ < 13 // its ptxas runs the products one by one if the sums start unset
    for (float &sum : sums) sum = 0;
    pin(sums);
#endif
    as_cut([&](auto width) {
#pragma unroll 1
      do {
        barrier_wait(filled(stage), parity);
        if constexpr (BY_WORDS) let_engine_see_stores();
        multiply<decltype(width)::value>(sums, group, 0, step);
        wgmma_wait<1>();
        if (step) release(previous);
        meanwhile(step);
        previous = stage;
        advance();
      } while (++step < steps);
    });
    wgmma_wait<0>();
    pin(sums);
    release(previous);
  }

  // The tensor cores keep only about 14 bits of a sum of fp8 products, so each stage's is added in
  // f32. One warpgroup adds while the other multiplies.
  __device__ void accumulate_in_parts(float (&sums)[COLUMNS / 2], int group) {
    constexpr int COUNT = COLUMNS < 128 ? COLUMNS / 2 : 64;
    float part[COUNT];
#pragma unroll
    for (float &sum : sums) sum = 0;
#pragma unroll 1
    for (int step = 0; step < steps; step++, advance()) {
      barrier_wait(filled(stage), parity);
#pragma unroll
      for (int first = 0; first < COLUMNS / 2; first += COUNT) {
        pin(part);
        multiply<2 * COUNT>(part, group, 2 * first, false);
        wgmma_wait<0>();
        pin(part);
        if (first + COUNT == COLUMNS / 2) release(stage);
#pragma unroll
        for (int i = 0; i < COUNT; i++) sums[first + i] += params.scale * part[i];
      }
    }
  }

  __device__ void consume(Tile tile, int warp) {
    float sums[COLUMNS / 2];
    if constexpr (FP8)
      accumulate_in_parts(sums, warp / 4);
    else
      accumulate(sums, warp / 4, [](int) {});
    tile.batch = tile.batch * gridDim.z + blockIdx.z;
    Storer<NARROW, ROWS, COLUMNS> storer = {params, sums, tile, warp, ring + RING_BYTES, buffer};
    static_assert(ROWS * COLUMNS + 4 * (ROWS > COLUMNS ? ROWS : COLUMNS) <= RING_BYTES / 4);
    storer.template store<!FP8>(ring);
  }

  // The tensor cores would idle while a tile is stored. So it is kept, rounded, and a piece of it
  // goes out in each of the next tile's first steps.
  __device__ void consume_all_overlapped(int warp) {
    constexpr int PIECES = COLUMNS / 64;
    uint32_t words[COLUMNS / 4];
    Storer<NARROW, ROWS, COLUMNS, uint32_t> kept = {params, words, {}, warp, ring + RING_BYTES,
                                                    buffer};
    int pieces = 0;
    for_each_tile(true, [&](Tile tile) {
      float sums[COLUMNS / 2];
      accumulate(sums, warp / 4, [&](int step) {
        if (step >= pieces) return;
#pragma unroll
        for (int i = 0; i < PIECES; i++)
          if (step == i) kept.template store_piece<uint16_t, false>(64 * i);
      });
#pragma unroll
      for (int i = 0; i < COLUMNS / 4; i++) words[i] = kept.word_of(sums, i);
      kept.tile = tile, pieces = PIECES;
    });
    kept.template store_straight<uint16_t, false>();
  }

  // For the narrowest cut's ring, so that this need not wait for the parameters.
  __device__ void set_up_barriers(int warp) const {
    constexpr int B_LINES = B_ALONG_K && !FP8 && !BY_WORDS ? COLUMNS - 64 + GB_WGMMA_CUT : COLUMNS,
                  FIT = RING_BYTES / LINE_BYTES / (ROWS + B_LINES),
                  MOST_STAGES = FIT < GB_WGMMA_MOST_STAGES ? FIT : GB_WGMMA_MOST_STAGES;
#pragma unroll 1
    for (int i = warp; i < MOST_STAGES; i += 4) {
      barrier_init(filled(i), BY_WORDS ? 128 : 1);
      barrier_init(emptied(i), GROUPS * stack);
    }
    asm volatile("fence.mbarrier_init.release.cluster;");
  }

  static constexpr bool TRADES_REGISTERS = ROWS > 64 && COLUMNS >= 192,
                        CAN_OVERLAP = GB_WGMMA_CAN_OVERLAP(ROWS, COLUMNS) && !FP8 && !BY_WORDS;

  __device__ void run_producer(int warp) {
    if (elect_one()) set_up_barriers(warp);
    cluster_arrive();
    if constexpr (TRADES_REGISTERS) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    int turn = stage = warp;
    wait_for_previous_kernel();
    for_each_tile(warp < producers, [&](Tile tile) { produce(tile, turn); });
    // The block must outlive the other blocks' last arrivals at its barriers.
#pragma unroll 1
    for (; stack > 1 && warp < producers && turn < stages; turn += producers, advance(producers))
      barrier_wait(emptied(stage), parity ^ 1);
  }

  __device__ void run_word_producer(int warp) {
    if (elect_one()) set_up_barriers(warp);
    cluster_arrive();
    wait_for_previous_kernel();
    for_each_tile(true, [&](Tile tile) { produce_by_words(tile, warp); });
    asm volatile("cp.async.wait_all;" ::: "memory");
  }

  __device__ void run_consumer(int warp) {
    cluster_arrive();
    if (threadIdx.x == 160 && b_map(B_BOXES - 1) != params.b) prefetch_map(params.cut_b);
    if (gridDim.z > 1) let_next_kernel_start();
    if (threadIdx.x == 128 && params.out.in_vectors) {
      prefetch_map(params.c);
      if (params.columns * (params.out.dtype == GB_F32 ? 4 : 2) % LINE_BYTES && !params.turned)
        prefetch_map(params.cut_c);
    }
    if constexpr (TRADES_REGISTERS)
      asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(GROUPS == 2 ? 232 : 152));
    if (!CAN_OVERLAP || !params.overlapped)
      for_each_tile(true, [&](Tile tile) { consume(tile, warp); });
    else if constexpr (CAN_OVERLAP)
      consume_all_overlapped(warp);
    tma_wait_until_read<0>();
  }

  // The compiler puts the `else` first. The producer's code then lies at the kernel's entry, and
  // not behind the consumers' long stores, where a cold start would wait to fetch it.
  __device__ void run() {
    const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
    if (warp >= 4)
      run_consumer(warp - 4);
    else if constexpr (BY_WORDS)
      run_word_producer(warp);
    else
      run_producer(warp);
  }
};

// The compiler would work an address out again in every turn of a loop.
INLINE uint32_t settled(uint32_t address) { return __shfl_sync(~0U, address, 0); }

#define KERNEL(name, A, B, ROWS, ...)                                                         \
  extern "C" __global__ void __launch_bounds__(128 + 2 * ROWS, 1)                             \
      name(const __grid_constant__ gb_wgmma_params params) {                                  \
    extern __shared__ char memory[];                                                          \
    __shared__ uint64_t barriers[2 * GB_WGMMA_MOST_STAGES];                                   \
    if (threadIdx.x == 0) prefetch_map(params.a), prefetch_map(params.b);                     \
    Block<A, B, ROWS, __VA_ARGS__>{params, settled((shared_address(memory) + 1023) & ~1023U), \
                                   settled(shared_address(barriers)),                         \
                                   __clusterRelativeBlockIdx().x, __clusterDim().x}           \
        .run();                                                                               \
  }
#define KERNELS(suffix, ...)                                                     \
  FOR_EACH_TRANSPOSE(KERNEL, gb_wgmma_f16_##suffix, GB_F16, GB_F16, __VA_ARGS__) \
  FOR_EACH_TRANSPOSE(KERNEL, gb_wgmma_bf16_##suffix, GB_BF16, GB_BF16, __VA_ARGS__)
#define TILE(ROWS, COLUMNS) KERNELS(ROWS##x##COLUMNS, ROWS, COLUMNS, false)
#define WORD_TILE(ROWS, COLUMNS) KERNELS(ROWS##x##COLUMNS##_words, ROWS, COLUMNS, true)
#define FP8_KERNEL(dtypes, A, B, ROWS, COLUMNS)                                                 \
  DEFINE(KERNEL, gb_wgmma_##dtypes##_##ROWS##x##COLUMNS##_nt, A, B, ROWS, COLUMNS, false, true, \
         true)
#define FP8_TILE(...)                                  \
  FP8_KERNEL(e4m3, GB_E4M3, GB_E4M3, __VA_ARGS__)      \
  FP8_KERNEL(e5m2, GB_E5M2, GB_E5M2, __VA_ARGS__)      \
  FP8_KERNEL(e4m3_e5m2, GB_E4M3, GB_E5M2, __VA_ARGS__) \
  FP8_KERNEL(e5m2_e4m3, GB_E5M2, GB_E4M3, __VA_ARGS__)
GB_WGMMA_COMMON_TILES(TILE)
GB_WGMMA_COMMON_TILES(FP8_TILE)
GB_WGMMA_OTHER_TILES(TILE)
GB_WGMMA_WORD_TILES(WORD_TILE)
