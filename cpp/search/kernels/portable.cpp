#include "search/kernels/target.h"

namespace mstknn {
namespace {

// The compiler's generic vectors. A slice is summed in two int16 halves a lane.
struct Isa {
  static constexpr int kLanes = 4, kRows = 1;
  using Ints = int32_t __attribute__((vector_size(16)));
  using Floats = float __attribute__((vector_size(16)));
  using Shorts = int16_t __attribute__((vector_size(16)));

  static MSTKNN_INLINE Ints multiply_add(Ints sum, Ints lanes, Ints quad) {
    const auto a = Shorts(lanes), b = Shorts(quad);
    return Ints(Shorts(sum) + (a >> 8) * (b >> 8) + (a << 8 >> 8) * (b << 8 >> 8));
  }
  static MSTKNN_INLINE Ints widen(Ints sum) { return (sum >> 16) + (sum << 16 >> 16); }
  static MSTKNN_INLINE uint32_t negative(Ints ints) {
    const Ints bits = (ints >> 31) & Ints{1, 2, 4, 8};
    return uint32_t(bits[0] | bits[1] | bits[2] | bits[3]);
  }
};

#include "search/kernels/body.h"

}  // namespace

const Kernel* portable_kernel() {
  static constexpr Kernel kernel{"portable", nullptr, meet_tiles, sift};
  return &kernel;
}

}  // namespace mstknn
