#pragma once

// The minimum spanning tree of a complete graph, in quadratic time and linear memory. Equally long
// edges are ordered as in the engine: by their lower end, and then by their higher one.

#include <cstdint>
#include <functional>
#include <vector>

namespace mstknn::comparison {

struct Tree {
  std::vector<int32_t> ends;  // Two for each edge.
  std::vector<double> lengths;
};

// Called now and then with the finished share. It stops the work by throwing.
using Progress = std::function<void(double)>;

// The engine's integer vectors, one a row.
struct Vectors {
  const int32_t* values;
  const double* squares;
  int64_t count;
  int32_t samples;
  bool absolute;
};

// Under the engine's distance, but no edge is shorter than the `floors` of its ends.
Tree tree_of_vectors(const Vectors& vectors, const double* floors, const Progress& progress);

Tree tree_of_distances(const double* matrix, int64_t count, const Progress& progress);

}  // namespace mstknn::comparison
