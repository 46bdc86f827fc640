#pragma once

// Products of int8 codes on tensor cores: 16 nodes (rows) by 8 nodes (columns) at a time.
//
// Lane 4 g + t supplies quarter t of the codes of rows g and g + 8, and of column g. It receives
// the products of rows g and g + 8 with columns 2 t and 2 t + 1. The instructions number the
// dimensions otherwise, but alike for rows and columns, which is all that a dot product needs. So
// codes stay row-major, and a lane's share of one is a single load.

#include "kernels/warp.cuh"

namespace mstknn::gpu {

constexpr int kMmaRows = 16, kMmaColumns = 8;

MSTKNN_DEVICE int mma_node() { return lane() / 4; }     // g
MSTKNN_DEVICE int mma_quarter() { return lane() % 4; }  // t

// Four dimensions to a word. The alignment makes loads as wide as they can be.
template <int kWords>
struct alignas(kWords < 4 ? 4 * kWords : 16) Words {
  uint32_t word[kWords];
};

// [i][j] is row g + 8 i times column 2 t + j.
using Products = int32_t[2][2];

// The instructions themselves, each adding to d. The emulator has its own.
#ifdef __CUDACC__
namespace ptx {

MSTKNN_DEVICE void mma_m8n8k16(int32_t (&d)[2], uint32_t a, uint32_t b) {
  asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
               : "+r"(d[0]), "+r"(d[1])
               : "r"(a), "r"(b));
}

#if __CUDA_ARCH__ >= 800
MSTKNN_DEVICE void mma_m16n8k16(Products& d, uint32_t a0, uint32_t a1, uint32_t b) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 "
      "{%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
      : "+r"(d[0][0]), "+r"(d[0][1]), "+r"(d[1][0]), "+r"(d[1][1])
      : "r"(a0), "r"(a1), "r"(b));
}

MSTKNN_DEVICE void mma_m16n8k32(Products& d, uint32_t a0, uint32_t a1, uint32_t a2, uint32_t a3,
                                uint32_t b0, uint32_t b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+r"(d[0][0]), "+r"(d[0][1]), "+r"(d[1][0]), "+r"(d[1][1])
      : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}
#else
template <class... Operands>
MSTKNN_DEVICE void mma_m16n8k16(Products&, Operands...) {}
template <class... Operands>
MSTKNN_DEVICE void mma_m16n8k32(Products&, Operands...) {}
#endif

}  // namespace ptx
#endif

// Adds the products of 16 * kWords dimensions. `upper` is from row g, and `lower` from row g + 8.
template <int kWords>
MSTKNN_DEVICE void multiply(Products& sums, const Words<kWords>& upper, const Words<kWords>& lower,
                            const Words<kWords>& column) {
  if (!is_ampere_or_later()) {  // sm_75
#pragma unroll
    for (int k = 0; k < kWords; ++k) {
      ptx::mma_m8n8k16(sums[0], upper.word[k], column.word[k]);
      ptx::mma_m8n8k16(sums[1], lower.word[k], column.word[k]);
    }
  } else if constexpr (kWords == 1) {
    ptx::mma_m16n8k16(sums, upper.word[0], lower.word[0], column.word[0]);
  } else {
#pragma unroll
    for (int k = 0; k < kWords; k += 2) {
      ptx::mma_m16n8k32(sums, upper.word[k], lower.word[k], upper.word[k + 1], lower.word[k + 1],
                        column.word[k], column.word[k + 1]);
    }
  }
}

// One lane's own product of two whole codes.
template <int kWords>
MSTKNN_DEVICE int32_t dot(const Words<kWords>& left, const Words<kWords>& right) {
  int32_t sum = 0;
#pragma unroll
  for (int k = 0; k < kWords; ++k) sum = __dp4a(int(left.word[k]), int(right.word[k]), sum);
  return sum;
}

// Complements each byte and adds one, with no carry into the next. No code holds -128.
template <int kWords>
MSTKNN_DEVICE void negate(Words<kWords>& code) {
#pragma unroll
  for (uint32_t& word : code.word)
    word = ((~word & 0x7F7F7F7F) + 0x01010101) ^ (~word & 0x80808080);
}

// Item `index` of an array of codes, or of equal parts of codes.
template <int kWords>
MSTKNN_DEVICE Words<kWords> load_words(const int8_t* codes, int64_t index) {
  return reinterpret_cast<const Words<kWords>*>(codes)[index];
}

}  // namespace mstknn::gpu
