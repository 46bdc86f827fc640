#include "search/meet.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "search/kernel.h"
#include "search/tiles.h"

namespace mstknn {
namespace {

// Large tiles stay in cache for longer, but every thread needs several.
int64_t cells_per_tile(const PackedBlock& packed, const Workers& workers) {
  const auto share = uint64_t(divide_up(packed.cell_count, 4 * workers.threads()));
  return std::min<int64_t>(std::bit_floor(share | 1), kMaxTileCells);
}

// A block cut into tiles for one meeting.
struct TiledBlock {
  const int dims;
  const int64_t tile_cells;
  std::vector<Tile> tiles;
  std::unique_ptr<float[]> reaches;
  std::vector<int8_t> centres;

  TiledBlock(const PackedBlock& packed, Lists lists, float other_residual, Workers& workers)
      : dims(packed.block.shape.dims),
        tile_cells(cells_per_tile(packed, workers)),
        tiles(divide_up(packed.cell_count, tile_cells)),
        reaches(new float[packed.cell_count * kCellSize]),
        centres(tiles.size() * dims) {
    workers.for_ranges(std::ssize(tiles), kMaxTileCells / tile_cells, [&](Range range) {
      for (int64_t index = range.begin; index < range.end; ++index) {
        Tile& tile = tiles[index];
        tile.packed = &packed;
        tile.cells = {index * tile_cells, std::min((index + 1) * tile_cells, packed.cell_count)};
        tile.lists = lists;
        tile.other_residual = other_residual;
        tile.reaches = &reaches[tile.first()];
        for (int64_t node = tile.first(); node < tile.cells.end * kCellSize; ++node) {
          reaches[node] = node < packed.block.size ? tile.reach(node) : 0;
        }
        for (int k = 0; k < dims; ++k) {
          int32_t sum = 0;
          for (int64_t cell = tile.cells.begin; cell < tile.cells.end; ++cell)
            sum += packed.cell(cell).centre.code[k];
          centres[index * dims + k] = int8_t(sum / tile.cells.size());
        }
      }
    });
  }

  const int8_t* centre(int64_t index) const { return &centres[index * dims]; }
};

struct TilePair {
  int32_t separation;  // the squared distance between their centres
  int32_t first, second;
};

// Each tile's own pair comes first, and then the nearest: they shrink the reaches that prune the
// far ones.
std::vector<TilePair> pairs_by_distance(const TiledBlock& left, const TiledBlock& right,
                                        bool absolute) {
  const bool itself = &left == &right;
  const int dims = left.dims;
  std::vector<TilePair> pairs;
  pairs.reserve(left.tiles.size() * (itself ? right.tiles.size() / 2 + 1 : right.tiles.size()));
  for (int32_t i = 0; i < std::ssize(left.tiles); ++i) {
    for (int32_t j = itself ? i : 0; j < std::ssize(right.tiles); ++j) {
      const int8_t *a = left.centre(i), *b = right.centre(j);
      const int32_t dot = code_dot(a, b, dims),
                    squares = code_dot(a, a, dims) + code_dot(b, b, dims);
      pairs.push_back(
          {itself && i == j ? -1 : squares - 2 * (absolute ? std::abs(dot) : dot), i, j});
    }
  }
  std::ranges::sort(pairs, {}, &TilePair::separation);
  return pairs;
}

}  // namespace

void meet(const PackedBlock& first, Lists first_lists, const PackedBlock& second,
          Lists second_lists, bool absolute, Workers& workers) {
  if (&first.kernel != &second.kernel || first.block.shape.samples != second.block.shape.samples) {
    throw std::invalid_argument("blocks that meet need the same kernel and samples");
  }
  TiledBlock left(first, first_lists, second.largest_residual(), workers);
  std::optional<TiledBlock> other;
  if (&first != &second) other.emplace(second, second_lists, first.largest_residual(), workers);
  TiledBlock& right = other ? *other : left;

  const std::vector<TilePair> pairs = pairs_by_distance(left, right, absolute);
  workers.for_each(std::ssize(pairs), [&](int64_t i) {
    first.kernel.meet(left.tiles[pairs[i].first], right.tiles[pairs[i].second], absolute, workers);
  });
}

}  // namespace mstknn
