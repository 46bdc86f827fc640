// Pruning by slabs: which nodes of one cell need to see which groups of another. Part of body.h.
//
// Take cells with centres a and b, and let w = b - a. Each code has a *projection* p towards the
// other cell: x.w for a code x of the first, and -y.w for a code y of the second. Their distance is
// at least -(p(x) + p(y)) / |w|, so with their search radii, the pair matters only if
//
//     p(x) + p(y) + |w| * max(radius(x), radius(y)) >= 0.
//
// With y's terms replaced by their largest values over its cell, that is a test of x alone, at the
// price of one product a node. Survivors take the test again, with b the centre of each group.
// A slab touches its cell wherever it faces, whereas in 16 dimensions a box is mostly corners.
//
// Under an absolute distance the second cell is also tried negated, with kSign = -1.

// The largest projection of some nodes: as it is, and *extended* by |w| times the search radius.
struct Bound {
  float projection, extended;
};

constexpr float kNowhere = -1e30f;

// One cell, seen from the centre of the other.
struct alignas(64) Facing {
  int32_t dots[kCellSize];  // each code's product with that centre
  float projections[kCellSize], extended_projections[kCellSize];  // for the latest sign
  uint32_t survivors[kCellGroups];
  float mirrored_projection;  // the largest under the sign that was not projected

  template <int kSign>
  static MSTKNN_INLINE Floats projection(Ints dots, const int32_t* along) {
    return to_floats(kSign * dots - load<Ints>(along));
  }

  // Computes the products, unless an earlier sign did, and returns the cell's bound.
  template <int kSign, bool kProject, bool kAbsolute, class Length>
  MSTKNN_NOINLINE Bound face(const CellView& view, Row centre, float width, Length length) {
    const Cell& cell = view.cell;
    const float* search_radii = view.search_radii;
    Floats top_projection = splat(kNowhere), top_extended = top_projection;
    Ints top_mirrored = splat(INT32_MIN);
    MSTKNN_UNROLL_BY(1) for (int group = 0; group < kCellGroups; ++group) {
      Ints products[1][kGroupRegisters];
      if (kProject)
        length.template multiply<kGroupSize>({centre}, length.panel(cell, group), products);
      MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
        const int i = group * kGroupSize + k * kLanes;
        const Ints product = kProject ? products[0][k] : load<Ints>(dots + i);
        const Floats here = projection<kSign>(product, cell.along_cell + i);
        const Floats extended = here + width * load<Floats>(search_radii + i);
        store(dots + i, product), store(projections + i, here),
            store(extended_projections + i, extended);
        top_projection = larger(top_projection, here);
        top_extended = larger(top_extended, extended);
        if (kProject && kAbsolute) {
          top_mirrored = larger(top_mirrored, -kSign * product - load<Ints>(cell.along_cell + i));
        }
      }
    }
    if (kProject && kAbsolute) mirrored_projection = float(largest_lane(top_mirrored));
    return {largest_lane(top_projection), largest_lane(top_extended)};
  }

  // Adds the nodes that may matter to the other cell to the survivors.
  MSTKNN_INLINE void mark(Bound other) {
    MSTKNN_UNROLL_BY(1) for (int group = 0; group < kCellGroups; ++group) {
      Ints margins[kGroupRegisters];  // floats, of which only the sign is wanted
      MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
        const int i = group * kGroupSize + k * kLanes;
        margins[k] = Ints(larger(load<Floats>(extended_projections + i) + other.projection,
                                 load<Floats>(projections + i) + other.extended));
      }
      survivors[group] |= not_negative(margins);
    }
  }

  MSTKNN_INLINE int count() const {
    int total = 0;
    for (const uint32_t mask : survivors) total += std::popcount(mask);
    return total;
  }
};

constexpr int kSpareNodes = 2 * kMaxLanes;

constexpr auto kCellPlaces = [] {
  std::array<uint16_t, kCellSize> places{};
  for (int i = 0; i < kCellSize; ++i) places[i] = uint16_t(i);
  return places;
}();

// Writes names[i] for each bit i, and up to kSpareNodes entries of no meaning after them. Working
// in fours spares most of the mispredicted branches. Returns the new end.
template <class Set = Isa>
MSTKNN_INLINE uint16_t* append_bits(uint32_t bits, const uint16_t* names, uint16_t* out) {
  if constexpr (requires { Set::append(bits, names, out); }) {
    return Set::append(bits, names, out);
  } else {
    uint16_t* end = out + std::popcount(bits);
    do {
      MSTKNN_UNROLL for (int i = 0; i < 4; ++i, bits &= bits - 1) {
        *out++ = names[std::countr_zero(bits | 1u << 31)];
      }
    } while (bits);
    return end;
  }
}

// The outcome: the nodes of one cell that survive, and the groups of the other that each needs.
struct alignas(64) Shortlist {
  // Bit i of [word][group] is for nodes[32 * word + i].
  uint32_t needs[kCellSize / 32][kCentreLanes];
  uint16_t nodes[kCellSize + kSpareNodes];
  int count;
  bool swapped;  // the nodes are the second cell's, and the groups the first's
};

