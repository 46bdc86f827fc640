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

// Several threads may work on one tile at once. Its mutex guards its lists and reaches.
struct Tile {
  const PackedBlock* packed;
  Range cells;
  Lists lists;           // of the whole block
  float* reaches;        // of the tile's nodes
  float other_residual;  // bounds the residual of every node that the tile will meet
  std::mutex mutex;

  int64_t first() const { return cells.begin * kCellSize; }

  float reach(int64_t node) const {
    const Block& block = packed->block;
    return reach_of(lists.last(node), block.residuals[node] + other_residual, block.shape);
  }
};

// One thread's copy of a tile's reaches. Reaches only shrink, so a stale copy is still correct.
struct alignas(64) TileView {
  float reaches[kMaxTileSize];
  int32_t half_reach_squares[kMaxTileSize];  // rounded up
  float largest_reach[kMaxTileCells];
  Tile* tile;

  void set_reach(int node, float reach) {
    reaches[node] = reach;
    half_reach_squares[node] = int32_t(reach * reach * 0.5f + 1.0f);
  }
};

// One cell of a viewed tile.
struct CellView {
  const Cell& cell;
  Row first_row;
  const float* reaches;
  const int32_t* half_reach_squares;
  float largest_reach;
  int32_t offset;  // of its first node within the tile

  CellView(const TileView& view, int index)
      : cell(view.tile->packed->cell(view.tile->cells.begin + index)),
        first_row(view.tile->packed->row(cell.first)),
        reaches(view.reaches + index * kCellSize),
        half_reach_squares(view.half_reach_squares + index * kCellSize),
        largest_reach(view.largest_reach[index]),
        offset(index * kCellSize) {}
};

}  // namespace mstknn
