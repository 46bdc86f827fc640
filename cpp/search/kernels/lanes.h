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
MSTKNN_INLINE Ints magnitude(Ints ints) { return ints < 0 ? -ints : ints; }

template <class Register>
MSTKNN_INLINE Register larger(Register a, Register b) {
  return a > b ? a : b;
}

MSTKNN_INLINE uint32_t not_negative(const Ints (&group)[kGroupRegisters]) {
  return ~Isa::negative(group);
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

template <int kFirst, class Register, size_t... kLane>
MSTKNN_INLINE Register every_other(Register a, Register b, std::index_sequence<kLane...>) {
  return __builtin_shufflevector(a, b, (2 * kLane + kFirst)...);
}

// The even (0) or the odd (1) lanes of two registers.
template <int kFirst, class Register>
MSTKNN_INLINE Register every_other(Register a, Register b) {
  return every_other<kFirst>(a, b, std::make_index_sequence<kLanes>{});
}

MSTKNN_INLINE void transpose(Floats (&square)[kLanes]) {
  MSTKNN_UNROLL for (int step = 1; step < kLanes; step *= 2) {
    Floats next[kLanes];
    MSTKNN_UNROLL for (int i = 0; i < kLanes / 2; ++i) {
      next[i] = every_other<0>(square[2 * i], square[2 * i + 1]);
      next[kLanes / 2 + i] = every_other<1>(square[2 * i], square[2 * i + 1]);
    }
    MSTKNN_UNROLL for (int i = 0; i < kLanes; ++i) square[i] = next[i];
  }
}

// In each lane, the sum of one register's lanes. It overwrites them.
MSTKNN_INLINE Ints sum_each(Ints (&sums)[kLanes]) {
  MSTKNN_UNROLL for (int count = kLanes / 2; count > 0; count /= 2) {
    MSTKNN_UNROLL for (int i = 0; i < count; ++i) {
      const Ints a = sums[2 * i], b = sums[2 * i + 1];
      sums[i] = every_other<0>(a, b) + every_other<1>(a, b);
    }
  }
  return sums[0];
}

// Lane i gets the largest lane of register i, of no more than kCount registers. Other lanes repeat
// those.
template <int kCount>
MSTKNN_INLINE Floats largest_of_each(Floats* values) {
  MSTKNN_UNROLL for (int count = kLanes / 2; count > 0; count /= 2) {
    const int left = std::max(count * std::min(kCount, kLanes) / kLanes, 1);
    const bool is_last = count * kCount < kLanes;
    MSTKNN_UNROLL for (int i = 0; i < left; ++i) {
      const Floats a = values[2 * i], b = is_last ? a : values[2 * i + 1];
      values[i] = larger(every_other<0>(a, b), every_other<1>(a, b));
    }
  }
  return values[0];
}

constexpr int kFewestQuads = kMinDims / kQuadDims;

// The length of the codes. The shortest, kFixedQuads > 0, gets fully unrolled loops.
template <int kFixedQuads>
struct Length {
  int any_quads;

  MSTKNN_INLINE int quads() const { return kFixedQuads ? kFixedQuads : any_quads; }
  MSTKNN_INLINE int dims() const { return quads() * kQuadDims; }

  MSTKNN_INLINE int slices() const { return (dims() + kSliceDims - 1) / kSliceDims; }

  // The row `index` places after another.
  MSTKNN_INLINE Row row(Row first, int64_t index) const {
    return {first.code + index * dims(), first.biases + index * slices()};
  }

  MSTKNN_INLINE const Quad* panel(const Cell& cell, int group) const {
    return cell.panels + int64_t(group) * quads() * kGroupSize;
  }

  // dots[r][k] = rows[r] times the k-th register of lanes of a panel that is kWidth lanes wide.
  template <int kWidth, int kRows, int kRegisters>
  MSTKNN_INLINE void multiply(const Row (&rows)[kRows], const Quad* panel,
                              Ints (&dots)[kRows][kRegisters]) const {
    constexpr int kSliceQuads = kSliceDims / kQuadDims;
    // Loads are cheap. Hoisting a panel out of the caller's loop would only spill it.
    asm volatile("" : "+r"(panel));
    MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
      MSTKNN_UNROLL for (int k = 0; k < kRegisters; ++k) dots[r][k] = Ints{};
    }
    for (int begin = 0; begin < quads(); begin += kSliceQuads) {
      Isa::Sum sums[kRows][kRegisters];
      MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
        MSTKNN_UNROLL for (int k = 0; k < kRegisters; ++k) {
          sums[r][k] = Isa::Sum(splat(rows[r].biases[begin / kSliceQuads]));
        }
      }
      const int64_t end = std::min(begin + kSliceQuads, quads());
      MSTKNN_UNROLL_BY(4) for (int64_t quad = begin; quad < end; ++quad) {
        Ints left[kRows];
        MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) left[r] =
            splat(load<Quad>(rows[r].code + quad * kQuadDims));
        MSTKNN_UNROLL for (int k = 0; k < kRegisters; ++k) {
          const Ints lanes = load<Ints>(panel + quad * kWidth + k * kLanes);
          MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
            sums[r][k] = Isa::multiply_add(sums[r][k], lanes, left[r]);
          }
        }
      }
      MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
        MSTKNN_UNROLL for (int k = 0; k < kRegisters; ++k) dots[r][k] += Isa::widen(sums[r][k]);
      }
    }
  }
};
