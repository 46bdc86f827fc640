#pragma once

#include <cstdint>

#include "features/codes.h"

namespace mstknn {

// Nodes are ordered so that every aligned *group* and *cell* of them is compact in space, and
// cells with close numbers tend to be close. On 17 samples, groups of 16 pruned more pairs
// but saved no time.
constexpr int kGroupSize = 32;
constexpr int kCellGroups = 8;
constexpr int kCellSize = kCellGroups * kGroupSize;

// A spatially coherent share of the nodes: what every back end searches. It owns nothing.
struct Block {
  int64_t size;
  CodeShape shape;
  const int32_t* ids;
  const int32_t* vectors;  // (size, shape.samples); the search by rows can do without: null
  const double* squares;
  const int8_t* codes;  // (size, shape.dims); under an absolute distance, of either sign
  const float* residuals;
};

}  // namespace mstknn
