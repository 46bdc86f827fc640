#include "search/kernels/target.h"

#ifdef __aarch64__
#include <arm_neon.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

#ifdef __clang__
MSTKNN_BEGIN_TARGET("dotprod")
#else
MSTKNN_BEGIN_TARGET("arch=armv8.2-a+dotprod")
#endif
namespace mstknn {
namespace {

struct Isa {
  static constexpr int kLanes = 4, kRows = 2;
  using Ints = int32_t __attribute__((vector_size(16)));
  using Floats = float __attribute__((vector_size(16)));
  using Sum = Ints;

  static MSTKNN_INLINE Ints multiply_add(Ints sum, Ints lanes, Ints quad) {
    return Ints(vdotq_s32(int32x4_t(sum), int8x16_t(lanes), int8x16_t(quad)));
  }
  static MSTKNN_INLINE Ints widen(Ints sum) { return sum; }
  static MSTKNN_INLINE uint32_t negative(const Ints (&group)[kGroupSize / kLanes]) {
    Ints bits{};
    MSTKNN_UNROLL for (int k = 0; k < kGroupSize / kLanes; ++k) {
      bits |= (group[k] >> 31) & (Ints{1, 2, 4, 8} << k * kLanes);
    }
    return vaddvq_u32(uint32x4_t(bits));
  }
};

#include "search/kernels/body.h"

}  // namespace
}  // namespace mstknn
MSTKNN_END_TARGET
#endif

const mstknn::Kernel* mstknn::arm_kernel() {
#ifdef __aarch64__
  [[maybe_unused]] static constexpr Kernel kernel{"arm-dotprod", nullptr, search_tiles, scan};
#if defined(__ARM_FEATURE_DOTPROD)  // the compiler's baseline has it, as on Apple silicon
  return &kernel;
#elif defined(__linux__)
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) return &kernel;
#endif
#endif
  return nullptr;
}
