#include "search/block_pair.h"

#include <algorithm>
#include <bit>
#include <compare>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <tuple>
#include <vector>

#include "search/clumps.h"
#include "search/kernel.h"
#include "search/tiles.h"

namespace mstknn {
namespace {

constexpr int kCachedTiles = 32;  // On 17 samples they take 7 MiB.

// Large tiles stay in cache for longer, but every thread needs several.
int64_t cells_per_tile(const PackedBlock& packed, int threads) {
  const auto share = uint64_t(divide_up(packed.cell_count, 4 * threads));
  return std::min<int64_t>(std::bit_floor(share | 1), kMaxTileCells);
}

// A block cut into tiles for one search.
struct TiledBlock {
  const int dims;
  const int64_t tile_cells;
  std::vector<Tile> tiles;
  std::unique_ptr<float[]> search_radii;
  std::vector<int8_t> centres;

  TiledBlock(const PackedBlock& packed, Lists lists, float other_residual, const int32_t* clumps,
             int threads, Workers& workers)
      : dims(packed.block.shape.dims),
        tile_cells(cells_per_tile(packed, threads)),
        tiles(divide_up(packed.cell_count, tile_cells)),
        search_radii(new float[packed.cell_count * kCellSize]),
        centres(tiles.size() * dims) {
    workers.for_ranges(std::ssize(tiles), kMaxTileCells / tile_cells, [&](Range range) {
      for (int64_t index = range.begin; index < range.end; ++index) {
        Tile& tile = tiles[index];
        tile.packed = &packed;
        tile.cells = {index * tile_cells, std::min((index + 1) * tile_cells, packed.cell_count)};
        tile.centre = centre(index);
        tile.lists = lists;
        tile.clumps = clumps;
        tile.other_residual = other_residual;
        tile.search_radii = &search_radii[tile.first()];
        for (int64_t node = tile.first(); node < tile.cells.end * kCellSize; ++node) {
          search_radii[node] = node < packed.block.size ? tile.search_radius(node) : 0;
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

  auto operator<=>(const TilePair&) const = default;
};

// Each tile's own pair comes first, and then the nearest: they shrink the search radii that prune
// the far ones.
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
  std::ranges::sort(pairs);
  // Among pairs of about one distance, those that share tiles go together and find them in cache.
  const auto by_tiles = [](TilePair pair) {
    return std::tuple(pair.second / kCachedTiles, pair.first, pair.second);
  };
  for (size_t first = 2 * left.tiles.size(); first < pairs.size(); first *= 2) {
    std::ranges::sort(std::span(pairs).subspan(first, std::min(first, pairs.size() - first)), {},
                      by_tiles);
  }
  return pairs;
}

}  // namespace

double search_pair(const PackedBlock& first, Lists first_lists, const PackedBlock& second,
                   Lists second_lists, bool absolute, Workers& workers, SearchPart part,
                   int planned_threads, int64_t spare_bytes) {
  if (&first.kernel != &second.kernel || first.block.shape.samples != second.block.shape.samples) {
    throw std::invalid_argument("paired blocks need the same kernel and samples");
  }
  if (!first.block.vectors || !second.block.vectors) {
    throw std::invalid_argument("a search by slabs needs the blocks' vectors");
  }
  const int threads = planned_threads > 0 ? planned_threads : workers.threads();
  const Clumps clumps(first, second, absolute, workers);
  if (part.done == 0) clumps.search(first_lists, second_lists, spare_bytes, workers);
  TiledBlock left(first, first_lists, second.largest_residual(), clumps.of_cells(0), threads,
                  workers);
  std::optional<TiledBlock> other;
  if (&first != &second) {
    other.emplace(second, second_lists, first.largest_residual(), clumps.of_cells(1), threads,
                  workers);
  }
  TiledBlock& right = other ? *other : left;

  const std::vector<TilePair> pairs = pairs_by_distance(left, right, absolute);
  const int64_t steps = std::ssize(pairs), begin = part.first_step(steps);
  const int64_t made = workers.for_each_while(steps - begin, [&](int64_t i) {
    const TilePair& pair = pairs[begin + i];
    first.kernel.search_tiles(left.tiles[pair.first], right.tiles[pair.second], absolute, workers);
    return !part.out_of_time();
  });
  return begin + made == steps ? 1 : double(begin + made) / double(steps);
}

}  // namespace mstknn
