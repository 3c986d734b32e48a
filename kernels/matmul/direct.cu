// The product on warp-level tensor cores, from operands at any address and with any stride.
//
// The aligned vectors that cover each line of a tile are copied to shared memory as they are, four
// stages deep, so a line starts there as far into a vector as it does in global memory. That shift
// repeats every eight lines, and so a thread finds all its elements at fixed distances from one or
// two addresses, and reads them singly. This is slower than wgmma, but keeps up with DRAM, and
// needs no descriptor and little code before the first load. It serves the small and the thin
// products.
//
// f32 is widened and multiplied on the f64 tensor cores. Their peak is that of the f32 pipe, but
// they come nearer to it, as they leave the issue slots free. It serves large f32 products too.
//
// k is split either in a cluster, along y, or along z into parts that go to the workspace. The
// parts cost a second kernel, but any number of them can be spread evenly over the SMs.
#include "kernels/matmul/direct.h"
#include "kernels/matmul/totals.cuh"

// One instruction's product: 16 x 8, by STEP of k. The lanes of a warp stand 8 by 4. For a row, a
// lane has every fourth element; the order of k does not matter while A and B agree on it.
template <gb_dtype DTYPE> struct Core {
  using Element = uint16_t;
  using Sum = float;
  static constexpr int STEP = 16;
  struct Row {
    uint32_t at[2];
  };

  template <class Read> INLINE Row row(Read read) {
    return {__byte_perm(read(0), read(1), 0x5410), __byte_perm(read(2), read(3), 0x5410)};
  }

#define MMA(types)                                                                            \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." types ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "    \
      "{%8,%9}, {%0,%1,%2,%3};"                                                               \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                                        \
      : "r"(upper.at[0]), "r"(lower.at[0]), "r"(upper.at[1]), "r"(lower.at[1]), "r"(b.at[0]), \
        "r"(b.at[1]))
  INLINE void multiply(Sum (&d)[4], Row upper, Row lower, Row b) {
    if constexpr (DTYPE == GB_F16)
      MMA("f16.f16");
    else
      MMA("bf16.bf16");
  }
};

template <> struct Core<GB_F32> {
  using Element = float;
  using Sum = double;
  static constexpr int STEP = 8;
  struct Row {
    double at[2];
  };

  template <class Read> INLINE Row row(Read read) { return {read(0), read(1)}; }

  INLINE void multiply(Sum (&d)[4], Row upper, Row lower, Row b) {
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
        : "d"(upper.at[0]), "d"(lower.at[0]), "d"(upper.at[1]), "d"(lower.at[1]), "d"(b.at[0]),
          "d"(b.at[1]));
  }
};

// Reads `bytes`, and fills the rest of the vector with zeros.
template <bool THROUGH_L1> INLINE void copy_vector(uint32_t to, uintptr_t from, int bytes) {
  if constexpr (THROUGH_L1)
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes));
  else
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "r"(bytes));
}

