#pragma once

// Nodes that are nearly equal, as when one sample is on another scale, get nearly equal codes. All
// their pairs would then pass the filter. So such a *clump* of cells is searched by itself, with
// codes of what its nodes have beyond their common direction c, magnified:
//
//     zoom * (x - (x.c) c).
//
// That is linear and stretches no distance by more than `zoom`, so search radii hold, times `zoom`.

#include <vector>

#include "common/workers.h"
#include "search/cells.h"
#include "search/lists.h"

namespace mstknn {

// The clumps of a block pair. They depend on the blocks alone.
class Clumps {
 public:
  Clumps(const PackedBlock& first, const PackedBlock& second, bool absolute, Workers& workers);

  // For each cell of the first block (0) or the second (1): its clump, or -1.
  const int32_t* of_cells(int side) const { return labels_[itself_ ? 0 : side].data(); }

  // Offers every pair of nodes in one clump, in pieces that take about `spare_bytes`.
  void search(Lists first_lists, Lists second_lists, int64_t spare_bytes, Workers& workers) const;

 private:
  struct Clump {
    std::vector<int32_t> places[2];  // in each block; the second is empty for a block with itself
    std::vector<double> direction;
    float zoom;
  };
  class Piece;

  void measure(Clump& clump, Workers& workers) const;

  const PackedBlock* blocks_[2];
  bool itself_, absolute_;
  std::vector<int32_t> labels_[2];
  std::vector<Clump> clumps_;
};

}  // namespace mstknn