template <int kSign, class Length>
MSTKNN_NOINLINE void prune_groups(const CellView& near, const CellView& far, const Facing& facing,
                                  Length length, Shortlist& out) {
  Ints centre_dots[1][kCentreRegisters];
  length.template multiply<kCentreLanes>({near.cell.centre}, far.cell.centre_panel, centre_dots);
  constexpr int kPadded = kCentreRegisters * kLanes;
  alignas(64) float widths[kPadded];
  MSTKNN_UNROLL for (int k = 0; k < kCentreRegisters; ++k) {
    const Ints squares = load<Ints>(far.cell.group_square + k * kLanes) + near.cell.centre_square;
    store(widths + k * kLanes, to_floats(squares - 2 * kSign * centre_dots[0][k]));
  }
  for (float& width : widths) width = std::sqrt(width);

  Floats projections[kCellGroups], extended_projections[kCellGroups];
  MSTKNN_UNROLL for (int group = 0; group < kCellGroups; ++group) {
    Floats projection = splat(kNowhere), extended = projection;
    MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
      const int i = group * kGroupSize + k * kLanes;
      const Floats here =
          Facing::projection<kSign>(load<Ints>(facing.dots + i), far.cell.along_group + i);
      projection = larger(projection, here);
      extended = larger(extended, here + widths[group] * load<Floats>(far.search_radii + i));
    }
    projections[group] = projection;
    extended_projections[group] = extended;
  }
  Floats top_projections[kCentreRegisters], top_extended[kCentreRegisters];  // a group in each lane
  MSTKNN_UNROLL for (int k = 0; k < kCentreRegisters; ++k) {
    top_projections[k] = largest_of_each<kCellGroups>(projections + k * kLanes);
    top_extended[k] = largest_of_each<kCellGroups>(extended_projections + k * kLanes);
  }

  const Row first_row = near.first_row;
  const Quad* panel = far.cell.centre_panel;
  const int32_t* along = near.cell.along_cell;
  const float* search_radii = near.search_radii;
  for (int first = 0, count = out.count; first < count; first += 32) {
    Ints needs[kCentreRegisters] = {}, bit = splat(1);
    for (int i = first; i < std::min(first + 32, count); ++i, bit <<= 1) {
      const int node = out.nodes[i];
      Ints dots[1][kCentreRegisters];
      length.template multiply<kCentreLanes>({length.row(first_row, node)}, panel, dots);
      MSTKNN_UNROLL for (int k = 0; k < kCentreRegisters; ++k) {
        const int group = k * kLanes;
        const Floats search_radius = load<Floats>(widths + group) * search_radii[node];
        const Floats bound = larger(search_radius + top_projections[k], top_extended[k]);
        needs[k] |= bound >= to_floats(along[node] - kSign * dots[0][k]) ? bit : Ints{};
      }
    }
    MSTKNN_UNROLL for (int k = 0; k < kCentreRegisters; ++k) {
      uint32_t* word = &out.needs[first / 32][k * kLanes];
      store(word, load<Ints>(word) | needs[k]);
    }
  }
}

template <int kSign, bool kProject, bool kAbsolute, class Length>
MSTKNN_INLINE bool prune_nodes(const CellView& first, const CellView& second, float width,
                               Length length, Facing (&facings)[2]) {
  const Bound a =
      facings[0].face<kSign, kProject, kAbsolute>(first, second.cell.centre, width, length);
  const Bound b =
      facings[1].face<kSign, kProject, kAbsolute>(second, first.cell.centre, width, length);
  if (a.projection + b.extended < 0 && a.extended + b.projection < 0) return false;
  facings[0].mark(b);
  facings[1].mark(a);
  return true;
}

// kSign is the one that puts the centres closer, at `width`. The other seldom matters.
template <int kSign, bool kAbsolute, class Length>
MSTKNN_INLINE bool prune_cells(const CellView& first, const CellView& second, float width,
                               float mirror_width, Length length, Shortlist& out) {
  const float search_radius = std::max(first.largest_search_radius, second.largest_search_radius);
  if (width > first.cell.radius + second.cell.radius + search_radius) return false;

  Facing facings[2];
  for (Facing& facing : facings) std::fill_n(facing.survivors, kCellGroups, 0);
  const bool direct = prune_nodes<kSign, true, kAbsolute>(first, second, width, length, facings);
  const bool mirrored =
      kAbsolute &&
      facings[0].mirrored_projection + facings[1].mirrored_projection +
              mirror_width * search_radius >=
          0 &&
      prune_nodes<-kSign, false, kAbsolute>(first, second, mirror_width, length, facings);
  if (!direct && !mirrored) return false;

  out.swapped = facings[1].count() < facings[0].count();
  const CellView &near = out.swapped ? second : first, &far = out.swapped ? first : second;
  uint16_t* end = out.nodes;
  for (int group = 0; group < kCellGroups; ++group) {
    end = append_bits(facings[out.swapped].survivors[group], &kCellPlaces[group * kGroupSize], end);
  }
  while (end > out.nodes && end[-1] >= near.cell.size) --end;
  out.count = int(end - out.nodes);
  for (int word = 0; word * 32 < out.count; ++word) std::fill_n(out.needs[word], kCentreLanes, 0);
  if (direct) prune_groups<kSign>(near, far, facings[!out.swapped], length, out);
  if (mirrored) prune_groups<-kSign>(near, far, facings[!out.swapped], length, out);
  return true;
}

// False if no pair of nodes from the two cells matters.
template <bool kAbsolute, class Length>
MSTKNN_INLINE bool prune(const CellView& first, const CellView& second, Length length,
                         Shortlist& out) {
  const Cell &a = first.cell, &b = second.cell;
  const int32_t dot = code_dot(a.centre.code, b.centre.code, length.dims());
  const float width = std::sqrt(float(a.centre_square + b.centre_square - 2 * dot));
  const float mirror_width = std::sqrt(float(a.centre_square + b.centre_square + 2 * dot));
  if constexpr (kAbsolute) {
    if (dot < 0) return prune_cells<-1, true>(first, second, mirror_width, width, length, out);
  }
  return prune_cells<1, kAbsolute>(first, second, width, mirror_width, length, out);
}
