// Compiles kernels/body.h for each instruction set, as search/kernels/target.h describes.
//
// `Isa` provides:
//   kLanes                           32-bit lanes in a register, which `Ints` and `Shorts` are
//   kSortLevels                      a sort holds 2 to this power of registers at once
//   kLargestCode, kCodeOffset        a node's codes lie within the first of the second
//   multiply_add(sum, node, shuffle) adds the products of the four bytes of each lane
//   signs(register)                  the sign bits of the lanes

#include "screen/sweep.h"

#include <numeric>
#include <optional>

#include "screen/tasks.h"
#include "search/kernels/target.h"

#if defined(__x86_64__) && !defined(MSTKNN_EMULATED_TARGET)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace mstknn {
namespace {

#ifdef __x86_64__
MSTKNN_BEGIN_TARGET("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,bmi,bmi2,popcnt")
namespace avx512 {
struct Isa {
  static constexpr int kLanes = 16, kSortLevels = 4, kLargestCode = 127, kCodeOffset = 128;
  using Ints = int32_t __attribute__((vector_size(64)));
  using Shorts = int16_t __attribute__((vector_size(64)));

  static MSTKNN_INLINE Ints multiply_add(Ints sum, Ints node, Ints shuffle) {
    return Ints(_mm512_dpbusd_epi32(__m512i(sum), __m512i(node), __m512i(shuffle)));
  }
  static MSTKNN_INLINE uint32_t signs(Ints ints) { return _mm512_movepi32_mask(__m512i(ints)); }
  static MSTKNN_INLINE uint32_t signs(Shorts shorts) {
    return _mm512_movepi16_mask(__m512i(shorts));
  }
};
#include "screen/kernels/body.h"
}  // namespace avx512
MSTKNN_END_TARGET

MSTKNN_BEGIN_TARGET("avx2,bmi,bmi2,popcnt")
namespace avx2 {
struct Isa {
  // With codes of seven bits, a sum of two products cannot saturate.
  static constexpr int kLanes = 8, kSortLevels = 3, kLargestCode = 63, kCodeOffset = 64;
  using Ints = int32_t __attribute__((vector_size(32)));
  using Shorts = int16_t __attribute__((vector_size(32)));

  static MSTKNN_INLINE Ints multiply_add(Ints sum, Ints node, Ints shuffle) {
    const __m256i halves = _mm256_maddubs_epi16(__m256i(node), __m256i(shuffle));
    return sum + Ints(_mm256_madd_epi16(halves, _mm256_set1_epi16(1)));
  }
  static MSTKNN_INLINE uint32_t signs(Ints ints) { return _mm256_movemask_ps(__m256(ints)); }
  static MSTKNN_INLINE uint32_t signs(Shorts shorts) {
    const auto both = __m256i(shorts);
    return _mm_movemask_epi8(
        _mm_packs_epi16(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1)));
  }
};
#include "screen/kernels/body.h"
}  // namespace avx2
MSTKNN_END_TARGET
#endif

#ifdef __aarch64__
#ifdef __clang__
MSTKNN_BEGIN_TARGET("dotprod")
#else
MSTKNN_BEGIN_TARGET("arch=armv8.2-a+dotprod")
#endif
namespace arm {
struct Isa {
  static constexpr int kLanes = 4, kSortLevels = 4, kLargestCode = 127, kCodeOffset = 0;
  using Ints = int32_t __attribute__((vector_size(16)));
  using Shorts = int16_t __attribute__((vector_size(16)));

  static MSTKNN_INLINE Ints multiply_add(Ints sum, Ints node, Ints shuffle) {
    return Ints(vdotq_s32(int32x4_t(sum), int8x16_t(node), int8x16_t(shuffle)));
  }
  static MSTKNN_INLINE uint32_t signs(Ints ints) {
    return vaddvq_u32(uint32x4_t((ints >> 31) & Ints{1, 2, 4, 8}));
  }
  static MSTKNN_INLINE uint32_t signs(Shorts shorts) {
    return vaddvq_u16(uint16x8_t((shorts >> 15) & Shorts{1, 2, 4, 8, 16, 32, 64, 128}));
  }
};
#include "screen/kernels/body.h"
}  // namespace arm
MSTKNN_END_TARGET
#endif

namespace portable {
struct Isa {
  static constexpr int kLanes = 4, kSortLevels = 3, kLargestCode = 127, kCodeOffset = 0;
  using Ints = int32_t __attribute__((vector_size(16)));
  using Shorts = int16_t __attribute__((vector_size(16)));

  static MSTKNN_INLINE Ints multiply_add(Ints sum, Ints node, Ints shuffle) {
    const auto a = Shorts(node), b = Shorts(shuffle);
    const auto halves = Ints((a >> 8) * (b >> 8) + (a << 8 >> 8) * (b << 8 >> 8));
    return sum + (halves >> 16) + (halves << 16 >> 16);
  }
  static MSTKNN_INLINE uint32_t signs(Ints ints) {
    const Ints bits = (ints >> 31) & Ints{1, 2, 4, 8};
    return uint32_t(bits[0] | bits[1] | bits[2] | bits[3]);
  }
  static MSTKNN_INLINE uint32_t signs(Shorts shorts) {
    const auto bits = Ints((shorts >> 15) & Shorts{1, 2, 4, 8, 16, 32, 64, 128});
    const int32_t halves = bits[0] | bits[1] | bits[2] | bits[3];
    return uint8_t(halves | halves >> 16);
  }
};
#include "screen/kernels/body.h"
}  // namespace portable

auto sweep_tasks_of([[maybe_unused]] const Kernel& kernel) {
#if defined(__x86_64__)
  if (&kernel == avx512_kernel()) return avx512::sweep_tasks;
  if (&kernel == avx2_kernel()) return avx2::sweep_tasks;
#elif defined(__aarch64__)
  if (&kernel == arm_kernel()) return arm::sweep_tasks;
#endif
  return portable::sweep_tasks;
}

}  // namespace

Findings sweep_nodes(const Sweep& sweep, const Request& request, std::string_view kernel,
                     Workers& workers) {
  const auto sweep_tasks = sweep_tasks_of(kernel_named(kernel));
  Tasks tasks(sweep.statistic.nodes.numbering, request.ids, request.marks != nullptr);
  const int64_t threads = std::min<int64_t>(workers.threads(), tasks.size());
  double* maxima = request.tail.maxima;
  Findings all(kByFold + sweep.folds.count);
  std::vector shares(threads, all);
  std::vector own_maxima(threads, std::vector(maxima, maxima + sweep.shuffles.count));
  workers.for_each(threads, [&](int64_t thread) {
    Request own = request;
    own.tail.maxima = own_maxima[thread].data();
    sweep_tasks(sweep, own, tasks, shares[thread], workers);
  });

  for (int64_t thread = 0; thread < threads; ++thread) {
    all.add(shares[thread]);
    for (int s = 0; s < sweep.shuffles.count; ++s) {
      maxima[s] = std::max(maxima[s], own_maxima[thread][s]);
    }
  }
  return all;
}

}  // namespace mstknn
