#pragma once

// A cell of queries that is about to scan a block's fits.

#include <cmath>
#include <cstdint>

#include "search/lists.h"
#include "search/rows/index.h"

namespace mstknn {

// The widest angle w from a node's code at which another node can enter its list.
double entry_angle(const Block& block, Lists lists, int64_t node);

// An *isolated* query has an angle too wide for the bound.
inline bool is_isolated(double angle) { return angle > std::acos(kLeastCosine); }

struct alignas(64) Queries {
  Queries(const PackedBlock& packed, int64_t cell, Lists lists, const RowIndex& references,
          bool absolute, bool sees_all);

  // With w the widest angle at which a node can enter a query's list:
  float gains[kCellSize];       // scale its products with the factors by 1 / cos w
  int16_t tangents[kCellSize];  // tan w, scaled and rounded up
  // Half the square of its search radius, less half that of its code, rounded in a pair's favour.
  int32_t allowances[kCellSize];

  const PackedBlock& packed;
  const Cell& cell;
  const Lists lists;
  const RowIndex& references;
  const bool absolute;
  const bool sees_all;  // Without the bound. With it, isolated queries are passed over.

  // Call it whenever a query's list has changed.
  void update_allowance(int lane) {
    const int64_t node = cell.first + lane;
    const float residuals = packed.block.residuals[node] + references.packed.largest_residual();
    const float radius = search_radius_of(lists.last(node), residuals, packed.block.shape);
    allowances[lane] = int32_t(radius * radius * 0.5f + 1.0f) - cell.half_square[lane];
  }

  // Sets each query's products with its own rows' factors to 0. The nodes that have those rows
  // were offered before, and would nearly all pass.
  void hide_own_rows(ScanTable* tables) const;
};

}  // namespace mstknn
