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

  static MSTKNN_INLINE Ints multiply_add(Ints sum, Ints lanes, Ints quad) {
    return Ints(
        _mm256_add_epi16(__m256i(sum), _mm256_maddubs_epi16(__m256i(lanes), __m256i(quad))));
  }
  static MSTKNN_INLINE Ints widen(Ints sum) {
    return Ints(_mm256_madd_epi16(__m256i(sum), _mm256_set1_epi16(1)));
  }
  static MSTKNN_INLINE uint32_t negative(Ints ints) { return _mm256_movemask_ps(__m256(ints)); }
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
  static constexpr Kernel kernel{"avx2", bias, meet_tiles, sift};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) return &kernel;
#endif
  return nullptr;
}
