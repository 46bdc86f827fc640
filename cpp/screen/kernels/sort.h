// A sorting network that sorts every lane at once: Batcher's odd-even merge for as many keys as the
// registers hold, and then bitonic merges, several levels between a load and a store. Part of
// body.h.

constexpr int kHeld = 1 << Isa::kSortLevels;

MSTKNN_INLINE void put_in_order(Ints& low, Ints& high) {
  const Ints least = low < high ? low : high;
  high = larger(low, high);
  low = least;
}

// Merges the two sorted halves of keys[kFirst], keys[kFirst + kStep], ... before keys[kEnd].
template <int kFirst, int kEnd, int kStep>
MSTKNN_INLINE void merge_held(Ints (&keys)[kHeld]) {
  if constexpr (kFirst + 2 * kStep >= kEnd) {
    put_in_order(keys[kFirst], keys[kFirst + kStep]);
  } else {
    merge_held<kFirst, kEnd, 2 * kStep>(keys);
    merge_held<kFirst + kStep, kEnd, 2 * kStep>(keys);
    MSTKNN_UNROLL for (int i = kFirst + kStep; i < kEnd - kStep; i += 2 * kStep) {
      put_in_order(keys[i], keys[i + kStep]);
    }
  }
}

template <int kFirst, int kEnd>
MSTKNN_INLINE void sort_held(Ints (&keys)[kHeld]) {
  if constexpr (kEnd - kFirst > 1) {
    sort_held<kFirst, (kFirst + kEnd) / 2>(keys);
    sort_held<(kFirst + kEnd) / 2, kEnd>(keys);
    merge_held<kFirst, kEnd, 1>(keys);
  }
}

// The next kLevels levels of a bitonic merge, in each block of `size` keys. In the first level of a
// merge, each key of a block's lower half meets its mirror image in the upper.
template <int kLevels, bool kIsFirst>
void merge_levels(Ints* keys, int count, int size) {
  constexpr int kHalf = 1 << (kLevels - 1);
  const int64_t stride = size >> kLevels;
  for (int block = 0; block + (kIsFirst ? size / 2 : 0) < count; block += size) {
    for (int offset = 0; offset < stride; ++offset) {
      Ints* lower = keys + block + offset;
      Ints* upper = keys + block + size / 2 + (kIsFirst ? stride - 1 - offset : offset);
      Ints held[2 * kHalf];
      MSTKNN_UNROLL for (int i = 0; i < kHalf; ++i) {
        held[i] = lower[i * stride];
        held[kHalf + i] = upper[i * stride];
      }
      MSTKNN_UNROLL for (int level = 0; level < kLevels; ++level) {
        const int flipped = kIsFirst && level == 0 ? 2 * kHalf - 1 : kHalf >> level;
        MSTKNN_UNROLL for (int i = 0; i < 2 * kHalf; ++i) {
          if (i < (i ^ flipped)) put_in_order(held[i], held[i ^ flipped]);
        }
      }
      MSTKNN_UNROLL for (int i = 0; i < kHalf; ++i) {
        lower[i * stride] = held[i];
        upper[i * stride] = held[kHalf + i];
      }
    }
  }
}

template <int kMost = Isa::kSortLevels>
MSTKNN_INLINE void start_merge(Ints* keys, int count, int size, int levels) {
  if constexpr (kMost > 0) {
    if (levels == kMost) return merge_levels<kMost, true>(keys, count, size);
    start_merge<kMost - 1>(keys, count, size, levels);
  }
}

// How many keys a sort overwrites.
inline int room_to_sort(int count) { return std::max(kHeld, int(std::bit_ceil(unsigned(count)))); }

void sort_lanes(Ints* keys, int count) {
  const int room = room_to_sort(count);
  for (int i = count; i < room; ++i) keys[i] = splat(INT32_MAX);
  for (int block = 0; block < count; block += kHeld) {
    Ints held[kHeld];
    MSTKNN_UNROLL for (int i = 0; i < kHeld; ++i) held[i] = keys[block + i];
    sort_held<0, kHeld>(held);
    MSTKNN_UNROLL for (int i = 0; i < kHeld; ++i) keys[block + i] = held[i];
  }
  for (int size = 2 * kHeld; size <= room; size *= 2) {
    const int odd_levels = (std::countr_zero(unsigned(size)) - 1) % Isa::kSortLevels + 1;
    start_merge(keys, count, size, odd_levels);
    for (int part = size >> odd_levels; part > 1; part /= kHeld) {
      merge_levels<Isa::kSortLevels, false>(keys, count, part);
    }
  }
}
