#include "search/rows/queries.h"

#include <algorithm>
#include <cmath>
#include <memory>

namespace mstknn {
namespace {

constexpr size_t kMostWaiting = 4096;  // With more, more pairs share the making of a vector.
constexpr size_t kVectorsAtOnce = 32;
// Beyond this angle rounding would be magnified too much, so a query sees every node.
constexpr double kLeastCosine = 0.1;
constexpr double kIsolatedAngle = 1;  // 57 degrees, which under 1% of real cohorts' pairs exceed

MSTKNN_WITH_AVX2 double vector_dot(const int32_t* left, const int32_t* right, int samples) {
  return double(exact_dot(left, right, samples));
}

// The widest angle w from a node's code at which another node can enter its list.
double entry_angle(const Block& block, Lists lists, int64_t node) {
  const CodeShape& shape = block.shape;
  const double half_chord = search_radius_of(lists.last(node), 0, shape) / (2 * shape.scale);
  return 2 * std::asin(std::min(half_chord, 1.0)) + code_angle(block.residuals[node], shape);
}

}  // namespace

bool is_isolated(const Block& block, Lists lists, int64_t node) {
  return entry_angle(block, lists, node) > kIsolatedAngle;
}

Queries::Queries(const PackedBlock& cell, Lists lists, const RowIndex& seen, bool is_absolute,
                 bool skips_isolated)
    : packed(cell), references(seen), absolute(is_absolute), lists_(lists) {
  const CodeShape shape = packed.block.shape;
  std::fill_n(gains, kCellSize, 0.0f);
  std::fill_n(tangents, kCellSize, 0.0f);
  std::fill_n(allowances, kCellSize, 0);
  for (int lane = 0; lane < packed.block.size; ++lane) {
    update_allowance(lane);
    if (skips_isolated && is_isolated(packed.block, lists, lane)) continue;
    scanning[lane / 64] |= uint64_t{1} << lane % 64;
    const double angle = entry_angle(packed.block, lists, lane);
    if (angle > std::acos(kLeastCosine)) {
      tangents[lane] = 1e6f;
      heads[lane] = {{}, 0, INFINITY};
      continue;
    }
    const int8_t* code = packed.row(lane).code;
    gains[lane] = float(1 / (std::sqrt(long_code_dot(code, code, shape.dims)) * std::cos(angle)));
    tangents[lane] = float(std::tan(angle));
    if (references.basis.is_useful()) heads[lane] = references.basis.of_query(code);
  }
}

void Queries::update_allowance(int lane) {
  const float residuals = packed.block.residuals[lane] + references.largest_residual;
  const float radius = search_radius_of(lists_.last(lane), residuals, packed.block.shape);
  allowances[lane] = int32_t(radius * radius * 0.5f + 1.0f) - packed.cell(0).half_square[lane];
}

void Queries::hide_own_rows(const Factors& factors, float* products) const {
  for (int lane = 0; lane < packed.block.size; ++lane) {
    const Recipe recipe = references.numbering.recipe(packed.block.ids[lane]);
    for (const int32_t row : {recipe.left, recipe.right}) {
      products[int64_t(factors.of_row(row)) * kCellSize + lane] = NAN;
    }
  }
}

void Queries::add(int lane, int32_t place) {
  if (references.share_row(packed.block.ids[lane], place)) return;
  waiting_.push_back({place, lane});
  if (waiting_.size() == kMostWaiting) flush();
}

// The vectors may have to be made anew, so each is asked for once.
void Queries::flush() {
  const Block &ours = packed.block, &theirs = references.block;
  const int64_t samples = ours.shape.samples;
  std::vector<int32_t> lanes, places;
  int rows[kCellSize];  // of each lane's vector
  std::fill_n(rows, kCellSize, -1);
  std::ranges::sort(waiting_, {}, &Waiting::place);
  for (const auto [place, lane] : waiting_) {
    if (places.empty() || places.back() != place) places.push_back(place);
    if (rows[lane] >= 0) continue;
    rows[lane] = int(lanes.size());
    lanes.push_back(lane);
  }
  const std::unique_ptr<int32_t[]> vectors(new int32_t[(lanes.size() + kVectorsAtOnce) * samples]);
  references.write_vectors(ours, lanes, vectors.get());
  int32_t* their_vectors = vectors.get() + lanes.size() * samples;

  auto pair = waiting_.begin();
  for (size_t i = 0; i < places.size(); ++i) {
    if (i % kVectorsAtOnce == 0) {
      const size_t count = std::min(kVectorsAtOnce, places.size() - i);
      references.write_vectors(theirs, Ids(places).subspan(i, count), their_vectors);
    }
    for (; pair != waiting_.end() && pair->place == places[i]; ++pair) {
      const auto [place, lane] = *pair;
      const double dot = vector_dot(&vectors[rows[lane] * samples],
                                    their_vectors + i % kVectorsAtOnce * samples, int(samples));
      const float gap = distance(dot, ours.squares[lane], theirs.squares[place], absolute);
      const Entry entry = make_entry(gap, theirs.ids[place]);
      if (offer(lists_.of(lane), lists_.q, entry)) update_allowance(lane);
    }
  }
  waiting_.clear();
}

}  // namespace mstknn
