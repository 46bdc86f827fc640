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
// most kProductUnit / kLeastCosine, and its tangent at most 147. A slope is at most 136.
constexpr int kWeightUnit = 32, kProductUnit = 192, kTangentUnit = 64;
constexpr double kLeastCosine = 0.4;  // of a query's angle w; beyond it, the query sees every node

// A node lies at an angle t from p = kWeightUnit * factor[first] + weight * factor[second].
struct Fit {
  int32_t node, first, second;
  int16_t weight;
  uint16_t slope;  // |p| sin t, scaled and rounded up
  uint16_t bar;    // |p| cos t, scaled, less all rounding; 0 for a node that every query must see
};

class RowIndex {
 public:
  // `row_codes` has a code for each base row, which may be zeros. The block must outlive this.
  RowIndex(const PackedBlock& packed, const Numbering& numbering, const int8_t* row_codes,
           Workers& workers);

  // The memory that building and keeping one takes.
  static int64_t bytes(const Block& block, const Numbering& numbering);

  const PackedBlock& packed;
  const Numbering numbering;
  const int64_t factor_count;  // one for each operator and base row, by operator
  std::vector<Fit> fits;       // of all nodes, in the order that keeps a scan in cache
  double longest_factor = 1;

  // The places of the nodes that have a row: the row itself, and its pairs.
  Ids nodes_with(int64_t row) const {
    return Ids(members_).subspan(starts_[row], starts_[row + 1] - starts_[row]);
  }

  Recipe recipe(int64_t node) const { return numbering.recipe(packed.block.ids[node]); }

  Row factor(int64_t index) const {
    return {&factors_[index * packed.block.shape.dims], &biases_[index * packed.slices]};
  }

 private:
  struct Plane;

  Plane plane_of(int32_t node) const;
  void list_members(Workers& workers);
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