// An operand's part of a stage. Past the end of k it holds zeros, to the end of the step. Rows past
// the edge hold anything, and what they add to is never stored.
template <class Core, int ROWS, int DEPTH, bool ALONG_K, int THREADS> struct Slab {
  using Element = typename Core::Element;
  static constexpr int SIZE = sizeof(Element), LINE = (ALONG_K ? DEPTH : ROWS) * SIZE,
                       LINES = ALONG_K ? ROWS : DEPTH, PITCH = GB_DIRECT_PITCH(LINE, ALONG_K),
                       VECTORS = LINE / 16, PASS = THREADS / VECTORS,
                       BYTES = GB_DIRECT_SLAB_BYTES(ROWS, DEPTH, SIZE, ALONG_K);
  static_assert(PASS * SIZE % 16 == 0, "the lines that a thread copies must have one shift");
  const gb_direct_operand &from;
  uintptr_t corner;    // of the next stage
  int rows, places[2]; // of this lane's first two elements

  __device__ Slab(const gb_direct_operand &from, int64_t batch, int first_row, int first_k,
                  int warp_row)
      : from(from), rows(min(ROWS, from.rows - first_row)) {
    corner = uintptr_t(from.data) + batch * from.batch_stride +
             (ALONG_K ? first_row : first_k) * from.leading +
             int64_t(ALONG_K ? first_k : first_row) * SIZE;
#pragma unroll
    for (int i = 0; i < 2; i++) {
      const int row = warp_row + threadIdx.x % 32 / 4, k = threadIdx.x % 4 + 4 * i;
      const int line = ALONG_K ? row : k;
      places[i] = line * PITCH + (uint32_t(corner) + line * uint32_t(from.leading)) % 16 +
                  (ALONG_K ? k : row) * SIZE;
    }
  }

  // Copies the vector `at` bytes into `line`, and into every STRIDE-th line after it.
  template <bool THROUGH_L1, int STRIDE>
  __device__ void fetch_column(uint32_t slab, int depth, int line, int at) const {
    const int stepped = (depth + Core::STEP - 1) & -Core::STEP;
    const uintptr_t start = corner + line * from.leading;
    const int skipped = at - int(start % 16), length = (ALONG_K ? depth : rows) * SIZE;
    const int bytes = max(0, min(16, length - skipped));
    const int lines = skipped >= (ALONG_K ? stepped * SIZE : length) ? 0 : ALONG_K ? rows : stepped;
    uintptr_t vector = start + skipped;
#pragma unroll
    for (int i = 0; i < LINES; i += STRIDE, vector += STRIDE * from.leading)
      if (line + i < lines)
        copy_vector<THROUGH_L1>(slab + (line + i) * PITCH + at, vector,
                                ALONG_K || line + i < depth ? bytes : 0);
  }

  // The same where there is no edge to mind.
  __device__ void fetch_whole_column(uint32_t slab, int line, int at) const {
    uintptr_t vector = (corner + line * from.leading + at) & ~uintptr_t(15);
#pragma unroll
    for (int i = 0; i < LINES; i += PASS, vector += PASS * from.leading)
      if (PASS <= LINES || line < LINES)
        copy_vector<false>(slab + (line + i) * PITCH + at, vector, 16);
  }

  // Short lines share their sectors, and L2 is slow to serve one sector again and again.
  __device__ void fetch(uint32_t slab, int depth) {
    const int line = threadIdx.x / VECTORS, at = threadIdx.x % VECTORS * 16;
    if (from.has_short_lines) {
      fetch_column<true, PASS>(slab, depth, line, at);
      if (from.is_shifted) fetch_column<true, THREADS>(slab, depth, threadIdx.x, LINE);
    } else {
      if (rows == ROWS && depth == DEPTH)
        fetch_whole_column(slab, line, at);
      else
        fetch_column<false, PASS>(slab, depth, line, at);
      if (from.is_shifted && threadIdx.x < LINES)
        fetch_column<false, THREADS>(slab, depth, threadIdx.x, LINE);
    }
    corner += ALONG_K ? LINE : DEPTH * from.leading;
  }

  // This lane's part of the eight rows from `row`, in the step from `k`. The distance is added to
  // the pointer, as NVRTC would otherwise keep a register for each address.
  __device__ typename Core::Row read(const char *slab, int row, int k) const {
    return Core::row([&](int i) {
      const int distance =
          ALONG_K ? row * PITCH + (k + 4 * i) * SIZE : (k + i / 2 * 8) * PITCH + row * SIZE;
      return *reinterpret_cast<const Element *>(slab + places[ALONG_K ? 0 : i % 2] + distance);
    });
  }
};

template <gb_dtype DTYPE, int ROWS, int COLUMNS, int WARP_ROWS, int WARP_COLUMNS, int WARPS,
          int DEPTH_BYTES, bool A_ALONG_K, bool B_ALONG_K>
