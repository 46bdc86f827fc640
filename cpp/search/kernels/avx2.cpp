#include "search/kernels/target.h"

#ifdef __x86_64__
#include <immintrin.h>

MSTKNN_BEGIN_TARGET("avx2,bmi,bmi2,popcnt")
namespace mstknn {
namespace {

// A slice is summed in two int16 halves a lane. They wrap on the way, which the bias undoes.
struct Isa {
  static constexpr int kLanes = 8, kRows = 2;
  using Ints = int32_t __attribute__((vector_size(32)));
  using Floats = float __attribute__((vector_size(32)));
  using Sum = uint16_t __attribute__((vector_size(32)));

  static MSTKNN_INLINE Sum multiply_add(Sum sum, Ints lanes, Ints quad) {
    sum += Sum(_mm256_maddubs_epi16(__m256i(lanes), __m256i(quad)));
    asm("" : "+x"(sum));  // or GCC puts off the additions, and spills every product
    return sum;
  }
  static MSTKNN_INLINE Ints widen(Sum sum) {
    return Ints(_mm256_madd_epi16(__m256i(sum), _mm256_set1_epi16(1)));
  }
  // Compilers widen both sides before multiplying, which takes twice as long.
  static MSTKNN_INLINE int64_t long_dot(const int32_t* left, const int32_t* right, int samples) {
    __m256i sum{};
    int i = 0;
    for (; i + kLanes <= samples; i += kLanes) {
      const __m256i a = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(left + i));
      const __m256i b = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(right + i));
      sum += _mm256_mul_epi32(a, b) +
             _mm256_mul_epi32(_mm256_srli_epi64(a, 32), _mm256_srli_epi64(b, 32));
    }
    return sum[0] + sum[1] + sum[2] + sum[3] + exact_dot(left + i, right + i, (samples - i) & 7);
  }
  // Saturating packs keep signs, but work within each half of a register.
  static MSTKNN_INLINE uint32_t negative(const Ints (&group)[kGroupSize / kLanes]) {
    const __m256i bytes =
        _mm256_packs_epi16(_mm256_packs_epi32(__m256i(group[0]), __m256i(group[1])),
                           _mm256_packs_epi32(__m256i(group[2]), __m256i(group[3])));
    return _mm256_movemask_epi8(
        _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }
};

int32_t bias(int32_t first_half, int32_t second_half) {
  return int32_t(uint32_t(-128 * second_half) << 16 | uint16_t(-128 * first_half));
}

#include "search/kernels/body.h"

}  // namespace
}  // namespace mstknn
MSTKNN_END_TARGET
#endif

const mstknn::Kernel* mstknn::avx2_kernel() {
#ifdef __x86_64__
  static constexpr Kernel kernel{"avx2", bias, search_tiles, scan};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) return &kernel;
#endif
  return nullptr;
}
