#include "search/clumps.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <optional>

#include "search/arrange.h"
#include "search/block_pair.h"
#include "search/excerpt.h"

namespace mstknn {
namespace {

// In residuals: a cell is crowded up to this radius, and joins a clump up to this far away. Cells
// of a million ratios of 8 samples have three times the first.
constexpr float kCrowded = 8, kReach = 24;
constexpr int64_t kLeastNodes = 2 * kCellSize;  // of each block
constexpr double kLeastGain = 2, kMostZoom = 1e6;
constexpr int64_t kLeastPiece = 2048;

// What a node has beyond a direction, as a unit vector's part.
void write_remainder(const Block& block, int64_t node, const std::vector<double>& direction,
                     std::vector<double>& rest) {
  const int samples = block.shape.samples;
  const int32_t* vector = block.vectors + node * samples;
  const double length = std::sqrt(block.squares[node]);
  double along = 0;
  for (int i = 0; i < samples; ++i) along += vector[i] * direction[i];
  for (int i = 0; i < samples; ++i) rest[i] = (vector[i] - along * direction[i]) / length;
}

double length_of(const std::vector<double>& vector) {
  double square = 0;
  for (const double value : vector) square += value * value;
  return std::sqrt(square);
}

}  // namespace

// Some of a clump's nodes in one block, with magnified codes and in the order of those.
class Clumps::Piece {
 public:
  Piece(const Clump& clump, Ids places, const PackedBlock& source, SharedLists& lists,
        bool absolute, Workers& workers) {
    const CodeShape shape = source.block.shape;
    const int64_t count = std::ssize(places);
    std::vector<int8_t> codes(count * shape.dims);
    std::vector<float> residuals(count);
    workers.for_ranges(count, rows_per_task(shape.samples), [&](Range range) {
      std::vector<double> rest(shape.samples);
      std::vector<int32_t> vector(shape.samples);
      std::vector<float> point(shape.dims), spare(shape.dims);
      for (int64_t i = range.begin; i < range.end; ++i) {
        write_remainder(source.block, places[i], clump.direction, rest);
        for (int k = 0; k < shape.samples; ++k) {
          vector[k] = int32_t(round_even(rest[k] * clump.zoom * 0x1p26));
        }
        residuals[i] = make_code(shape, vector.data(), 0x1p52, point.data(), spare.data(),
                                 &codes[i * shape.dims]);
      }
    });
    const auto order = spatial_order({codes.data(), shape.dims}, count, absolute, workers);
    for (const int32_t i : order) places_.push_back(places[i]);
    excerpt.emplace(source.block, lists, places_);
    excerpt->shape.zoom = clump.zoom;
    take_rows(codes.data(), shape.dims, order, excerpt->nodes.codes.data(), workers);
    take_rows(residuals.data(), sizeof(float), order, excerpt->nodes.residuals.data(), workers);
    packed.emplace(excerpt->block(), source.kernel, workers);
  }

  std::optional<Excerpt> excerpt;
  std::optional<PackedBlock> packed;