struct Block {
  using C = Core<DTYPE>;
  static constexpr int THREADS = 32 * WARPS, DEPTH = DEPTH_BYTES / sizeof(typename C::Element),
                       DOWN = ROWS / WARP_ROWS, ACROSS = COLUMNS / WARP_COLUMNS,
                       TEAMS = WARPS / (DOWN * ACROSS);
  using A = Slab<C, ROWS, DEPTH, A_ALONG_K, THREADS>;
  using B = Slab<C, COLUMNS, DEPTH, B_ALONG_K, THREADS>;

  const gb_direct_params &p;
  char *memory;
  const int warp = threadIdx.x / 32, team = TEAMS > 1 ? warp / (DOWN * ACROSS) : 0;
  const int warp_row = warp % DOWN * WARP_ROWS, warp_column = warp / DOWN % ACROSS * WARP_COLUMNS;
  typename C::Sum sums[WARP_ROWS / 16][WARP_COLUMNS / 8][4] = {};

  __device__ char *stage(unsigned index) const {
    return memory + index % GB_DIRECT_STAGES * (A::BYTES + B::BYTES);
  }

  __device__ void multiply_step(const A &a, const B &b, const char *slabs, int k) {
    typename C::Row columns[WARP_COLUMNS / 8];
#pragma unroll
    for (int j = 0; j < WARP_COLUMNS / 8; j++) columns[j] = b.read(slabs + A::BYTES, 8 * j, k);
#pragma unroll
    for (int i = 0; i < WARP_ROWS / 16; i++) {
      const auto upper = a.read(slabs, 16 * i, k), lower = a.read(slabs, 16 * i + 8, k);
#pragma unroll
      for (int j = 0; j < WARP_COLUMNS / 8; j++) C::multiply(sums[i][j], upper, lower, columns[j]);
    }
  }

  // A whole stage is unrolled, so that one step's reads overlap the last one's products.
  __device__ void multiply(const A &a, const B &b, const char *slabs, int depth) {
    constexpr int ROUND = TEAMS * C::STEP;
    static_assert(DEPTH % ROUND == 0);
    if (DEPTH > ROUND && depth == DEPTH) {
#pragma unroll
      for (int k = 0; k < DEPTH; k += ROUND) multiply_step(a, b, slabs, k + team * C::STEP);
      return;
    }
#pragma unroll 1
    for (int k = team * C::STEP; k < depth; k += ROUND) multiply_step(a, b, slabs, k);
  }

  // The first turns only fetch, so that the code that fetches stands once.
  __device__ void accumulate(Tile tile) {
    constexpr int AHEAD = GB_DIRECT_STAGES - 1;
    const int first_k = (blockIdx.y + blockIdx.z) * p.stretch, k = min(p.stretch, p.k - first_k);
    A a(p.a, tile.batch, int(tile.row), first_k, warp_row);
    B b(p.b, tile.batch, int(tile.column), first_k, warp_column);
#pragma unroll 1
    for (int turn = -AHEAD; turn * DEPTH < k; turn++) {
      if (turn >= 0) {
        asm volatile("cp.async.wait_group %0;" ::"n"(AHEAD - 1) : "memory");
        __syncthreads();
      }
      if (const int depth = min(DEPTH, k - (turn + AHEAD) * DEPTH); depth > 0) {
        a.fetch(shared_address(stage(turn + AHEAD)), depth);
        b.fetch(shared_address(stage(turn + AHEAD)) + A::BYTES, depth);
      }
      asm volatile("cp.async.commit_group;" ::: "memory");
      if (turn >= 0 && warp_row < a.rows && warp_column < b.rows)
        multiply(a, b, stage(turn), min(DEPTH, k - turn * DEPTH));
    }
  }

