#include "search/meet.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "search/kernel.h"
#include "search/tiles.h"

namespace mstknn {
namespace {

// A block cut into tiles for one meeting, with each tile's bounding ball.
class TiledBlock {
 public:
  TiledBlock(const PackedBlock& packed, Lists lists, float other_residual, Workers& workers)
      : dims_(packed.block.shape.dims),
        tile_cells_(cells_per_tile(packed, workers)),
        tiles(divide_up(packed.cell_count, tile_cells_)),
        reaches_(new float[packed.cell_count * kCellSize]),
        centres_(tiles.size() * dims_) {
    workers.for_ranges(std::ssize(tiles), kMaxTileCells / tile_cells_, [&](Range range) {
      for (int64_t index = range.begin; index < range.end; ++index) {
        Tile& tile = tiles[index];
        tile.packed = &packed;
        tile.cells = {index * tile_cells_, std::min((index + 1) * tile_cells_, packed.cell_count)};
        tile.lists = lists;
        tile.other_residual = other_residual;
        tile.reaches = &reaches_[tile.first()];
        for (int64_t node = tile.first(); node < tile.cells.end * kCellSize; ++node) {
          reaches_[node] = node < packed.block.size ? tile.reach(node) : 0;
        }
        for (int64_t cell = tile.cells.begin; cell < tile.cells.end; ++cell) {
          for (int k = 0; k < dims_; ++k) {
            centres_[index * dims_ + k] +=
                float(packed.cell(cell).centre.code[k]) / float(tile.cells.size());
          }
        }
      }
    });
  }

  // The squared distance between two tiles' centres.
  float separation(int64_t index, const TiledBlock& other, int64_t other_index,
                   bool absolute) const {
    const float* a = &centres_[index * dims_];
    const float* b = &other.centres_[other_index * dims_];
    float direct = 0, mirrored = 0;
    for (int k = 0; k < dims_; ++k) {
      direct += (a[k] - b[k]) * (a[k] - b[k]);
      mirrored += (a[k] + b[k]) * (a[k] + b[k]);
    }
    return absolute ? std::min(direct, mirrored) : direct;
  }

 private:
  // Large tiles stay in cache for longer, but every thread needs several.
  static int64_t cells_per_tile(const PackedBlock& packed, const Workers& workers) {
    const auto share = uint64_t(divide_up(packed.cell_count, 4 * workers.threads()));
    return std::min<int64_t>(std::bit_floor(share | 1), kMaxTileCells);
  }

  int dims_;
  int64_t tile_cells_;

 public:
  std::vector<Tile> tiles;

 private:
  std::unique_ptr<float[]> reaches_;
  std::vector<float> centres_;
};

struct TilePair {
  float separation;
  int32_t first, second;
};

}  // namespace

void meet(const PackedBlock& first, Lists first_lists, const PackedBlock& second,
          Lists second_lists, bool absolute, Workers& workers) {
  if (&first.kernel != &second.kernel || first.block.shape.samples != second.block.shape.samples) {
    throw std::invalid_argument("blocks that meet need the same kernel and samples");
  }
  const bool itself = &first == &second;
  TiledBlock left(first, first_lists, second.largest_residual(), workers);
  std::optional<TiledBlock> other;
  if (!itself) other.emplace(second, second_lists, first.largest_residual(), workers);
  TiledBlock& right = itself ? left : *other;

  // Near tiles go first: they shrink the reaches that prune the far ones.
  std::vector<TilePair> pairs;
  for (int32_t i = 0; i < std::ssize(left.tiles); ++i) {
    for (int32_t j = itself ? i : 0; j < std::ssize(right.tiles); ++j) {
      pairs.push_back({itself && i == j ? -1 : left.separation(i, right, j, absolute), i, j});
    }
  }
  std::sort(pairs.begin(), pairs.end(),
            [](TilePair a, TilePair b) { return a.separation < b.separation; });

  workers.for_each(std::ssize(pairs), [&](int64_t i) {
    first.kernel.meet(left.tiles[pairs[i].first], right.tiles[pairs[i].second], absolute, workers);
  });
}

}  // namespace mstknn
