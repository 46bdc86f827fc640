// Pruning by slabs: which nodes of one cell need to see which groups of another. Part of body.h.
//
// Take cells with centres a and b, and let w = b - a. A code x of the first *leans* towards the
// second by x.w, and a code y of the second leans back by -y.w. Their distance is at least
// -(lean(x) + lean(y)) / |w|, so the pair matters only if
//
//     lean(x) + lean(y) + |w| * max(reach(x), reach(y)) >= 0.
//
// With y's terms replaced by their largest values over its cell, that is a test of x alone, at the
// price of one product a node. Survivors take the test again, with b the centre of each group.
// A slab touches its cell wherever it faces, whereas in 16 dimensions a box is mostly corners.
//
// Under an absolute distance the second cell is also tried negated, with `sign` -1.

// The largest lean of some nodes, bare and with |w| * reach added.
template <class Number>
struct Front {
  Number lean, reaching;
};

// Not negative if a node with this lean and |w| * reach may matter to a node behind the front.
template <class Number>
MSTKNN_INLINE Floats slab_margin(Floats lean, Floats reach, const Front<Number>& other) {
  return lean + larger(reach + other.lean, other.reaching - Floats{});
}

constexpr float kNowhere = -1e30f;

// One cell, seen from the centre of the other.
struct alignas(64) Facing {
  int32_t dots[kCellSize];  // each code's product with that centre
  uint32_t survivors[kCellGroups];

  template <class Length>
  MSTKNN_INLINE void project(const Cell& cell, Row centre, Length length) {
    for (int group = 0; group < kCellGroups; ++group) {
      Ints products[1][kGroupRegisters];
      length.template multiply<kGroupSize>({centre}, length.panel(cell, group), products);
      MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
        store(dots + group * kGroupSize + k * kLanes, products[0][k]);
      }
    }
  }

  template <int kSign>
  MSTKNN_INLINE Floats leans(const int32_t* along, int first) const {
    return to_floats(kSign * load<Ints>(dots + first) - load<Ints>(along + first));
  }

  template <int kSign>
  MSTKNN_INLINE Front<float> front(const CellView& view, float width) const {
    Floats lean[2] = {splat(kNowhere), splat(kNowhere)}, reaching[2] = {lean[0], lean[0]};
    for (int first = 0; first < kCellSize; first += 2 * kLanes) {
      MSTKNN_UNROLL for (int k = 0; k < 2; ++k) {
        const int i = first + k * kLanes;
        const Floats here = leans<kSign>(view.cell.along_cell, i);
        lean[k] = larger(lean[k], here);
        reaching[k] = larger(reaching[k], here + width * load<Floats>(view.reaches + i));
      }
    }
    return {largest_lane(larger(lean[0], lean[1])), largest_lane(larger(reaching[0], reaching[1]))};
  }

  // Adds the nodes that may matter to the other cell to the survivors.
  template <int kSign>
  MSTKNN_INLINE void mark(const CellView& view, float width, Front<float> other) {
    for (int group = 0; group < kCellGroups; ++group) {
      uint32_t mask = 0;
      MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
        const int i = group * kGroupSize + k * kLanes;
        const Floats reach = width * load<Floats>(view.reaches + i);
        const Floats margin = slab_margin(leans<kSign>(view.cell.along_cell, i), reach, other);
        mask |= not_negative(Ints(margin)) << (k * kLanes);
      }
      survivors[group] |= mask;
    }
  }

  MSTKNN_INLINE int count() const {
    int total = 0;
    for (const uint32_t mask : survivors) total += std::popcount(mask);
    return total;
  }
};

// The outcome: the nodes of one cell that survive, and the groups of the other that each needs.
struct alignas(64) Shortlist {
  uint32_t needs[kCellGroups][kCentreLanes];  // bit i of [word][group] is for nodes[32 * word + i]
  uint16_t nodes[kCellSize];
  int count;
  bool swapped;  // the nodes are the second cell's, and the groups the first's
};

