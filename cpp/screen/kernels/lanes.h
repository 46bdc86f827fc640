// Register arithmetic over `Isa`, with a node in each lane. Part of body.h.

constexpr int kLanes = Isa::kLanes;
using Ints = Isa::Ints;
using Shorts = Isa::Shorts;
using Floats = float __attribute__((vector_size(4 * kLanes)));
using Doubles = double __attribute__((vector_size(8 * kLanes)));
using Words = uint32_t __attribute__((vector_size(4 * kLanes)));
using Lanes = uint32_t;  // a bit for each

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

template <size_t... kLane>
MSTKNN_INLINE Ints add_neighbours(Ints a, Ints b, std::index_sequence<kLane...>) {
  return __builtin_shufflevector(a, b, (2 * kLane)...) +
         __builtin_shufflevector(a, b, (2 * kLane + 1)...);
}

// The sums of neighbouring lanes: those of `a`, and then those of `b`.
MSTKNN_INLINE Ints add_neighbours(Ints a, Ints b) {
  return add_neighbours(a, b, std::make_index_sequence<kLanes>{});
}

// Lane i of the result is the sum of the lanes of registers[i], for each of the kCount.
template <int kCount, int kTerms = kLanes>
MSTKNN_INLINE Ints sums_of_lanes(const Ints (&registers)[kCount]) {
  if constexpr (kTerms == 1) {
    return registers[0];
  } else {
    constexpr int kHalf = (kCount + 1) / 2;
    Ints halved[kHalf];
    MSTKNN_UNROLL for (int i = 0; i < kHalf; ++i) {
      halved[i] = add_neighbours(registers[2 * i], registers[(2 * i + 1) % kCount]);
    }
    return sums_of_lanes<kHalf, kTerms / 2>(halved);
  }
}

// Compilers would gather or scatter whole registers, which is slower than one lane at a time.
MSTKNN_INLINE uint64_t unvectorised(uint32_t index) {
  uint64_t place = index;
  asm("" : "+r"(place));
  return place;
}

// Removes the lowest bit, and returns its place.
template <class Bits>
MSTKNN_INLINE int pop_lowest(Bits& bits) {
  const int place = std::countr_zero(bits);
  bits &= bits - 1;
  return place;
}

// Writes first + i for each bit i, and a few entries of no meaning after them, so that the usual
// word takes no branch that is hard to foresee. Returns the new end.
MSTKNN_INLINE int32_t* append_bits(uint64_t bits, int32_t first, int32_t* out) {
  int32_t* end = out + std::popcount(bits);
  do {
    MSTKNN_UNROLL for (int i = 0; i < 4; ++i, bits &= bits - 1) {
      *out++ = int32_t(unvectorised(first + std::countr_zero(bits | uint64_t{1} << 63)));
    }
  } while (bits);
  return end;
}
