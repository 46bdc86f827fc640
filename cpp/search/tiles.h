#pragma once

// A tile is a run of cells: what one thread takes from a block at a time.

#include <algorithm>
#include <cstdint>
#include <mutex>

#include "common/workers.h"
#include "search/cells.h"
#include "search/lists.h"

namespace mstknn {

constexpr int kMaxTileCells = 4096 / kCellSize;
constexpr int kMaxTileSize = kMaxTileCells * kCellSize;

// Several threads may work on one tile at once. Its mutex guards its lists and search radii.
struct Tile {
  const PackedBlock* packed;
  Range cells;
  const int8_t* centre;   // the mean of its cells'
  Lists lists;            // of the whole block
  const int32_t* clumps;  // of the whole block's cells: see clumps.h
  float* search_radii;    // of the tile's nodes
  float other_residual;   // bounds the residual of every node of the other block
  std::mutex mutex;

  int64_t first() const { return cells.begin * kCellSize; }

  float search_radius(int64_t node) const {
    const Block& block = packed->block;
    return search_radius_of(lists.last(node), block.residuals[node] + other_residual, block.shape);
  }
};

// One thread's copy of a tile's search radii. They only shrink, so a stale copy is still correct.
struct alignas(64) TileView {
  float search_radii[kMaxTileSize];
  int32_t half_radius_squares[kMaxTileSize];  // rounded up
  float largest_search_radius[kMaxTileCells];
  Tile* tile;

  void set_search_radius(int node, float search_radius) {
    search_radii[node] = search_radius;
    half_radius_squares[node] = int32_t(search_radius * search_radius * 0.5f + 1.0f);
  }
};

// One cell of a viewed tile.
struct CellView {
  const Cell& cell;
  Row first_row;
  const float* search_radii;
  const int32_t* half_radius_squares;
  float largest_search_radius;
  int32_t offset;  // of its first node within the tile
  int32_t clump;

  CellView(const TileView& view, int index)
      : cell(view.tile->packed->cell(view.tile->cells.begin + index)),
        first_row(view.tile->packed->row(cell.first)),
        search_radii(view.search_radii + index * kCellSize),
        half_radius_squares(view.half_radius_squares + index * kCellSize),
        largest_search_radius(view.largest_search_radius[index]),
        offset(index * kCellSize),
        clump(view.tile->clumps[view.tile->cells.begin + index]) {}

  // Whether its pairs with another cell were offered with their clump.
  bool is_done_with(const CellView& other) const { return clump >= 0 && clump == other.clump; }
};

}  // namespace mstknn