 private:
  std::vector<int32_t> places_;
};

Clumps::Clumps(const PackedBlock& first, const PackedBlock& second, bool absolute, Workers& workers)
    : blocks_{&first, &second}, itself_(&first == &second), absolute_(absolute) {
  const int dims = first.block.shape.dims;
  const float residual = std::sqrt(float(dims) / 12);
  struct Member {
    int side;
    const Cell* cell;
  };
  std::vector<Member> crowded;
  for (int side = 0; side < (itself_ ? 1 : 2); ++side) {
    labels_[side].assign(blocks_[side]->cell_count, -1);
    for (int64_t index = 0; index < blocks_[side]->cell_count; ++index) {
      const Cell& cell = blocks_[side]->cell(index);
      if (cell.radius <= kCrowded * residual) crowded.push_back({side, &cell});
    }
  }
  while (!crowded.empty()) {
    const Cell& seed = *crowded.front().cell;
    const auto near = std::stable_partition(crowded.begin(), crowded.end(), [&](Member member) {
      const int32_t dot = code_dot(seed.centre.code, member.cell->centre.code, dims);
      const int32_t square =
          seed.centre_square + member.cell->centre_square - 2 * (absolute ? std::abs(dot) : dot);
      return std::sqrt(float(square)) > kReach * residual;
    });
    const std::vector<Member> members(near, crowded.end());
    crowded.erase(near, crowded.end());
    Clump clump;
    for (const auto [side, cell] : members) {
      for (int i = 0; i < cell->size; ++i) clump.places[side].push_back(int32_t(cell->first + i));
    }
    if (std::min(std::ssize(clump.places[0]), std::ssize(clump.places[!itself_])) < kLeastNodes) {
      continue;
    }
    measure(clump, workers);
    if (clump.zoom < kLeastGain * first.block.shape.zoom) continue;
    for (const auto [side, cell] : members) {
      labels_[side][cell->first / kCellSize] = int32_t(clumps_.size());
    }
    clumps_.push_back(std::move(clump));
  }
}

// Any direction would be correct. The mean of some members, turned to agree, allows a large zoom.
void Clumps::measure(Clump& clump, Workers& workers) const {
  const Block& block = blocks_[0]->block;
  const int samples = block.shape.samples;
  const int32_t* first = block.vectors + int64_t(clump.places[0][0]) * samples;
  clump.direction.assign(samples, 0);
  for (size_t i = 0; i < clump.places[0].size(); i += clump.places[0].size() / kCellSize) {
    const int32_t* vector = block.vectors + int64_t(clump.places[0][i]) * samples;
    const double sign = exact_dot(vector, first, samples) < 0 ? -1 : 1;
    for (int k = 0; k < samples; ++k) clump.direction[k] += sign * vector[k];
  }
  const double length = length_of(clump.direction);
  for (double& value : clump.direction) value /= length;

  double farthest = 1 / kMostZoom;
  std::mutex mutex;
  for (int side = 0; side < 2; ++side) {
    workers.for_ranges(std::ssize(clump.places[side]), rows_per_task(samples), [&](Range range) {
      std::vector<double> rest(samples);
      double own = 0;
      for (int64_t i = range.begin; i < range.end; ++i) {
        write_remainder(blocks_[side]->block, clump.places[side][i], clump.direction, rest);
        own = std::max(own, length_of(rest));
      }
      const std::lock_guard lock(mutex);
      farthest = std::max(farthest, own);
    });
  }
  clump.zoom = float(0.999 / farthest);
}

void Clumps::search(Lists first_lists, Lists second_lists, int64_t spare_bytes,
                    Workers& workers) const {
  if (clumps_.empty()) return;
  SharedLists lists[] = {{first_lists}, {second_lists}};
  const int64_t node_bytes = Excerpt::node_bytes(blocks_[0]->block.shape, first_lists.q);
  const int64_t step = std::max(spare_bytes / 3 / node_bytes, kLeastPiece);
  const int other = !itself_;
  for (const Clump& clump : clumps_) {
    const auto piece = [&](int side, int64_t begin) {
      const Ids places = Ids(clump.places[side]).subspan(begin);
      return Piece(clump, places.first(std::min<int64_t>(step, std::ssize(places))), *blocks_[side],
                   lists[side], absolute_, workers);
    };
    const auto search = [&](Piece& a, Piece& b) {
      search_pair(*a.packed, a.excerpt->lists(), *b.packed, b.excerpt->lists(), absolute_, workers,
                  {}, 0, spare_bytes / 3);
    };
    for (int64_t i = 0; i < std::ssize(clump.places[0]); i += step) {
      Piece ours = piece(0, i);
      if (itself_) search(ours, ours);
      for (int64_t j = 0; j < (itself_ ? i : std::ssize(clump.places[1])); j += step) {
        Piece theirs = piece(other, j);
        search(ours, theirs);
        theirs.excerpt->merge_back();
      }
      ours.excerpt->merge_back();
    }
  }
}

}  // namespace mstknn