template <int kSign, class Length>
MSTKNN_INLINE void prune_groups(const CellView& near, const CellView& far, const Facing& facing,
                                Length length, Shortlist& out) {
  Ints centre_dots[1][kCentreRegisters];
  length.template multiply<kCentreLanes>({near.cell.centre}, far.cell.centre_panel, centre_dots);
  alignas(64) float widths[kCentreRegisters * kLanes],
      leans[kCentreRegisters * kLanes] = {}, reachings[kCentreRegisters * kLanes] = {};
  MSTKNN_UNROLL for (int k = 0; k < kCentreRegisters; ++k) {
    const Ints squares = load<Ints>(far.cell.group_square + k * kLanes) + near.cell.centre_square;
    store(widths + k * kLanes, to_floats(squares - 2 * kSign * centre_dots[0][k]));
  }
  for (float& width : widths) width = std::sqrt(width);

  for (int group = 0; group < kCellGroups; ++group) {
    Floats lean = splat(kNowhere), reaching = lean;
    MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
      const int i = group * kGroupSize + k * kLanes;
      const Floats here = facing.leans<kSign>(far.cell.along_group, i);
      lean = larger(lean, here);
      reaching = larger(reaching, here + widths[group] * load<Floats>(far.reaches + i));
    }
    leans[group] = largest_lane(lean);
    reachings[group] = largest_lane(reaching);
  }

  for (int i = 0; i < out.count; ++i) {
    const int node = out.nodes[i];
    Ints dots[1][kCentreRegisters];
    length.template multiply<kCentreLanes>({near.row(node)}, far.cell.centre_panel, dots);
    MSTKNN_UNROLL for (int k = 0; k < kCentreRegisters; ++k) {
      const int group = k * kLanes;
      const Floats margin =
          slab_margin(to_floats(kSign * dots[0][k] - near.cell.along_cell[node]),
                      load<Floats>(widths + group) * near.reaches[node],
                      Front<Floats>{load<Floats>(leans + group), load<Floats>(reachings + group)});
      uint32_t* needs = &out.needs[i / 32][group];
      store(needs, load<Ints>(needs) | (~(Ints(margin) >> 31) & int32_t(1u << i % 32)));
    }
  }
}

template <int kSign>
MSTKNN_INLINE bool prune_nodes(const CellView& first, const CellView& second, float width,
                               Facing (&facings)[2]) {
  const Front<float> a = facings[0].front<kSign>(first, width);
  const Front<float> b = facings[1].front<kSign>(second, width);
  if (a.lean + b.reaching < 0 && a.reaching + b.lean < 0) return false;
  facings[0].mark<kSign>(first, width, b);
  facings[1].mark<kSign>(second, width, a);
  return true;
}

// False if no pair of nodes from the two cells matters.
template <bool kAbsolute, class Length>
MSTKNN_INLINE bool prune(const CellView& first, const CellView& second, Length length,
                         Shortlist& out) {
  const Cell &a = first.cell, &b = second.cell;
  const int32_t centre_dot = code_dot(a.centre.code, b.centre.code, length.dims());
  const float width = std::sqrt(float(a.centre_square + b.centre_square - 2 * centre_dot));
  const float mirror_width = std::sqrt(float(a.centre_square + b.centre_square + 2 * centre_dot));
  const float ball = a.radius + b.radius + std::max(first.largest_reach, second.largest_reach);
  bool direct = width <= ball, mirrored = kAbsolute && mirror_width <= ball;
  COUNT(0, 1);
  if (!direct && !mirrored) return false;
  COUNT(1, 1);
  COUNT(2, direct + mirrored);

  Facing facings[2];
  facings[0].project(a, b.centre, length);
  facings[1].project(b, a.centre, length);
  for (Facing& facing : facings) std::fill_n(facing.survivors, kCellGroups, 0);
  direct = direct && prune_nodes<1>(first, second, width, facings);
  mirrored = mirrored && prune_nodes<-1>(first, second, mirror_width, facings);
  if (!direct && !mirrored) return false;
  COUNT(3, 1);

  out.swapped = facings[1].count() < facings[0].count();
  const CellView &near = out.swapped ? second : first, &far = out.swapped ? first : second;
  out.count = 0;
  for (int group = 0; group < kCellGroups; ++group) {
    for (uint32_t mask = facings[out.swapped].survivors[group]; mask; mask &= mask - 1) {
      const int node = group * kGroupSize + std::countr_zero(mask);
      out.nodes[out.count] = uint16_t(node);
      out.count += node < near.cell.size;
    }
  }
  COUNT(4, out.count);
  std::memset(out.needs, 0, sizeof out.needs);
  if (direct) prune_groups<1>(near, far, facings[!out.swapped], length, out);
  if (mirrored) prune_groups<-1>(near, far, facings[!out.swapped], length, out);
  for (int group = 0; group < kCellGroups; ++group) {
    if (facings[!out.swapped].survivors[group]) continue;
    for (auto& word : out.needs) word[group] = 0;
  }
  return true;
}
