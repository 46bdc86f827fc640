// The pairs that the filter lets through get their true distance. Part of body.h.

// exact_dot, or an instruction set's faster way to the same number.
template <class Set>
MSTKNN_INLINE int64_t vector_dot(const int32_t* left, const int32_t* right, int samples) {
  if constexpr (requires { Set::long_dot(left, right, samples); }) {
    return Set::long_dot(left, right, samples);
  } else {
    return exact_dot(left, right, samples);
  }
}

template <class Set>
MSTKNN_INLINE void insert(Entry* list, int q, Entry entry) {
  if constexpr (requires { Set::offer(list, q, entry); }) {
    Set::offer(list, q, entry);
  } else {
    offer(list, q, entry);
  }
}

MSTKNN_INLINE int32_t short_dot(const int16_t* left, const int16_t* right, int64_t width) {
  int32_t dot = 0;
  for (int64_t i = 0; i < width / (2 * kMaxLanes) * (2 * kMaxLanes); ++i) dot += left[i] * right[i];
  return dot;
}

// Pairs wait here in batches, so that their vectors and lists can be fetched ahead of use.
class Rescorer {
 public:
  Rescorer(TileView& first, TileView& second, bool absolute, const Workers& workers)
      : views_{&first, &second}, absolute_(absolute), workers_(workers) {}

  // Adds the pairs of `node` with the nodes `first_lane + i`, for each bit i of the mask. Nodes are
  // counted from the start of their tile, and `side` says which tile `node` is in.
  MSTKNN_INLINE void add(int side, int32_t node, int32_t first_lane, uint32_t mask) {
    for (; mask; mask &= mask - 1) {
      nodes_[side][count_] = node;
      nodes_[!side][count_++] = first_lane + std::countr_zero(mask);
    }
    if (count_ >= kBatch) flush();
  }

  MSTKNN_NOINLINE void flush() {
    workers_.checkpoint();
    if (count_ == 0) return;
    measure();
    deliver(0);
    deliver(1);
    count_ = 0;
  }

 private:
  static constexpr int kBatch = 128, kCapacity = kBatch + kGroupSize;

  MSTKNN_INLINE void measure() {
    const Tile &left = *views_[0]->tile, &right = *views_[1]->tile;
    const Block &a = left.packed->block, &b = right.packed->block;
    const int samples = a.shape.samples;
    const int16_t* shorts[] = {left.packed->short_vectors(), right.packed->short_vectors()};
    const int64_t width = left.packed->short_width();
    const bool are_short = shorts[0] && shorts[1];
    for (int side = 0; side < 2; ++side) {
      const Tile& tile = *views_[side]->tile;
      const Block& block = tile.packed->block;
      for (int i = 0; i < count_; ++i) {
        const int64_t node = tile.first() + nodes_[side][i];
        if (!are_short) {
          __builtin_prefetch(block.vectors + node * samples);
          __builtin_prefetch(block.vectors + (node + 1) * samples - 1);
        }
        __builtin_prefetch(tile.lists.of(node + 1) - 1);
        squares_[side][i] = block.squares[node];
        ids_[side][i] = block.ids[node];
      }
    }
    for (int i = 0; i < count_; ++i) {
      const int64_t x = left.first() + nodes_[0][i], y = right.first() + nodes_[1][i];
      dots_[i] = double(
          are_short ? short_dot(shorts[0] + x * width, shorts[1] + y * width, width)
                    : vector_dot<Isa>(a.vectors + x * samples, b.vectors + y * samples, samples));
    }
    for (int i = 0; i < count_; ++i) {
      distances_[i] = distance(dots_[i], squares_[0][i], squares_[1][i], absolute_);
    }
  }

  MSTKNN_INLINE void deliver(int side) {
    TileView& view = *views_[side];
    Tile& tile = *view.tile;
    const std::lock_guard lock(tile.mutex);
    // Most offers are declined, unpredictably, so those are weeded out without a branch.
    int hopeful[kCapacity], hopefuls = 0;
    for (int i = 0; i < count_; ++i) {
      hopeful[hopefuls] = i;
      const Entry entry = make_entry(distances_[i], ids_[!side][i]);
      hopefuls += entry < tile.lists.last(tile.first() + nodes_[side][i]);
    }
    for (int k = 0; k < hopefuls; ++k) {
      const int i = hopeful[k], node = nodes_[side][i];
      const Entry entry = make_entry(distances_[i], ids_[!side][i]);
      insert<Isa>(tile.lists.of(tile.first() + node), tile.lists.q, entry);
    }
    for (int k = 0; k < hopefuls; ++k) {
      const int node = nodes_[side][hopeful[k]];
      view.set_search_radius(node,
                             tile.search_radii[node] = tile.search_radius(tile.first() + node));
    }
  }

  TileView* views_[2];
  bool absolute_;
  const Workers& workers_;
  int count_ = 0;
  int32_t nodes_[2][kCapacity], ids_[2][kCapacity];
  double squares_[2][kCapacity], dots_[kCapacity];
  float distances_[kCapacity];
};
