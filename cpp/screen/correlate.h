#pragma once

// The correlations of nodes with a few targets, in the search's own arithmetic.

#include <cstdint>
#include <vector>

#include "common/workers.h"
#include "features/vectoriser.h"

namespace mstknn {

// Rows of values as integer vectors. A constant one has a square of 0, and correlates with nothing.
struct Targets {
  int64_t count;
  Scoring scoring;
  std::vector<int32_t> vectors;
  std::vector<double> squares;

  Targets(const double* values, int64_t count, int32_t samples, Scoring scoring);
};

// Writes (ids, targets) correlations. They are NaN for a node that is left out.
void correlate(const Nodes& nodes, IdSequence ids, const Targets& targets, double* correlations,
               Workers& workers);

}  // namespace mstknn
