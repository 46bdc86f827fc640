// What every kernel does with its `Isa`: see target.h. Compiled once for each, so it has no guard.

// clang-format off
#include "search/kernels/lanes.h"
#include "search/kernels/prune.h"
#include "search/kernels/tile_slabs.h"
#include "search/kernels/rescore.h"
#include "search/kernels/filter.h"
#include "search/kernels/verify.h"
#include "search/kernels/scan.h"
// clang-format on

template <bool kAbsolute, class Length>
void search_own_cell(const CellView& view, Length length, Rescorer& rescorer) {
  if (view.is_done_with(view)) return;
  const int groups = int(divide_up(view.cell.size, kGroupSize));
  uint16_t nodes[kGroupSize + Isa::kRows];
  // Groups whose numbers differ only in the low bits were split last, and are nearest.
  for (int difference = 0; difference < kCellGroups; ++difference) {
    for (int group = 0; group < groups; ++group) {
      const int other = group ^ difference;
      if (other > group) continue;
      const int count = std::min(kGroupSize, view.cell.size - other * kGroupSize);
      for (int i = 0; i < count; ++i) nodes[i] = uint16_t(other * kGroupSize + i);
      filter<kAbsolute>(view, nodes, count, view, group, length, 0, rescorer);
    }
    rescorer.flush();
  }
}

template <bool kAbsolute, class Length>
void search_cells(const CellView& first, const CellView& second, Length length,
                  Rescorer& rescorer) {
  Shortlist shortlist;
  if (first.is_done_with(second) || !prune<kAbsolute>(first, second, length, shortlist)) return;
  const CellView& near = shortlist.swapped ? second : first;
  const CellView& far = shortlist.swapped ? first : second;
  uint16_t nodes[kCellSize + kSpareNodes];
  static_assert(kSpareNodes >= Isa::kRows);
  for (int group = 0; group < kCellGroups; ++group) {
    uint16_t* end = nodes;
    for (int word = 0; word * 32 < shortlist.count; ++word) {
      end = append_bits(shortlist.needs[word][group], shortlist.nodes + word * 32, end);
    }
    const int count = int(end - nodes);
    if (count > 0) {
      filter<kAbsolute>(near, nodes, count, far, group, length, shortlist.swapped, rescorer);
    }
  }
}

void open(TileView& view, Tile& tile) {
  view.tile = &tile;
  {
    const std::lock_guard lock(tile.mutex);
    const float* __restrict search_radii = tile.search_radii;
    const int size = int(tile.cells.size()) * kCellSize;
    for (int node = 0; node < size; ++node) view.set_search_radius(node, search_radii[node]);
  }
  for (int cell = 0; cell < tile.cells.size(); ++cell) {
    Ints largest{};  // floats that are not negative compare as their bits do
    for (int i = 0; i < kCellSize; i += kLanes) {
      largest = larger(largest, load<Ints>(view.search_radii + cell * kCellSize + i));
    }
    view.largest_search_radius[cell] = std::bit_cast<float>(largest_lane(largest));
  }
}

template <bool kAbsolute, class Length>
void search_tiles(Tile& first, Tile& second, Length length, const Workers& workers) {
  TileView left, other;
  open(left, first);
  const int left_cells = int(first.cells.size()), right_cells = int(second.cells.size());
  if (&first == &second) {
    Rescorer rescorer(left, left, kAbsolute, workers);
    for (int i = 0; i < left_cells; ++i) search_own_cell<kAbsolute>({left, i}, length, rescorer);
    for (int difference = 1; difference < kMaxTileCells; ++difference) {
      for (int i = 0; i < left_cells; ++i) {
        const int j = i ^ difference;
        if (j < i) search_cells<kAbsolute>({left, i}, {left, j}, length, rescorer);
      }
    }
    rescorer.flush();
  } else {
    open(other, second);
    Rescorer rescorer(left, other, kAbsolute, workers);
    const TileSlabs<kAbsolute, Length> slabs(left, other, length);
    for (int i = 0; i < left_cells; ++i) {
      for (int j = 0; j < right_cells; ++j) {
        if (slabs.may_matter(i, j))
          search_cells<kAbsolute>({left, i}, {other, j}, length, rescorer);
      }
    }
    rescorer.flush();
  }
}

template <class Length>
void search_tiles(Tile& first, Tile& second, bool absolute, Length length, const Workers& workers) {
  absolute ? search_tiles<true>(first, second, length, workers)
           : search_tiles<false>(first, second, length, workers);
}

void search_tiles(Tile& first, Tile& second, bool absolute, const Workers& workers) {
  const int quads = first.packed->quads;
  quads == kFewestQuads
      ? search_tiles(first, second, absolute, Length<kFewestQuads>{quads}, workers)
      : search_tiles(first, second, absolute, Length<0>{quads}, workers);
}
