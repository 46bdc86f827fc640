#pragma once

#include "analyses/comparison/minimum_cut.h"

namespace mstknn::comparison {

// Weights, with a bit for each that is positive. Those are few, so they are found by their bits.
struct Graph {
  Weights weights;
  const uint64_t* mates;  // A row of `words()` for each vertex, from the lowest bit.

  int64_t words() const { return (weights.size + 63) / 64; }
};

// CLICK's kernels of at least `min_size` (two or more) among some vertices. A set is a kernel if
// its minimum cut stays positive when the negative weights across it are added back; otherwise it
// is split there. Sets larger than `screen_above` first shed their weakest vertices, which are
// searched only if the rest holds no kernel.
std::vector<Vertices> find_kernels(const Graph& graph, const Vertices& vertices, int32_t min_size,
                                   int32_t screen_above, const Workers& workers);

}  // namespace mstknn::comparison
