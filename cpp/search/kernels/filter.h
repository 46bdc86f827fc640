// The inner loop: some nodes of one cell against one group of another. Part of body.h.
//
// A pair passes if its codes are within the reach of either node. In integers, that is
//
//     x.y - y.y / 2 + max(reach(x), reach(y))^2 / 2 >= x.x / 2,
//
// with each term rounded in the pair's favour, and |x.y| under an absolute distance.

MSTKNN_INLINE Ints half_square(Floats reaches) { return to_ints(reaches * reaches * 0.5f + 1.0f); }

// `nodes` must have room to be padded to a multiple of Isa::kRows. `side` is that of `near`.
template <bool kAbsolute, class Length>
MSTKNN_INLINE void filter(const CellView& near, uint16_t* nodes, int count, const CellView& far,
                          int group, Length length, int side, Rescorer& rescorer) {
  constexpr int kRows = Isa::kRows;
  const int first_lane = group * kGroupSize;
  const int32_t* lane_squares = far.cell.half_square + first_lane;
  const Quad* panel = length.panel(far.cell, group);
  const int real_lanes = std::clamp(far.cell.size - first_lane, 0, kGroupSize);
  const auto real = uint32_t((uint64_t{1} << real_lanes) - 1);
  Ints lane_reaches[kGroupRegisters];
  MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
    lane_reaches[k] = half_square(load<Floats>(far.reaches + first_lane + k * kLanes));
  }
  COUNT(5, count);
  for (int r = 0; r < kRows - 1; ++r) nodes[count + r] = nodes[count - 1];

  for (int i = 0; i < count; i += kRows) {
    Row rows[kRows];
    MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = near.row(nodes[i + r]);
    Ints margins[kRows][kGroupRegisters];
    length.template multiply<kGroupSize>(rows, panel, margins);

    Ints best = splat(-1);
    MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
      const Ints reach = half_square(splat(near.reaches[nodes[i + r]]));
      Ints row_best{};
      MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
        Ints& margin = margins[r][k];
        margin = (kAbsolute ? magnitude(margin) : margin) - load<Ints>(lane_squares + k * kLanes) +
                 larger(reach, lane_reaches[k]);
        row_best = k == 0 ? margin : larger(row_best, margin);
      }
      best &= row_best - near.cell.half_square[nodes[i + r]];
    }
    if (!not_negative(best)) continue;

    MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
      const int node = nodes[i + r];
      uint32_t mask = 0;
      MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
        mask |= not_negative(margins[r][k] - near.cell.half_square[node]) << (k * kLanes);
      }
      // Within one group, each pair is taken from its lower node, and no node meets itself.
      if (&near.cell == &far.cell && node / kGroupSize == group) mask &= ~1u << node % kGroupSize;
      mask &= i + r < count ? real : 0;
      rescorer.add(side, near.offset + node, far.offset + first_lane, mask);
    }
    if (rescorer.full()) rescorer.flush();
  }
}
