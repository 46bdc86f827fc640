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
  float largest_reach[kMaxTileCells];
  Tile* tile;

  void open(Tile& source) {
    tile = &source;
    const std::lock_guard lock(source.mutex);
    std::copy_n(source.reaches, source.cells.size() * kCellSize, reaches);
  }
};

// One cell of a viewed tile.
struct CellView {
  const Cell& cell;
  const PackedBlock& packed;
  const float* reaches;
  float largest_reach;
  int32_t offset;  // of its first node within the tile

  CellView(const TileView& view, int index)
      : cell(view.tile->packed->cell(view.tile->cells.begin + index)),
        packed(*view.tile->packed),
        reaches(view.reaches + index * kCellSize),
        largest_reach(view.largest_reach[index]),
        offset(index * kCellSize) {}

  Row row(int node) const { return packed.row(cell.first + node); }
};

}  // namespace mstknn
