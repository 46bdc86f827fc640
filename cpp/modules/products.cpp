#include "modules/products.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "common/shared.h"
#include "modules/units.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace mstknn::modules {
namespace {

// Several at a time, which loads the vector once and keeps several sums in flight.
template <int kCount>
MSTKNN_INLINE void with_some(const int16_t* vector, const int16_t* const* others, int32_t width,
                             int32_t* products) {
  int32_t sums[kCount] = {};
  for (int32_t i = 0; i < width; ++i) {
    MSTKNN_UNROLL
    for (int k = 0; k < kCount; ++k) sums[k] += vector[i] * others[k][i];
  }
  std::copy_n(sums, kCount, products);
}

MSTKNN_INLINE void with_each(const int16_t* vector, const int16_t* const* others, int64_t count,
                             int32_t width, int32_t* products) {
  width = width / kLanes * kLanes;  // It is already; this spares the loop a remainder.
  int64_t k = 0;
  for (; k + 6 <= count; k += 6) with_some<6>(vector, others + k, width, products + k);
  for (; k + 2 <= count; k += 2) with_some<2>(vector, others + k, width, products + k);
  if (k < count) with_some<1>(vector, others + k, width, products + k);
}

#ifdef __x86_64__
#define MSTKNN_AVX2 __attribute__((target("avx2")))
#define MSTKNN_VNNI __attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni")))

MSTKNN_INLINE int32_t pair_at(const int16_t* entries) {
  int32_t pair;
  std::memcpy(&pair, entries, sizeof pair);
  return pair;
}

MSTKNN_AVX2 void with_each_avx2(const int16_t* vector, const int16_t* const* others, int64_t count,
                                int32_t width, int32_t* products) {
  with_each(vector, others, count, width, products);
}

MSTKNN_VNNI void with_each_vnni(const int16_t* vector, const int16_t* const* others, int64_t count,
                                int32_t width, int32_t* products) {
  with_each(vector, others, count, width, products);
}

// Sixteen columns at a time, so that the sums stay in registers.
MSTKNN_AVX2 void with_panel_avx2(const int16_t* const* vectors, const PanelLine* panel,
                                 int32_t width, int32_t (*products)[kPanelColumns]) {
  using Ints = int32_t __attribute__((vector_size(32)));
  for (int first = 0; first < kPanelColumns; first += 16) {
    Ints sums[kPanelRows][2] = {};
    for (int32_t i = 0; i < width; i += 2) {
      const auto* line = reinterpret_cast<const __m256i*>(panel[i / 2].pairs[first]);
      MSTKNN_UNROLL
      for (int row = 0; row < kPanelRows; ++row) {
        const __m256i pair = _mm256_set1_epi32(pair_at(vectors[row] + i));
        sums[row][0] += Ints(_mm256_madd_epi16(pair, line[0]));
        sums[row][1] += Ints(_mm256_madd_epi16(pair, line[1]));
      }
    }
    MSTKNN_UNROLL
    for (int row = 0; row < kPanelRows; ++row) {
      auto* out = reinterpret_cast<__m256i*>(products[row] + first);
      _mm256_storeu_si256(out, __m256i(sums[row][0]));
      _mm256_storeu_si256(out + 1, __m256i(sums[row][1]));
    }
  }
}

MSTKNN_VNNI void with_panel_vnni(const int16_t* const* vectors, const PanelLine* panel,
                                 int32_t width, int32_t (*products)[kPanelColumns]) {
  using Ints = int32_t __attribute__((vector_size(64)));
  Ints sums[kPanelRows][4] = {};
  for (int32_t i = 0; i < width; i += 2) {
    const auto* line = reinterpret_cast<const __m512i*>(panel[i / 2].pairs);
    MSTKNN_UNROLL
    for (int row = 0; row < kPanelRows; ++row) {
      const __m512i pair = _mm512_set1_epi32(pair_at(vectors[row] + i));
      MSTKNN_UNROLL
      for (int k = 0; k < 4; ++k) {
        sums[row][k] = Ints(_mm512_dpwssd_epi32(__m512i(sums[row][k]), pair, line[k]));
      }
    }
  }
  MSTKNN_UNROLL
  for (int k = 0; k < 4 * kPanelRows; ++k) {
    _mm512_storeu_si512(products[k / 4] + k % 4 * 16, __m512i(sums[k / 4][k % 4]));
  }
}
#endif

}  // namespace

std::span<const Products> usable_products() {
  static const auto usable = [] {
    std::vector<Products> found;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl")) {
      found.push_back({with_panel_vnni, with_each_vnni});
    }
    if (__builtin_cpu_supports("avx2")) found.push_back({with_panel_avx2, with_each_avx2});
#endif
    found.push_back({nullptr, with_each});
    return found;
  }();
  return usable;
}

}  // namespace mstknn::modules
