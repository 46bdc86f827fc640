#pragma once

// Batches of nodes, generated from their ids. Every output has one row for each id.

#include <cstdint>
#include <span>

#include "common/workers.h"
#include "features/nodes.h"
#include "features/vectors.h"

namespace mstknn {

using Ids = std::span<const int32_t>;

// Where `encode` writes.
struct Encoded {
  int32_t* vectors;  // (ids, samples)
  double* squares;   // each vector's dot product with itself
  int8_t* codes;     // (ids, CodeShape::dims)
  float* residuals;
};

void generate_values(const Nodes& nodes, Ids ids, double* values, Workers& workers);

void find_live(const Nodes& nodes, Ids ids, bool* live, Workers& workers);

// The ids must be those of live nodes.
void encode(const Nodes& nodes, Ids ids, Metric metric, const Encoded& out, Workers& workers);

// Each node's correlation with each row of `targets` (target_count, samples), which must be live.
// It is NaN for a node that is left out.
void correlate(const Nodes& nodes, Ids ids, Metric metric, const double* targets,
               int64_t target_count, double* correlations, Workers& workers);

}  // namespace mstknn
