#pragma once

// A cell of queries that scans a block's strips.

#include <cstdint>
#include <vector>

#include "search/lists.h"
#include "search/rows/index.h"

namespace mstknn {

// Whether a node's list reaches so far that it has to see a large share of all nodes.
bool is_isolated(const Block& block, Lists lists, int64_t node);

class alignas(64) Queries {
 public:
  // `packed` is one cell. Isolated queries may be skipped if they were served before.
  Queries(const PackedBlock& packed, Lists lists, const RowIndex& references, bool absolute,
          bool skips_isolated);

  // With w the widest angle from a query's code at which a node can enter its list:
  float gains[kCellSize];     // scale its products with the factors to unit length, over cos w
  float tangents[kCellSize];  // tan w
  // Half the square of its search radius, less half that of its code, rounded in a pair's favour.
  int32_t allowances[kCellSize];
  QueryHead heads[kCellSize];              // if the references have any
  uint64_t scanning[kCellSize / 64] = {};  // a bit for each query that takes part

  const PackedBlock& packed;
  const RowIndex& references;
  const bool absolute;

  // Makes each query's products with its own rows' factors NaN, which no bound heeds. The nodes
  // that have those rows were offered before. `products` is (factors, kCellSize).
  void hide_own_rows(const Factors& factors, float* products) const;

  // Offers a query the node at a place of the references, by the next `flush` at the latest.
  void add(int lane, int32_t place);
  void flush();

 private:
  struct Waiting {
    int32_t place, lane;
  };

  void update_allowance(int lane);

  const Lists lists_;
  std::vector<Waiting> waiting_;
};

}  // namespace mstknn
