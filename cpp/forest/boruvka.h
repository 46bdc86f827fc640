#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/workers.h"
#include "forest/disjoint_sets.h"
#include "forest/edge.h"

namespace mstknn {

// The minimum spanning forest of a neighbour graph that is only ever seen in chunks.
//
// Each round, the caller passes every row of the graph to `scan`, which finds each tree's least
// outgoing edge, and then calls `merge`. Rounds at least halve the trees that can still grow.
// The state is 21 bytes a node.
class Boruvka {
 public:
  explicit Boruvka(int64_t nodes);

  // A row of q neighbours and distances for each of `ids`. Negative neighbours are no edges.
  void scan(std::span<const int32_t> ids, int32_t q, const int32_t* neighbors,
            const float* distances, Workers& workers);

  int64_t nodes() const { return std::ssize(edges_); }

  // Joins each tree to the one at the end of its least edge. False if no two are left to join.
  bool merge(Workers& workers);

  // After the last round: the forest's edges, in order.
  LargeVector<Edge> finish(Workers& workers) &&;

 private:
  // An entry of a node's list. Those of a batch of lists go through the next three steps together,
  // each of which prefetches what the following one reads, so that cache misses overlap.
  struct Listing {
    int32_t node, other, root, other_root, place;
    float distance;
  };
  Listing* read_list(int32_t node, std::span<const int32_t> neighbors, const float* distances,
                     Listing* out);
  std::span<Listing> between_trees(std::span<Listing> listings) const;
  void weigh(const Listing& listing);

  float least_distance(int32_t root) const;
  void propose(int32_t root, const Edge& edge);

  DisjointSets trees_;
  // For a root, the least edge seen this round. For any other node, the edge by which its tree
  // joined another when it stopped being the root: together, the forest.
  LargeVector<Edge> edges_;
  std::vector<uint8_t> inside_;  // how many entries at the head of its list lie within its tree
};

}  // namespace mstknn
