#pragma once

// What the search by rows knows of a block: which nodes have each row, and how well the rows'
// factors explain each node. search.h has the bound.

#include <bit>
#include <cstdint>
#include <vector>

#include "common/large_vector.h"
#include "search/rows/factors.h"
#include "search/rows/heads.h"

namespace mstknn {

// A strip's bound holds for queries up to this tangent. Wider ones try all its nodes' own bounds.
constexpr float kWidestTangent = 1.75f;

// The nodes that pair one factor with those of one band.
struct Strip {
  int32_t factor;
  uint32_t present;  // a bit for each factor of the band whose pair is in the block
  int32_t first;     // where its nodes begin among the fits
  int32_t heads;     // its place among the strips' heads, or -1
  float bar, slope;  // a line that lies below those of all its nodes, less their columns' shares

  int32_t end() const { return first + std::popcount(present); }
};

// The strips that pair one band with another.
struct Patch {
  int32_t band;  // of the columns
  Range strips;
  // The part of the bars that each column has in all strips, or infinity if it has no node. Taking
  // that off both sides of a strip's bound leaves a third as many strips to try.
  float shares[kGroupSize];
};

class RowIndex {
 public:
  // The block's arrays, and the rows of the nodes, must outlive this.
  RowIndex(const Block& block, const Kernel& kernel, const Nodes& nodes, Metric metric,
           Workers& workers);

  const Block block;
  const Kernel& kernel;
  const Nodes nodes;
  const Metric metric;
  const Numbering numbering;
  const RowMembers members;
  const float largest_residual;
  const HeadBasis basis;
  std::vector<Factors> factors;  // for each operator
  const int64_t bands;           // of each operator

  // The fits of all nodes, strip by strip. A node lies at an angle t from its fit p.
  struct Node {
    int32_t place, half_square;  // of its code, rounded down
  };
  LargeVector<Node> fitted;
  LargeVector<float> bars, slopes;  // |p| cos t, less all rounding, and |p| sin t
  LargeVector<int32_t> biases;      // (fits, slices), as in Row

  std::vector<Strip> strips;
  LargeVector<StripHeads> heads;  // of the strips that are at least half full and fit well
  std::vector<std::vector<Patch>> patches;  // for each operator, by band

  // Whether two nodes, one by its id and one by its place here, have a row in common.
  bool share_row(int32_t id, int64_t place) const {
    const Recipe a = numbering.recipe(id), b = numbering.recipe(block.ids[place]);
    return a.left == b.left || a.left == b.right || a.right == b.left || a.right == b.right;
  }

  // Writes the vectors of some nodes of any block, which are made anew if it keeps none.
  void write_vectors(const Block& source, Ids places, int32_t* vectors) const;

 private:
  struct Slot;

  std::vector<Slot> sorted_slots(Workers& workers) const;
  void fit(const Strip& strip, const Slot& slot, int32_t index, std::span<float> rest);
  void bound(Patch& patch, const Slot* slots);
};

// The widest angle between a node and its code.
double code_angle(float residual, const CodeShape& shape);

}  // namespace mstknn
