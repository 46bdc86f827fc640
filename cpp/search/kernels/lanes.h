// Register arithmetic over `Isa`, and the product of rows with a panel. Part of body.h.

using Ints = Isa::Ints;
using Floats = Isa::Floats;
constexpr int kLanes = Isa::kLanes;
constexpr int kGroupRegisters = kGroupSize / kLanes;
constexpr int kCentreRegisters = divide_up(kCellGroups, kLanes);

template <class Register>
MSTKNN_INLINE Register load(const void* from) {
  Register value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class Register>
MSTKNN_INLINE void store(void* to, Register value) {
  std::memcpy(to, &value, sizeof value);
}

MSTKNN_INLINE Ints splat(int32_t value) { return value - Ints{}; }
MSTKNN_INLINE Floats splat(float value) { return value - Floats{}; }
MSTKNN_INLINE Floats to_floats(Ints ints) { return __builtin_convertvector(ints, Floats); }
MSTKNN_INLINE Ints to_ints(Floats floats) { return __builtin_convertvector(floats, Ints); }
MSTKNN_INLINE Ints magnitude(Ints ints) { return ints < 0 ? -ints : ints; }

template <class Register>
MSTKNN_INLINE Register larger(Register a, Register b) {
  return a > b ? a : b;
}

MSTKNN_INLINE uint32_t not_negative(Ints ints) {
  return Isa::negative(ints) ^ ((1u << kLanes) - 1);
}

template <int kStep, class Register, size_t... kLane>
MSTKNN_INLINE Register swap_lanes(Register value, std::index_sequence<kLane...>) {
  return __builtin_shufflevector(value, value, (kLane ^ kStep)...);
}

template <int kStep = kLanes / 2, class Register>
MSTKNN_INLINE auto largest_lane(Register value) {
  if constexpr (kStep == 0) {
    return value[0];
  } else {
    const Register other = swap_lanes<kStep>(value, std::make_index_sequence<kLanes>{});
    return largest_lane<kStep / 2>(larger(value, other));
  }
}

constexpr int kFewestQuads = kMinDims / kQuadDims;

// The length of the codes. The shortest, kFixedQuads > 0, gets fully unrolled loops.
template <int kFixedQuads>
struct Length {
  int any_quads;

  MSTKNN_INLINE int quads() const { return kFixedQuads ? kFixedQuads : any_quads; }
  MSTKNN_INLINE int dims() const { return quads() * kQuadDims; }

  MSTKNN_INLINE const Quad* panel(const Cell& cell, int group) const {
    return cell.panels + int64_t(group) * quads() * kGroupSize;
  }

  // dots[r][k] = rows[r] times the k-th register of lanes of a panel that is kWidth lanes wide.
  template <int kWidth, int kRows, int kRegisters>
  MSTKNN_INLINE void multiply(const Row (&rows)[kRows], const Quad* panel,
                              Ints (&dots)[kRows][kRegisters]) const {
    constexpr int kSliceQuads = kSliceDims / kQuadDims;
    MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
      MSTKNN_UNROLL for (int k = 0; k < kRegisters; ++k) dots[r][k] = Ints{};
    }
    for (int begin = 0; begin < quads(); begin += kSliceQuads) {
      Ints sums[kRows][kRegisters];
      MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
        MSTKNN_UNROLL for (int k = 0; k < kRegisters; ++k) {
          sums[r][k] = splat(rows[r].biases[begin / kSliceQuads]);
        }
      }
      const int64_t end = std::min(begin + kSliceQuads, quads());
      for (int64_t quad = begin; quad < end; ++quad) {
        MSTKNN_UNROLL for (int k = 0; k < kRegisters; ++k) {
          const Ints lanes = load<Ints>(panel + quad * kWidth + k * kLanes);
          MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
            const Ints left = splat(load<Quad>(rows[r].code + quad * kQuadDims));
            sums[r][k] = Isa::multiply_add(sums[r][k], lanes, left);
          }
        }
      }
      MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
        MSTKNN_UNROLL for (int k = 0; k < kRegisters; ++k) dots[r][k] += Isa::widen(sums[r][k]);
      }
    }
  }
};
