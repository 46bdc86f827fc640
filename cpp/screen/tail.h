#pragma once

#include <cstdint>

#include "common/shared.h"

namespace mstknn {

// The upper tail of |correlation| between nodes and some targets, such as a marker's permutations.
struct Tail {
  const double* thresholds;  // ascending
  int32_t threshold_count;
  const int64_t* weights;  // how many times each target counts
  int64_t* counts;         // weighted pairs that reach each threshold but not the next
  double* maxima;          // the largest for each target

  // The last threshold that a strength reaches, or -1.
  MSTKNN_SHARED int32_t bin(double strength) const {
    if (threshold_count == 0 || strength < thresholds[0]) return -1;
    int32_t low = 0;
    for (int32_t size = threshold_count; size > 1; size -= size / 2) {
      low += thresholds[low + size / 2] <= strength ? size / 2 : 0;
    }
    return low;
  }

  // Pairs weaker than this change nothing for a target that has this maximum so far.
  MSTKNN_SHARED double floor(double maximum) const {
    return threshold_count > 0 && thresholds[0] < maximum ? thresholds[0] : maximum;
  }
};

}  // namespace mstknn
