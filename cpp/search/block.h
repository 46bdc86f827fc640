#pragma once

#include <cstdint>

#include "features/codes.h"

namespace mstknn {

// Nodes are ordered so that every aligned run of kGroupSize is compact in space, and so is every
// aligned run of twice, four times, eight times ... that many.
constexpr int kGroupSize = 32;

// A spatially coherent share of the nodes: what every back end searches. It owns nothing.
struct Block {
  int64_t size;
  CodeShape shape;
  const int32_t* ids;
  const int32_t* vectors;  // (size, shape.samples)
  const double* squares;
  const int8_t* codes;  // (size, shape.dims); under an absolute distance, of either sign
  const float* residuals;
};

}  // namespace mstknn
