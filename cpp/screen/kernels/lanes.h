// Register arithmetic over `Isa`, with a node in each lane. Part of body.h.

constexpr int kLanes = Isa::kLanes;
using Ints = Isa::Ints;
using Floats = float __attribute__((vector_size(4 * kLanes)));
using Doubles = double __attribute__((vector_size(8 * kLanes)));
using Lanes = uint32_t;  // a bit for each

template <class Register>
MSTKNN_INLINE Register load(const void* from) {
  Register value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

MSTKNN_INLINE Ints splat(int32_t value) { return value - Ints{}; }
MSTKNN_INLINE Floats splat(float value) { return value - Floats{}; }
MSTKNN_INLINE Floats to_floats(Ints ints) { return __builtin_convertvector(ints, Floats); }
MSTKNN_INLINE Ints to_ints(Floats floats) { return __builtin_convertvector(floats, Ints); }
MSTKNN_INLINE Ints magnitude(Ints ints) { return ints < 0 ? -ints : ints; }
MSTKNN_INLINE Floats magnitude(Floats floats) { return Floats(Ints(floats) & INT32_MAX); }
MSTKNN_INLINE Ints larger(Ints a, Ints b) { return a > b ? a : b; }
MSTKNN_INLINE Floats larger(Floats a, Floats b) { return a > b ? a : b; }
MSTKNN_INLINE Lanes lanes_where(Ints comparison) { return Isa::signs(comparison); }

// The square root; 0 for what is negative.
MSTKNN_INLINE Floats root(Floats squares) {
  float roots[kLanes];
  squares = larger(squares, Floats{});
  std::memcpy(roots, &squares, sizeof roots);
  MSTKNN_UNROLL_BY(1) for (float& value : roots) value = __builtin_sqrtf(value);
  return load<Floats>(roots);
}

template <int kStep, size_t... kLane>
MSTKNN_INLINE Ints swap_lanes(Ints value, std::index_sequence<kLane...>) {
  return __builtin_shufflevector(value, value, (kLane ^ kStep)...);
}

template <int kStep = kLanes / 2>
MSTKNN_INLINE int32_t sum_of_lanes(Ints value) {
  if constexpr (kStep == 0) {
    return value[0];
  } else {
    return sum_of_lanes<kStep / 2>(value +
                                   swap_lanes<kStep>(value, std::make_index_sequence<kLanes>{}));
  }
}

// Removes the lowest bit, and returns its place.
template <class Bits>
MSTKNN_INLINE int pop_lowest(Bits& bits) {
  const int place = std::countr_zero(bits);
  bits &= bits - 1;
  return place;
}
