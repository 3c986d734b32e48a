// The product on tensor cores through mma.sync, for sm_80 and later.
//
// A block of four warps takes 128 x 128 of C, and a warp 64 x 64: the largest square whose sums fit
// in registers, so each ldmatrix feeds four mma instructions. k advances 128 bytes at a time
// through a ring of three stages, filled by cp.async two stages ahead. At 96 KiB two blocks share a
// Hopper SM, and one computes while the other waits at its barrier.
//
// Measured in bytes, the fragments of f16, bf16, tf32 and i8 are alike, so one kernel serves all.
// Operands that cp.async cannot fetch are gathered element by element into the same layout.
#include "kernels/matmul/tile.cuh"

#if __CUDA_ARCH__ >= 800

constexpr int THREADS = 128, TILE = 128, STAGES = 3, OPERAND_BYTES = 2 * PANEL_BYTES,
              STAGE_BYTES = 2 * OPERAND_BYTES;

#define MMA_OPERANDS "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1)
#define MMA_KIND(Kind, Bits, SumType, constraint, instruction)                                  \
  struct Kind {                                                                                 \
    using In = Bits;                                                                            \
    using Sum = SumType;                                                                        \
    Sum at[4];                                                                                  \
    __device__ void add(const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {                     \
      asm volatile("mma.sync.aligned." instruction                                              \
                   " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                     \
                   : constraint(at[0]), constraint(at[1]), constraint(at[2]), constraint(at[3]) \
                   : MMA_OPERANDS);                                                             \
    }                                                                                           \
    __device__ Sum get(int i) const { return at[i]; }                                           \
  };
MMA_KIND(F16, uint16_t, float, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
MMA_KIND(Bf16, uint16_t, float, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")
MMA_KIND(Tf32, uint32_t, float, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32")
MMA_KIND(I8, uint8_t, uint32_t, "+r", "m16n8k32.row.col.s32.s8.s8.s32")

struct F16Sums {
  using In = uint16_t;
  using Sum = float;
  uint32_t at[2];
  __device__ void add(const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3,%4,%5}, "
                 "{%6,%7}, {%0,%1};"
                 : "+r"(at[0]), "+r"(at[1])
                 : MMA_OPERANDS);
  }
  __device__ Sum get(int i) const { return __ushort_as_half(uint16_t(at[i / 2] >> i % 2 * 16)); }
};

// Fills a stage with 16-byte asynchronous copies, which pad with zeros past the operand's edges.
// A thread makes eight, 16 lines apart; `quarter` picks two, so they can be spread among the mmas.
template <class In, bool ALONG_K> struct Copier {
  static constexpr int PER_CHUNK = 16 / sizeof(In), DEPTH = LINE_BYTES / sizeof(In);
  const In *next;
  int64_t leading;
  int rows_left;
  const int line = threadIdx.x / 8, chunk = threadIdx.x % 8;

  __device__ Copier(const gb_operand &from, int64_t batch, int64_t first_row, int64_t rows) {
    const int row = ALONG_K ? line : chunk * PER_CHUNK, k = ALONG_K ? chunk * PER_CHUNK : line;
    next = reinterpret_cast<const In *>(from.data) + batch * from.batch_stride;
    leading = ALONG_K ? from.row.stride : from.column.stride;
    next += ALONG_K ? (first_row + row) * leading + k : k * leading + first_row + row;
    rows_left = int(min(rows - first_row, int64_t(TILE))) - row;
  }

  __device__ void fill(char *stage, int quarter, int k_left) {
#pragma unroll
    for (int i = 2 * quarter; i < 2 * quarter + 2; i++) {
      const bool has_line = ALONG_K ? 16 * i < rows_left : line + i % 4 * 16 < k_left;
      const int elements = ALONG_K ? k_left - chunk * PER_CHUNK : rows_left - i / 4 * 64;
      const int bytes = has_line ? max(0, min(elements, PER_CHUNK)) * int(sizeof(In)) : 0;
      const In *from = ALONG_K ? next + 16 * i * leading : next + i % 4 * 16 * leading + i / 4 * 64;
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                       shared_address(stage) + swizzled(line, chunk) + 16 * i * LINE_BYTES),
                   "l"(from), "r"(bytes));
    }
    if (quarter == 3) next += ALONG_K ? DEPTH : DEPTH * leading;
  }
};

template <class In> struct Gatherer {
  static constexpr int DEPTH = LINE_BYTES / sizeof(In);
  const gb_operand &from;
  int64_t batch, first_row, rows, first_k = 0;

  __device__ void fill(char *stage, int quarter, int k_left) {
    const bool along_k = gb_along(from.column, 1) <= gb_along(from.row, 1);
#pragma unroll 4
    for (int i = threadIdx.x; i < 32 * DEPTH; i += THREADS) {
      const int row = 32 * quarter + (along_k ? i / DEPTH : i % 32),
                k = along_k ? i % DEPTH : i / 32, byte = k * sizeof(In);
      const bool inside = first_row + row < rows && k < k_left;
      reinterpret_cast<In &>(stage[swizzled(row, byte / 16) + byte % 16]) =
          inside ? reinterpret_cast<const In *>(
                       from.data)[gb_operand_at(&from, batch, first_row + row, first_k + k)]
                 : In(0);
    }
    if (quarter == 3) first_k += DEPTH;
  }
};

// A warp's 64 rows of an operand, for 32 bytes of k: four blocks of 16 rows. The registers of a
// block hold its 8 x 16-byte quarters in the order that the mma wants them for A or for B.
template <class In, bool ALONG_K, bool IS_A>
__device__ void read_fragments(uint32_t (&to)[4][4], const char *panel, int step) {
  const int lane = threadIdx.x % 32, row_half = IS_A ? lane / 8 % 2 : lane / 16,
            k_half = IS_A ? lane / 16 : lane / 8 % 2;
#pragma unroll
  for (int i = 0; i < 4; i++) {
    uint32_t(&r)[4] = to[i];
    if constexpr (ALONG_K)
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                   : "r"(shared_address(panel) + 16 * i * LINE_BYTES +
                         swizzled(8 * row_half + lane % 8, 2 * step + k_half)));
    else
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                   : "r"(shared_address(panel) + 16 * step * LINE_BYTES +
                         swizzled(8 * k_half + lane % 8, 2 * i + row_half)));
    if constexpr (sizeof(In) == 4) // the mma would truncate, which biases the sum
#pragma unroll
      for (uint32_t &bits : r)
        asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
  }
}

template <class Kind>
__device__ void store_tile(const gb_product &p, int64_t batch, int64_t top, int64_t left,
                           const Kind (&sums)[4][8]) {
  const int64_t row = top + threadIdx.x % 32 / 4, column = left + threadIdx.x % 4 * 2;
  const bool in_pairs = sizeof(typename Kind::In) == 2 && p.c.dtype != GB_F32 && top + 64 <= p.m &&
                        left + 64 <= p.n && !p.c.row.shift && p.c.column.stride == 1 &&
                        (uintptr_t(p.c.data) / 2 | p.c.row.stride | p.c.batch_stride) % 2 == 0;
  uint16_t *corner = reinterpret_cast<uint16_t *>(p.c.data) + batch * p.c.batch_stride +
                     row * p.c.row.stride + column;
  if (in_pairs) {
#pragma unroll
    for (int i = 0; i < 64; i++)
      reinterpret_cast<uint32_t &>(corner[i / 8 * 8 * p.c.row.stride + i % 8 * 8]) =
          pack_pair(p.c.dtype, sums[i / 16][i % 8].get(i / 8 % 2 * 2),
                    sums[i / 16][i % 8].get(i / 8 % 2 * 2 + 1));
  } else {
#pragma unroll
    for (int i = 0; i < 64; i++)
      store_pair(p, batch, row + i / 8 * 8, column + i % 8 * 8,
                 sums[i / 16][i % 8].get(i / 8 % 2 * 2),
                 sums[i / 16][i % 8].get(i / 8 % 2 * 2 + 1));
  }
}

template <class Kind, bool A_ALONG_K, bool B_ALONG_K, class FillA, class FillB>
__device__ void multiply(const gb_product &p, Tile tile, FillA a, FillB b) {
  using In = typename Kind::In;
  constexpr int DEPTH = LINE_BYTES / sizeof(In);
  extern __shared__ __align__(128) char ring[];
  const int down = threadIdx.x / 64, across = threadIdx.x / 32 % 2;
  Kind sums[4][8] = {};
  uint32_t from_a[2][4][4], from_b[2][4][4];

  const auto fill = [&](int stage, int quarter, int k_left) {
    a.fill(ring + stage * STAGE_BYTES, quarter, k_left);
    b.fill(ring + stage * STAGE_BYTES + OPERAND_BYTES, quarter, k_left);
    if (quarter == 3) asm volatile("cp.async.commit_group;");
  };
  const auto await_stage = [] {
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads();
  };
  const auto read = [&](int stage, int step) {
    read_fragments<In, A_ALONG_K, true>(from_a[step % 2],
                                        ring + stage * STAGE_BYTES + down * PANEL_BYTES, step);
    read_fragments<In, B_ALONG_K, false>(
        from_b[step % 2], ring + stage * STAGE_BYTES + OPERAND_BYTES + across * PANEL_BYTES, step);
  };

#pragma unroll
  for (int i = 0; i < 4 * (STAGES - 1); i++) fill(i / 4, i % 4, int(p.k) - i / 4 * DEPTH);
  await_stage();
  read(0, 0);
  for (int k_left = int(p.k), stage = 0, spent = STAGES - 1; k_left > 0; k_left -= DEPTH) {
#pragma unroll
    for (int step = 0; step < 4; step++) {
      const int ahead = k_left - (STAGES - 1) * DEPTH;
      if (step == 3) {
        await_stage();
        spent = stage;
        stage = stage + 1 == STAGES ? 0 : stage + 1;
      }
      read(stage, (step + 1) % 4);
      if (step < 3) fill(spent, step, ahead);
      if (step == 2) fill(spent, 3, ahead);
#pragma unroll
      for (int i = 0; i < 32; i++) {
        const int m = i / 8, n = m % 2 ? 7 - i % 8 : i % 8;
        sums[m][n].add(from_a[step % 2][m], from_b[step % 2][n / 2][n % 2 * 2],
                       from_b[step % 2][n / 2][n % 2 * 2 + 1]);
      }
    }
  }
  asm volatile("cp.async.wait_all;");
  store_tile(p, tile.batch, tile.row + 64 * down, tile.column + 64 * across, sums);
}

#define KERNEL(name)                                       \
  extern "C" __global__ void __launch_bounds__(THREADS, 2) \
      name(const __grid_constant__ gb_product p)
#define COPIED(name, Kind, A_ALONG_K, B_ALONG_K)                     \
  KERNEL(name) {                                                     \
    const Tile t = tile_at(p.tiles, blockIdx.x, TILE, TILE);         \
    multiply<Kind, A_ALONG_K, B_ALONG_K>(                            \
        p, t, Copier<Kind::In, A_ALONG_K>(p.a, t.batch, t.row, p.m), \
        Copier<Kind::In, B_ALONG_K>(p.b, t.batch, t.column, p.n));   \
  }
#define GATHERED(name, Kind)                                                       \
  KERNEL(name) {                                                                   \
    const Tile t = tile_at(p.tiles, blockIdx.x, TILE, TILE);                       \
    multiply<Kind, true, true>(p, t, Gatherer<Kind::In>{p.a, t.batch, t.row, p.m}, \
                               Gatherer<Kind::In>{p.b, t.batch, t.column, p.n});   \
  }

// ldmatrix transposes 16-bit elements only.
FOR_EACH_TRANSPOSE(COPIED, gb_mma_f16, F16)
FOR_EACH_TRANSPOSE(COPIED, gb_mma_bf16, Bf16)
FOR_EACH_TRANSPOSE(COPIED, gb_mma_f16_sums, F16Sums)
DEFINE(COPIED, gb_mma_f32_nt, Tf32, true, true)
DEFINE(COPIED, gb_mma_i8_nt, I8, true, true)
DEFINE(GATHERED, gb_mma_f16_any, F16)
DEFINE(GATHERED, gb_mma_bf16_any, Bf16)
DEFINE(GATHERED, gb_mma_f16_sums_any, F16Sums)
DEFINE(GATHERED, gb_mma_f32_any, Tf32)
DEFINE(GATHERED, gb_mma_i8_any, I8)

#endif
