// The inner loop: some nodes of one cell against one group of another. Part of body.h.
//
// A pair passes if its codes are within the search radius of either node. In integers, that is
//
//     x.y - y.y / 2 + max(radius(x), radius(y))^2 / 2 >= x.x / 2,
//
// with each term rounded in the pair's favour, and |x.y| under an absolute distance.

// `nodes` must have room to be padded to a multiple of Isa::kRows. `side` is that of `near`.
template <bool kAbsolute, class Length>
MSTKNN_NOINLINE void filter(const CellView& near, uint16_t* nodes, int count, const CellView& far,
                            int group, Length length, int side, Rescorer& rescorer) {
  constexpr int kRows = Isa::kRows;
  const int first_lane = group * kGroupSize;
  const Quad* panel = length.panel(far.cell, group);
  const Row first_row = near.first_row;
  const int32_t *row_squares = near.cell.half_square, *row_search_radii = near.half_radius_squares;
  const int32_t* lane_squares = far.cell.half_square + first_lane;
  const int32_t* lane_search_radii = far.half_radius_squares + first_lane;
  for (int r = 0; r < kRows - 1; ++r) nodes[count + r] = nodes[count - 1];

  uint32_t masks[kCellSize + kRows], any = 0;  // Nothing predicts them, so nothing branches on one.
  for (int i = 0; i < count; i += kRows) {
    Row rows[kRows];
    MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = length.row(first_row, nodes[i + r]);
    Ints margins[kRows][kGroupRegisters];
    length.template multiply<kGroupSize>(rows, panel, margins);
    MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
      const Ints search_radius = splat(row_search_radii[nodes[i + r]]),
                 square = splat(row_squares[nodes[i + r]]);
      MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
        Ints& margin = margins[r][k];
        margin = (kAbsolute ? magnitude(margin) : margin) - load<Ints>(lane_squares + k * kLanes) +
                 larger(search_radius, load<Ints>(lane_search_radii + k * kLanes)) - square;
      }
      any |= masks[i + r] = not_negative(margins[r]);
    }
  }
  if (any == 0) return;

  const int real_lanes = std::clamp(far.cell.size - first_lane, 0, kGroupSize);
  const auto real = uint32_t((uint64_t{1} << real_lanes) - 1);
  uint16_t passed[kCellSize + 1];
  int passes = 0;
  for (int i = 0; i < count; ++i) passed[passes] = uint16_t(i), passes += masks[i] != 0;
  for (int i = 0; i < passes; ++i) {
    const int node = nodes[passed[i]];
    uint32_t mask = masks[passed[i]] & real;
    // Within one group, each pair is taken from its lower node, and no node is paired with itself.
    if (&near.cell == &far.cell && node / kGroupSize == group) mask &= ~1u << node % kGroupSize;
    rescorer.add(side, near.offset + node, far.offset + first_lane, mask);
  }
}
