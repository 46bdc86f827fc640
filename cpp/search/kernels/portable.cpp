#include "search/kernels/target.h"

namespace mstknn {
namespace {

// The compiler's generic vectors. A slice is summed in two int16 halves a lane.
struct Isa {
  static constexpr int kLanes = 4, kRows = 1;
  using Ints = int32_t __attribute__((vector_size(16)));
  using Floats = float __attribute__((vector_size(16)));
  using Sum = int16_t __attribute__((vector_size(16)));

  static MSTKNN_INLINE Sum multiply_add(Sum sum, Ints lanes, Ints quad) {
    const auto a = Sum(lanes), b = Sum(quad);
    return sum + (a >> 8) * (b >> 8) + (a << 8 >> 8) * (b << 8 >> 8);
  }
  static MSTKNN_INLINE Ints widen(Sum sum) { return (Ints(sum) >> 16) + (Ints(sum) << 16 >> 16); }
  static MSTKNN_INLINE uint32_t negative(const Ints (&group)[kGroupSize / kLanes]) {
    Ints bits{};
    MSTKNN_UNROLL for (int k = 0; k < kGroupSize / kLanes; ++k) {
      bits |= (group[k] >> 31) & (Ints{1, 2, 4, 8} << k * kLanes);
    }
    return uint32_t(bits[0] | bits[1] | bits[2] | bits[3]);
  }
};

#include "search/kernels/body.h"

}  // namespace

const Kernel* portable_kernel() {
  static constexpr Kernel kernel{"portable", nullptr, search_tiles, scan};
  return &kernel;
}

}  // namespace mstknn
