// Kernel::sift: the filter's product, against a limit for each lane. Part of body.h.

template <class Length>
int sift(const Row* rows, int count, const Quad* panel, const int32_t* limits, Length length,
         Match* matches) {
  constexpr int kRows = Isa::kRows;
  static_assert(kSiftRows % kRows == 0);
  const int32_t lowest = *std::min_element(limits, limits + kGroupSize);
  int found = 0;
  for (int i = 0; i < count; i += kRows) {
    Row some[kRows];
    std::copy_n(rows + i, kRows, some);
    Ints margins[kRows][kGroupRegisters];
    length.template multiply<kGroupSize>(some, panel, margins);
    // Matches are rare, so all these rows are first held against the lowest limit at once.
    Ints top{};
    MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
      MSTKNN_UNROLL for (Ints& dot : margins[r]) top = larger(top, dot = magnitude(dot));
    }
    Ints tops[kGroupRegisters];
    std::fill_n(tops, kGroupRegisters, top - lowest);
    if (!not_negative(tops)) continue;
    MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
      MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) margins[r][k] -=
          load<Ints>(limits + k * kLanes);
      if (const uint32_t lanes = not_negative(margins[r])) matches[found++] = {i + r, lanes};
    }
  }
  return found;
}

int sift(const Row* rows, int count, const PackedBlock& block, int64_t group, const int32_t* limits,
         Match* matches) {
  const Length<0> length{block.quads};
  const Quad* panel = length.panel(block.cell(group / kCellGroups), int(group % kCellGroups));
  return block.quads == kFewestQuads
             ? sift(rows, count, panel, limits, Length<kFewestQuads>{}, matches)
             : sift(rows, count, panel, limits, length, matches);
}
