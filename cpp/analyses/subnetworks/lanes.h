#pragma once

// Eight floats at a time. The lanes fix the order of every sum, so all processors give one result.

#include <cstdint>

#include "common/shared.h"

namespace mstknn::subnetworks {

constexpr int32_t kLanes = 8;
constexpr int32_t kPadding = 2 * kLanes;  // Profiles of floats are a multiple of this wide.

constexpr int32_t padded(int32_t width) { return (width + kPadding - 1) / kPadding * kPadding; }

typedef float Lanes __attribute__((vector_size(kLanes * sizeof(float)), aligned(4), may_alias));

inline const Lanes& lanes(const float* values) { return *reinterpret_cast<const Lanes*>(values); }

}  // namespace mstknn::subnetworks
