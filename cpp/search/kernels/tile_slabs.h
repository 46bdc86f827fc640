// The slab test of prune.h, one level up: which cells of one tile may matter to which of another.
// Part of body.h.
//
// All nodes of both tiles are projected once, on the line between the tiles' centres. That gives a
// bound for each cell, and so a test of every pair of cells, for a sixteenth of what their own
// slabs cost. Under an absolute distance, a second line runs to the second tile's mirror image.

template <bool kAbsolute, class Length>
class TileSlabs {
 public:
  TileSlabs(const TileView& first, const TileView& second, Length length) {
    const PackedBlock& packed = *first.tile->packed;
    const int dims = length.dims();
    std::vector<float> line(dims);
    std::vector<int8_t> codes(2 * kLines * dims);
    std::vector<int32_t> biases(2 * kLines * packed.slices);
    Row lines[2][kLines];  // as each tile sees them
    float widths[kLines];
    for (int i = 0; i < kLines; ++i) {
      const int sign = i == 0 ? 1 : -1;
      for (int k = 0; k < dims; ++k)
        line[k] = 0.5f * float(sign * second.tile->centre[k] - first.tile->centre[k]);
      int8_t *ours = &codes[2 * i * dims], *theirs = ours + dims;
      quantise(line.data(), dims, ours);
      for (int k = 0; k < dims; ++k) theirs[k] = int8_t(-sign * ours[k]);
      for (int side = 0; side < 2; ++side) {
        int32_t* own = &biases[(2 * i + side) * packed.slices];
        packed.kernel.write_biases(ours + side * dims, dims, own);
        lines[side][i] = {ours + side * dims, own};
      }
      widths[i] = std::sqrt(float(code_dot(ours, ours, dims)));
    }
    measure(first, lines[0], widths, length, bounds_[0]);
    measure(second, lines[1], widths, length, bounds_[1]);
  }

  MSTKNN_INLINE bool may_matter(int first_cell, int second_cell) const {
    bool matters = false;
    MSTKNN_UNROLL for (int i = 0; i < kLines; ++i) {
      const Bound a = bounds_[0][first_cell][i], b = bounds_[1][second_cell][i];
      matters |= (a.projection + b.extended >= 0) | (a.extended + b.projection >= 0);
    }
    return matters;
  }

 private:
  static constexpr int kLines = kAbsolute ? 2 : 1;

  static MSTKNN_NOINLINE void measure(const TileView& tile, const Row (&lines)[kLines],
                                      const float* widths, Length length, Bound (*bounds)[kLines]) {
    for (int index = 0; index < tile.tile->cells.size(); ++index) {
      const CellView view(tile, index);
      Floats projections[kLines], extended[kLines];
      for (int i = 0; i < kLines; ++i) projections[i] = extended[i] = splat(kNowhere);
      MSTKNN_UNROLL_BY(1) for (int group = 0; group < kCellGroups; ++group) {
        Ints products[kLines][kGroupRegisters];
        length.template multiply<kGroupSize>(lines, length.panel(view.cell, group), products);
        MSTKNN_UNROLL for (int i = 0; i < kLines; ++i) {
          MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
            const Floats here = to_floats(products[i][k]);
            const auto radii = load<Floats>(view.search_radii + group * kGroupSize + k * kLanes);
            projections[i] = larger(projections[i], here);
            extended[i] = larger(extended[i], here + widths[i] * radii);
          }
        }
      }
      for (int i = 0; i < kLines; ++i)
        bounds[index][i] = {largest_lane(projections[i]), largest_lane(extended[i])};
    }
  }

  Bound bounds_[2][kMaxTileCells][kLines];
};
