#pragma once

#include <cstdint>
#include <vector>

#include "common/workers.h"
#include "forest/disjoint_sets.h"

namespace mstknn {

struct CutRule {
  int32_t k;           // if positive, cut the edges ranked above it, once, and nothing else
  double split_above;  // otherwise: the size above which a component is never left for whole
  int64_t min_size;    // smaller clusters get removed edges back
};

// Cuts a spanning forest, given in chunks, into clusters.
//
// No rule removes an edge of rank 1, and most edges have it. So those are contracted as they
// arrive, into *atoms*, and the rule runs on the few edges between atoms: fewer than one for
// every two nodes.
class Cut {
 public:
  explicit Cut(int64_t nodes);

  // The next edges, in forest order.
  void add(int64_t count, const int32_t* a, const int32_t* b, const int32_t* ranks,
           Workers& workers);

  // Writes each node's cluster, numbered by smallest node, or -1 for a node without an edge.
  void label(const CutRule& rule, int32_t* labels, Workers& workers) &&;

  int64_t nodes() const { return std::ssize(has_edge_); }

 private:
  struct Link {
    int32_t a, b, rank;
  };

  void contract(int32_t* atoms, Workers& workers);
  void apply_rule(double split_above, Workers& workers);
  void join(const Link& link);
  void join_if(Workers& workers, auto wanted);

  DisjointSets sets_;  // of nodes, and after `contract` of atoms
  std::vector<uint8_t> has_edge_;
  std::vector<Link> links_;
  std::vector<int32_t> sizes_;  // nodes in each atom or, for a root, in its set
};

}  // namespace mstknn
