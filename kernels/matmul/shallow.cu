// The product where k is so short that writing C is the work. All of k is fetched at once, by
// elements, so one kernel serves every transpose, and a tile can have any shape.
//
// C is laid out in shared memory as far into a vector as it lies in global memory, and leaves in
// whole vectors, however its rows are aligned. L2 is slow to take a part of a sector. So the tiles
// of a row overlap by one, and each writes from a sector's start; and narrow rows with no gap
// between them are written as a single run.
#include "kernels/matmul/hopper.cuh"
#include "kernels/matmul/shallow.h"

// The product of 16 x 8 by one chunk of k. A lane has a word of each eight rows' chunks.
template <gb_dtype DTYPE> struct Core {
  using Element = uint16_t;
  using Sum = float;

#define MMA(types)                                                                        \
  asm("mma.sync.aligned.m16n8k8.row.col.f32." types ".f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, " \
      "{%0,%1,%2,%3};"                                                                    \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                                    \
      : "r"(upper), "r"(lower), "r"(b))
  INLINE void multiply(Sum (&d)[4], uint32_t upper, uint32_t lower, uint32_t b) {
    if constexpr (DTYPE == GB_F16)
      MMA("f16.f16");
    else
      MMA("bf16.bf16");
  }

  INLINE Element round(Sum sum) { return Element(pack_pair(DTYPE, sum, 0)); }
};

template <> struct Core<GB_F32> {
  using Element = uint32_t;
  using Sum = double;

  INLINE double widen(uint32_t word) { return __uint_as_float(word); }

  INLINE void multiply(Sum (&d)[4], uint32_t upper, uint32_t lower, uint32_t b) {
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
        : "d"(widen(upper)), "d"(widen(lower)), "d"(widen(b)));
  }

  INLINE Element round(Sum sum) { return __float_as_uint(float(sum)); }
};

