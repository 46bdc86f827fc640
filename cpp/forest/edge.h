#pragma once

#include <cstdint>
#include <tuple>

namespace mstknn {

// An undirected edge, a < b. `rank` is the best 1-based place of either end in the other's list.
struct Edge {
  float distance;
  int32_t a, b, rank;

  // The one order of edges. Ranks only tell the two listings of an edge apart, best first.
  friend bool operator<(const Edge& x, const Edge& y) {
    return std::tie(x.distance, x.a, x.b, x.rank) < std::tie(y.distance, y.a, y.b, y.rank);
  }
};
static_assert(sizeof(Edge) == 16, "Python views edges as a NumPy record array");

}  // namespace mstknn