  // Each team lays its sums out as C has them, where the stages were.
  template <bool TURNED> __device__ void store(Tile tile) {
    constexpr int HEIGHT = TURNED ? COLUMNS : ROWS, WIDTH = TURNED ? ROWS : COLUMNS,
                  PITCH = GB_SUMS_PITCH(WIDTH), DOWN_STEP = TURNED ? 1 : PITCH,
                  ACROSS_STEP = TURNED ? PITCH : 1;
    float *totals = reinterpret_cast<float *>(memory);
    float *own = totals + team * HEIGHT * PITCH + (warp_row + threadIdx.x % 32 / 4) * DOWN_STEP +
                 (warp_column + threadIdx.x % 4 * 2) * ACROSS_STEP;
#pragma unroll
    for (int i = 0; i < WARP_ROWS / 8; i++)
#pragma unroll
      for (int j = 0; j < WARP_COLUMNS / 4; j++)
        own[8 * i * DOWN_STEP + (j / 2 * 8 + j % 2) * ACROSS_STEP] =
            float(sums[i / 2][j / 2][i % 2 * 2 + j % 2]);
    if constexpr (TEAMS > 1) add_teams<HEIGHT * PITCH / 4>(reinterpret_cast<Sums<4> *>(totals));
    if (TURNED) tile = {tile.batch, tile.column, tile.row};
    if (gridDim.y == 1)
      store_totals<DTYPE, HEIGHT, WIDTH, THREADS>(p.c, tile, totals, threadIdx.x);
    else
      store_totals_of_cluster<DTYPE, HEIGHT, WIDTH, THREADS>(p.c, tile, totals, threadIdx.x);
  }

  template <int COUNT> INLINE void add_teams(Sums<4> *totals) {
    __syncthreads();
#pragma unroll 1
    for (int i = threadIdx.x; i < COUNT; i += THREADS) {
      Sums<4> total = totals[i];
#pragma unroll
      for (int other = 1; other < TEAMS; other++) add_to(total, totals[other * COUNT + i]);
      totals[i] = total;
    }
  }

  __device__ void run() {
    Tile tile = tile_at(p.tiles, blockIdx.x, ROWS, COLUMNS);
    accumulate(tile);
    let_next_kernel_start();
    tile.batch = tile.batch * gridDim.z + blockIdx.z;
    __syncthreads();
    if (ROWS != COLUMNS && p.turned)
      store<ROWS != COLUMNS>(tile);
    else
      store<false>(tile);
  }
};

#define KERNEL(name, DTYPE, ROWS, COLUMNS, WARP_ROWS, WARP_COLUMNS, WARPS, ...)                 \
  extern "C" __global__ void __launch_bounds__(                                                 \
      32 * WARPS,                                                                               \
      GB_DIRECT_RESIDENT_WARPS(WARP_ROWS * WARP_COLUMNS, sizeof(Core<DTYPE>::Element)) / WARPS) \
      name(const __grid_constant__ gb_direct_params params) {                                   \
    extern __shared__ Sums<4> memory[];                                                         \
    Block<DTYPE, ROWS, COLUMNS, WARP_ROWS, WARP_COLUMNS, WARPS, __VA_ARGS__>{                   \
        params, reinterpret_cast<char *>(memory)}                                               \
        .run();                                                                                 \
  }
#define KERNELS(dtype, DTYPE, ROWS, COLUMNS, WARP_ROWS, WARP_COLUMNS, WARPS, DEPTH_BYTES)  \
  FOR_EACH_TRANSPOSE(KERNEL, gb_direct_##dtype##_##ROWS##x##COLUMNS, DTYPE, ROWS, COLUMNS, \
                     WARP_ROWS, WARP_COLUMNS, WARPS, DEPTH_BYTES)
#define TILE(...)                   \
  KERNELS(f32, GB_F32, __VA_ARGS__) \
  KERNELS(f16, GB_F16, __VA_ARGS__) \
  KERNELS(bf16, GB_BF16, __VA_ARGS__)
GB_DIRECT_TILES(TILE)