template <gb_dtype DTYPE> struct Block {
  using C = Core<DTYPE>;
  using Element = typename C::Element;
  static constexpr int SIZE = sizeof(Element), IN_VECTOR = 16 / SIZE, RUNS = 16;
  struct alignas(16) Vector {
    Element at[IN_VECTOR];
  };

  const gb_shallow_params &p;
  Vector *operands; // by chunk: the rows of A, those of B, and a spare one to shift the banks
  const Tile tile = tile_at(p.tiles, blockIdx.x, p.rows, p.step);
  const int lines = p.rows + p.columns + 1, rows = min(p.rows, p.c.m - int(tile.row)),
            columns = min(p.columns, p.c.n - int(tile.column));
  char *const corner =
      p.c.data + SIZE * (tile.batch * p.c.batch_stride + tile.row * p.c.leading + tile.column);
  char *const laid = reinterpret_cast<char *>(operands + p.chunks * lines) + uintptr_t(corner) % 16;

  __device__ const Element *start_of(const gb_dot_operand &operand, int64_t row) const {
    return reinterpret_cast<const Element *>(operand.data) + tile.batch * operand.batch_stride +
           row * operand.row_stride;
  }

  // Zeros stand for what lies past an edge or the end of k.
  __device__ void fetch() const {
    constexpr int AT_ONCE = 2;
    const Element *a = start_of(p.a, tile.row), *b = start_of(p.b, tile.column);
#pragma unroll 1
    for (int first = threadIdx.x; first < p.chunks * lines; first += AT_ONCE * GB_SHALLOW_THREADS) {
      Vector found[AT_ONCE];
      int places[AT_ONCE];
#pragma unroll
      for (int i = 0; i < AT_ONCE; i++) {
        const int index = first + i * GB_SHALLOW_THREADS, line = gb_quotient(index, p.by_chunks),
                  chunk = index - line * p.chunks;
        const bool of_a = line < p.rows;
        const int row = of_a ? line : line - p.rows,
                  depth = row < (of_a ? rows : columns) ? p.k - chunk * IN_VECTOR : 0;
        const int64_t k_stride = of_a ? p.a.k_stride : p.b.k_stride;
        const Element *from = (of_a ? a : b) + row * (of_a ? p.a.row_stride : p.b.row_stride) +
                              chunk * IN_VECTOR * k_stride;
#pragma unroll
        for (int k = 0; k < IN_VECTOR; k++, from += k_stride)
          found[i].at[k] = k < depth ? __ldg(from) : 0;
        places[i] = line < lines ? chunk * lines + line : -1;
      }
#pragma unroll
      for (int i = 0; i < AT_ONCE; i++)
        if (places[i] >= 0) operands[places[i]] = found[i];
    }
  }

  // The places are this lane's. `room` is the columns from its first to the tile's edge.
  __device__ void multiply_unit(const uint32_t *a, const uint32_t *b, char *upper, int room) const {
    constexpr int ACROSS = GB_SHALLOW_UNIT_COLUMNS / 8;
    typename C::Sum sums[ACROSS][4] = {};
    int chunk = 0;
#pragma unroll 1
    do {
#pragma unroll
      for (int j = 0; j < ACROSS; j++) C::multiply(sums[j], a[0], a[32], b[32 * j]);
      a += 4 * lines, b += 4 * lines;
    } while (++chunk < p.chunks);
#pragma unroll
    for (int i = 0; i < 2; i++) {
      Element *to = reinterpret_cast<Element *>(upper + 8 * i * p.pitch);
#pragma unroll
      for (int j = 0; j < 2 * ACROSS; j++) {
        const Element sum = C::round(sums[j / 2][2 * i + j % 2]);
        if (const int at = j / 2 * 8 + j % 2; at < room) to[at] = sum;
      }
    }
  }

  __device__ void multiply() const {
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, across = 1 << p.log_warps_across,
              top = (warp >> p.log_warps_across) * GB_SHALLOW_UNIT_ROWS,
              down = GB_SHALLOW_THREADS / 32 * GB_SHALLOW_UNIT_ROWS >> p.log_warps_across;
    const uint32_t *words = reinterpret_cast<const uint32_t *>(operands) + lane;
#pragma unroll 1
    for (int left = (warp & (across - 1)) * GB_SHALLOW_UNIT_COLUMNS; left < columns;
         left += across * GB_SHALLOW_UNIT_COLUMNS) {
      const int column = left + lane % 4 * 2;
      char *to = laid + (top + lane / 4) * p.pitch + column * SIZE;
#pragma unroll 1
      for (int row = top; row < rows; row += down, to += down * p.pitch)
        multiply_unit(words + 4 * row, words + 4 * (p.rows + left), to, columns - column);
    }
  }

  template <class Piece> __device__ void copy_down(char *to, const char *from, int runs) const {
#pragma unroll 1
    for (; runs > 0; runs -= RUNS, to += RUNS * SIZE * p.c.leading, from += RUNS * p.pitch)
      *reinterpret_cast<Piece *>(to) = *reinterpret_cast<const Piece *>(from);
  }

  // A run is the bytes of a row, or of all rows, that are this block's to write. Those RUNS apart
  // lie alike in their sectors, so a thread has the same share of each.
  __device__ void store() const {
    const bool first = tile.column == 0, last = int(tile.column) + p.columns >= p.c.n;
    const int lanes = p.is_one_run ? GB_SHALLOW_THREADS : GB_SHALLOW_THREADS / RUNS,
              lane = threadIdx.x & (lanes - 1),
              row = p.is_one_run ? 0 : threadIdx.x / (GB_SHALLOW_THREADS / RUNS),
              runs = p.is_one_run ? 1 : rows - row;
    char *to = corner + row * SIZE * p.c.leading;
    const char *from = laid + row * p.pitch;
    const int to_sector = -uint32_t(uintptr_t(to)) % GB_SECTOR_BYTES, begin = first ? 0 : to_sector,
              end = last ? (p.is_one_run ? rows : 1) * columns * SIZE : p.step * SIZE + to_sector;
#pragma unroll 1
    for (int at = to_sector - (begin < to_sector ? GB_SECTOR_BYTES : 0) + 16 * lane; at + 16 <= end;
         at += 16 * lanes)
      if (at >= begin) copy_down<uint4>(to + at, from + at, runs);
    // Its first and last vectors may not be whole.
    const int edge = lane < IN_VECTOR ? begin : end, into = uint32_t(edge - to_sector) % 16,
              at = edge - into + lane % IN_VECTOR * SIZE;
    if (lane < 2 * IN_VECTOR && into && at >= begin && at < end)
      copy_down<Element>(to + at, from + at, runs);
  }

  __device__ void run() const {
    fetch();
    __syncthreads();
    multiply();
    __syncthreads();
    store();
  }
};

#define KERNEL(name, DTYPE)                                                                    \
  extern "C" __global__ void __launch_bounds__(GB_SHALLOW_THREADS, GB_SHALLOW_RESIDENT(DTYPE)) \
      gb_direct_##name##_shallow(const __grid_constant__ gb_shallow_params params) {           \
    extern __shared__ uint4 memory[];                                                          \
    Block<DTYPE>{params, reinterpret_cast<Block<DTYPE>::Vector *>(memory)}.run();              \
  }
KERNEL(f32, GB_F32)
KERNEL(f16, GB_F16)
KERNEL(bf16, GB_BF16)
