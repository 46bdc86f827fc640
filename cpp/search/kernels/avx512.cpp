#include "search/kernels/target.h"

#ifdef __x86_64__
#ifndef MSTKNN_EMULATED_TARGET
#include <immintrin.h>
#endif

MSTKNN_BEGIN_TARGET("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,bmi,bmi2,popcnt")
namespace mstknn {
namespace {

struct Isa {
  static constexpr int kLanes = 16, kRows = 4;
  using Ints = int32_t __attribute__((vector_size(64)));
  using Floats = float __attribute__((vector_size(64)));
  using Sum = Ints;

  static MSTKNN_INLINE Ints multiply_add(Ints sum, Ints lanes, Ints quad) {
#if defined(__clang__) || defined(MSTKNN_EMULATED_TARGET)
    return Ints(_mm512_dpbusd_epi32(__m512i(sum), __m512i(lanes), __m512i(quad)));
#else  // Around the intrinsic, GCC copies and spills the sums.
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(lanes), "v"(quad));
    return sum;
#endif
  }
  static MSTKNN_INLINE Ints widen(Ints sum) { return sum; }
  // Compilers widen both sides before multiplying, which takes twice as long.
  static MSTKNN_INLINE int64_t long_dot(const int32_t* left, const int32_t* right, int samples) {
    using Longs = int64_t __attribute__((vector_size(64)));
    Longs sum{};
    int i = 0;
    for (; i + kLanes <= samples; i += kLanes) {
      Longs a, b;
      std::memcpy(&a, left + i, sizeof a), std::memcpy(&b, right + i, sizeof b);
      sum += Longs(_mm512_maskz_mul_epi32(0xFF, __m512i(a), __m512i(b))) +
             Longs(_mm512_maskz_mul_epi32(0xFF, __m512i(a >> 32), __m512i(b >> 32)));
    }
    const int64_t rest = exact_dot(left + i, right + i, (samples - i) & 15);
    return sum[0] + sum[1] + sum[2] + sum[3] + sum[4] + sum[5] + sum[6] + sum[7] + rest;
  }
  static MSTKNN_INLINE uint32_t negative(const Ints (&group)[kGroupSize / kLanes]) {
    return _mm512_movepi32_mask(__m512i(group[0])) |
           uint32_t(_mm512_movepi32_mask(__m512i(group[1]))) << kLanes;
  }
#ifndef MSTKNN_EMULATED_TARGET
  static MSTKNN_INLINE uint16_t* append(uint32_t bits, const uint16_t* names, uint16_t* out) {
    MSTKNN_UNROLL for (int half = 0; half < 2; ++half, bits >>= kLanes, names += kLanes) {
      const __m512i wide = _mm512_maskz_cvtepu16_epi32(0xFFFF, _mm256_loadu_epi16(names));
      const __m512i chosen = _mm512_mask_compress_epi32(wide, uint16_t(bits), wide);
      _mm256_storeu_epi16(out, _mm512_maskz_cvtepi32_epi16(0xFFFF, chosen));
      out += std::popcount(uint16_t(bits));
    }
    return out;
  }
  // Each place keeps its entry, or takes the later of the new one and the one before it.
  static MSTKNN_INLINE void offer(Entry* list, int q, Entry entry) {
    const __m512i offered = _mm512_set1_epi64(int64_t(entry));
    const auto real = [q](int i) { return uint8_t(0xFF >> std::max(i + 8 - q, 0)); };
    uint8_t known = 0;
    for (int i = 0; i < q; i += 8) {
      const __m512i here = _mm512_maskz_loadu_epi64(real(i), list + i);
      known |= _mm512_mask_cmpeq_epi64_mask(real(i), here, offered);
    }
    if (known) return;
    __m512i earlier{};
    for (int i = 0; i < q; i += 8) {
      const __m512i here = _mm512_maskz_loadu_epi64(real(i), list + i);
      const __m512i before = _mm512_maskz_alignr_epi64(0xFF, here, earlier, 7);
      const __m512i later = _mm512_maskz_max_epu64(0xFF, before, offered);
      _mm512_mask_storeu_epi64(list + i, real(i), _mm512_maskz_min_epu64(0xFF, here, later));
      earlier = here;
    }
  }
#endif
};

int32_t bias(int32_t first_half, int32_t second_half) { return -128 * (first_half + second_half); }

#include "search/kernels/body.h"

}  // namespace
}  // namespace mstknn
MSTKNN_END_TARGET
#endif

const mstknn::Kernel* mstknn::avx512_kernel() {
#ifdef __x86_64__
  static constexpr Kernel kernel{"avx512-vnni", bias, search_tiles, scan};
#ifdef MSTKNN_EMULATED_TARGET
  return &kernel;
#endif
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    return &kernel;
  }
#endif
  return nullptr;
}
