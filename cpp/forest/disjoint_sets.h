#pragma once

#include <cstdint>
#include <utility>

#include "common/large_vector.h"

namespace mstknn {

// Union-find in four bytes an item: a root holds its set's size, negated.
class DisjointSets {
 public:
  explicit DisjointSets(int64_t count) : parents_(count, -1) {}

  bool is_root(int32_t item) const { return parents_[item] < 0; }
  int32_t size(int32_t root) const { return -parents_[root]; }

  int32_t find(int32_t item) {
    int32_t root = item;
    while (!is_root(root)) root = parents_[root];
    while (item != root) item = std::exchange(parents_[item], root);
    return root;
  }

  // The root of an item that has been found since the last merge. Safe from several threads.
  int32_t found_root(int32_t item) const {
    const int32_t parent = parents_[item];
    return parent + ((item - int64_t(parent)) & (parent >> 31));  // without a branch to mispredict
  }

  void prefetch(int32_t item) const { __builtin_prefetch(&parents_[item]); }

  // Merges two different sets, given by their roots. `root` stays a root.
  void attach(int32_t child, int32_t root) {
    parents_[root] += std::exchange(parents_[child], root);
  }

  // Merges the sets of two items, the smaller into the larger.
  void unite(int32_t a, int32_t b) {
    a = find(a), b = find(b);
    if (a != b) size(a) < size(b) ? attach(a, b) : attach(b, a);
  }

  // Makes an item a set of its own. The rest of its set must be treated likewise.
  void isolate(int32_t item) { parents_[item] = -1; }

 private:
  LargeVector<int32_t> parents_;
};

}  // namespace mstknn
