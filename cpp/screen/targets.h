#pragma once

#include <cstdint>

#include "features/vectoriser.h"

namespace mstknn {

// Rows of values as vectors and codes. One that is constant, or that the covariates explain,
// has a square of 0 and correlates with nothing.
struct Targets : EncodedArrays {
  int64_t count;
  Scoring scoring;

  Targets(const double* values, int64_t count, int32_t samples, Scoring scoring);
};

}  // namespace mstknn
