#pragma once

// What the search by rows knows of a block: which nodes have each row, and how well two vectors,
// one for each of its rows, explain each node. search.h has the bound.

#include <cstdint>
#include <vector>

#include "common/workers.h"
#include "features/encode.h"
#include "search/cells.h"

namespace mstknn {

// Fixed-point units, chosen so that the scan's sums fit 16 bits. A query's scaled products are at
// most kProductUnit / kLeastCosine, so their weighted sum is within 20,544. With t up to 45 degrees
// and tan w up to 2.3, slope * tangent - bar lies within 8,192.
constexpr int kWeightUnit = 32, kProductUnit = 128, kTangentUnit = 64;
constexpr double kLeastCosine = 0.4;  // of a query's angle w; beyond it, the query sees every node

// A cell of queries' scaled products with one factor.
struct alignas(64) ScanTable {
  static constexpr int kExtremes = 32;

  int16_t products[kCellSize];
  int16_t extremes[kExtremes];  // for each run of queries, the greatest and minus the least
  int16_t swapped[kExtremes];   // the same two the other way round
};

using Doubled = int32_t;  // an int16 twice, which takes less time to spread over a register

// A node lies at an angle t from p = kWeightUnit * (one factor) + signed_weight * (another). The
// factors are given by where their parts lie among all tables, counted in int16.
struct Fit {
  int32_t node;
  uint32_t first, second;  // their extremes; the second's are swapped if its weight is negative
  uint32_t second_products;
  Doubled weight, signed_weight;
  Doubled slope;  // |p| sin t, scaled and rounded up
  Doubled bar;    // |p| cos t, scaled, less all rounding; 0 for a node that every query must see
};

constexpr int kFitChunk = 1024;  // Fits that nothing passes fill them up to a multiple of this.

class RowIndex {
 public:
  // The block, and the rows of the nodes, must outlive this.
  RowIndex(const PackedBlock& packed, const Nodes& nodes, Metric metric, Workers& workers);

  const PackedBlock& packed;
  const Nodes nodes;
  const Metric metric;
  const Numbering numbering;
  const int64_t factor_count;  // one for each operator and base row, by operator
  std::vector<Fit> fits;       // of all nodes, in the order that keeps a scan in cache
  double longest_factor = 1;

  // The places of the nodes that have a row: the row itself, and its pairs.
  Ids nodes_with(int64_t row) const {
    return Ids(members_).subspan(starts_[row], starts_[row + 1] - starts_[row]);
  }

  Recipe recipe(int64_t node) const { return numbering.recipe(packed.block.ids[node]); }

  // Whether two different nodes, one by its id and one by its place here, have a row in common.
  bool share_row(int32_t id, int64_t node) const {
    const Recipe a = numbering.recipe(id), b = recipe(node);
    return a.left == b.left || a.left == b.right || a.right == b.left || a.right == b.right;
  }

  // Writes the vectors of some nodes of any block, which are made anew if it keeps none.
  void write_vectors(const Block& block, Ids places, int32_t* vectors) const;

  Row factor(int64_t index) const {
    return {&factors_[index * packed.block.shape.dims], &biases_[index * packed.slices]};
  }

 private:
  struct Plane;

  Plane plane_of(int32_t node) const;
  void list_members(Workers& workers);
  void start_factors(Workers& workers);
  void improve_factors(Workers& workers);
  void measure_factors();
  Fit fit(int32_t node) const;

  std::vector<int64_t> starts_;
  std::vector<int32_t> members_;
  std::vector<int8_t> factors_;
  std::vector<int32_t> squares_, biases_;
};

// The widest angle between a node and its code.
double code_angle(float residual, const CodeShape& shape);

}  // namespace mstknn
