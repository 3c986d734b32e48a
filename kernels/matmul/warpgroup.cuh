// The warpgroup product, for every width and dtype that `wgmma` uses.
#pragma once

#include "kernels/matmul/hopper.cuh"

// The lower half of the descriptor of consecutive panels. It counts their address in 16 bytes.
INLINE uint32_t panel_descriptor(uint32_t panel) {
  return ((panel & 0x3FFFF) >> 4) + (PANEL_BYTES >> 4 << 16);
}

// Describes 32 bytes of k in them: groups of eight lines are 1024 bytes apart.
template <bool ALONG_K> INLINE uint64_t step_descriptor(uint32_t panels, int step) {
  constexpr uint64_t SWIZZLE_128 = 1ULL << 62;
  return (panels + step * (ALONG_K ? 32 : 16 * LINE_BYTES) / 16) | uint64_t(1024 >> 4) << 32 |
         SWIZZLE_128;
}

// The instruction names each of its accumulators.
#define NAMES_8 "%0,%1,%2,%3,%4,%5,%6,%7"
#define NAMES_16 NAMES_8 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define NAMES_24 NAMES_16 ",%16,%17,%18,%19,%20,%21,%22,%23"
#define NAMES_32 NAMES_24 ",%24,%25,%26,%27,%28,%29,%30,%31"
#define NAMES_40 NAMES_32 ",%32,%33,%34,%35,%36,%37,%38,%39"
#define NAMES_48 NAMES_40 ",%40,%41,%42,%43,%44,%45,%46,%47"
#define NAMES_56 NAMES_48 ",%48,%49,%50,%51,%52,%53,%54,%55"
#define NAMES_64 NAMES_56 ",%56,%57,%58,%59,%60,%61,%62,%63"
#define NAMES_72 NAMES_64 ",%64,%65,%66,%67,%68,%69,%70,%71"
#define NAMES_80 NAMES_72 ",%72,%73,%74,%75,%76,%77,%78,%79"
#define NAMES_88 NAMES_80 ",%80,%81,%82,%83,%84,%85,%86,%87"
#define NAMES_96 NAMES_88 ",%88,%89,%90,%91,%92,%93,%94,%95"
#define NAMES_104 NAMES_96 ",%96,%97,%98,%99,%100,%101,%102,%103"
#define NAMES_112 NAMES_104 ",%104,%105,%106,%107,%108,%109,%110,%111"
#define NAMES_120 NAMES_112 ",%112,%113,%114,%115,%116,%117,%118,%119"
#define NAMES_128 NAMES_120 ",%120,%121,%122,%123,%124,%125,%126,%127"
#define FOUR(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define EIGHT(i) FOUR(i), FOUR(i + 4)
#define SUMS_8 EIGHT(0)
#define SUMS_16 SUMS_8, EIGHT(8)
#define SUMS_24 SUMS_16, EIGHT(16)
#define SUMS_32 SUMS_24, EIGHT(24)
#define SUMS_40 SUMS_32, EIGHT(32)
#define SUMS_48 SUMS_40, EIGHT(40)
#define SUMS_56 SUMS_48, EIGHT(48)
#define SUMS_64 SUMS_56, EIGHT(56)
#define SUMS_72 SUMS_64, EIGHT(64)
#define SUMS_80 SUMS_72, EIGHT(72)
#define SUMS_88 SUMS_80, EIGHT(80)
#define SUMS_96 SUMS_88, EIGHT(88)
#define SUMS_104 SUMS_96, EIGHT(96)
#define SUMS_112 SUMS_104, EIGHT(104)
#define SUMS_120 SUMS_112, EIGHT(112)
#define SUMS_128 SUMS_120, EIGHT(120)

#define WGMMA_OF(types, transposes, count, columns, at_a, at_b, at_keep)             \
  asm volatile("{ .reg .pred keep; setp.ne.b32 keep, %" #at_keep ", 0; "             \
               "wgmma.mma_async.sync.aligned.m64n" #columns types " {" NAMES_##count \
               "}, "                                                                 \
               "%" #at_a ", %" #at_b ", keep, 1, 1" transposes "; }"                 \
               : SUMS_##count                                                        \
               : "l"(a), "l"(b), "r"(int(accumulate)), "n"(int(!A_ALONG_K)), "n"(int(!B_ALONG_K)))
// After the sums and the columns come the numbers of the five other operands.
#define WGMMA(count, columns, at_a, at_b, at_keep, at_trans_a, at_trans_b)                         \
  if constexpr (COUNT == count) {                                                                  \
    if constexpr (A == GB_F16)                                                                     \
      WGMMA_OF("k16.f32.f16.f16", ", %" #at_trans_a ", %" #at_trans_b, count, columns, at_a, at_b, \
               at_keep);                                                                           \
    else if constexpr (A == GB_BF16)                                                               \
      WGMMA_OF("k16.f32.bf16.bf16", ", %" #at_trans_a ", %" #at_trans_b, count, columns, at_a,     \
               at_b, at_keep);                                                                     \
    else if constexpr (A == GB_E4M3 && B == GB_E4M3)                                               \
      WGMMA_OF("k32.f32.e4m3.e4m3", "", count, columns, at_a, at_b, at_keep);                      \
    else if constexpr (A == GB_E4M3)                                                               \
      WGMMA_OF("k32.f32.e4m3.e5m2", "", count, columns, at_a, at_b, at_keep);                      \
    else if constexpr (B == GB_E4M3)                                                               \
      WGMMA_OF("k32.f32.e5m2.e4m3", "", count, columns, at_a, at_b, at_keep);                      \
    else                                                                                           \
      WGMMA_OF("k32.f32.e5m2.e5m2", "", count, columns, at_a, at_b, at_keep);                      \
  }

// d = (accumulate ? d : 0) + a b, for 64 rows, the first 2 * COUNT columns and 32 bytes of k.
template <gb_dtype A, gb_dtype B, bool A_ALONG_K, bool B_ALONG_K, int COUNT, int ALL>
INLINE void wgmma(float (&d)[ALL], uint64_t a, uint64_t b, bool accumulate) {
  static_assert(COUNT <= ALL && ALL <= 128 && COUNT % 8 == 0);
  WGMMA(8, 16, 8, 9, 10, 11, 12)
  WGMMA(16, 32, 16, 17, 18, 19, 20)
  WGMMA(24, 48, 24, 25, 26, 27, 28)
  WGMMA(32, 64, 32, 33, 34, 35, 36)
  WGMMA(40, 80, 40, 41, 42, 43, 44)
  WGMMA(48, 96, 48, 49, 50, 51, 52)
  WGMMA(56, 112, 56, 57, 58, 59, 60)
  WGMMA(64, 128, 64, 65, 66, 67, 68)
  WGMMA(72, 144, 72, 73, 74, 75, 76)
  WGMMA(80, 160, 80, 81, 82, 83, 84)
  WGMMA(88, 176, 88, 89, 90, 91, 92)
  WGMMA(96, 192, 96, 97, 98, 99, 100)
  WGMMA(104, 208, 104, 105, 106, 107, 108)
  WGMMA(112, 224, 112, 113, 114, 115, 116)
  WGMMA(120, 240, 120, 121, 122, 123, 124)
  WGMMA(128, 256, 128, 129, 130, 131, 132)
}

template <int PENDING> INLINE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from moving its own use of the sums across a wait.
template <int COUNT> INLINE void pin(float (&d)[COUNT]) {
#pragma unroll
  for (float &sum : d) asm volatile("" : "+f"(sum)::"memory");
}
