#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "common/large_vector.h"
#include "common/workers.h"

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

  // Points every item at its root. Threads may share a path, but they all write the same root.
  void flatten(Workers& workers) {
    workers.for_ranges(std::ssize(parents_), 4 * rows_per_task(1), [&](Range range) {
      for (auto first = int32_t(range.begin); first < range.end; ++first) {
        if (first + 16 < range.end) prefetch(std::max(parent(first + 16), 0));
        const int32_t root = shared_find(first);
        for (int32_t item = first, up; item != root && (up = parent(item)) != root; item = up) {
          __atomic_store_n(&parents_[item], root, __ATOMIC_RELAXED);
        }
      }
    });
  }

  // The root of an item, if the sets were flattened since the last merge. Safe from several
  // threads.
  int32_t found_root(int32_t item) const {
    const int32_t parent = parents_[item];
    return parent + ((item - int64_t(parent)) & (parent >> 31));  // without a branch to mispredict
  }

  void prefetch(int32_t item) const { __builtin_prefetch(&parents_[item]); }

  // Hangs a root from an item of another set, from any thread. Sizes are not kept up.
  void link(int32_t root, int32_t item) { parents_[root] = item; }

  // Merges two different sets, given by their roots. `root` stays a root.
  void attach(int32_t child, int32_t root) {
    parents_[root] += std::exchange(parents_[child], root);
  }

  // Merges the sets of two items, the smaller into the larger.
  void unite(int32_t a, int32_t b) {
    a = find(a), b = find(b);
    if (a != b) size(a) < size(b) ? attach(a, b) : attach(b, a);
  }

  // Merges two sets from any thread, under the lesser of their roots. Sizes are not kept up.
  void unite_under_least(int32_t a, int32_t b) {
    while ((a = halving_find(a)) != (b = halving_find(b))) {
      int32_t of_a_root = -1;
      if (__atomic_compare_exchange_n(&parents_[std::max(a, b)], &of_a_root, std::min(a, b), false,
                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        return;
      }
    }
  }

 private:
  int32_t parent(int32_t item) const { return __atomic_load_n(&parents_[item], __ATOMIC_RELAXED); }

  // As `find`, while other threads link roots.
  int32_t shared_find(int32_t item) const {
    for (int32_t up; (up = parent(item)) >= 0;) item = up;
    return item;
  }

  // The same, but each item on the way is hung from its grandparent, so that no path stays long.
  int32_t halving_find(int32_t item) {
    for (int32_t up; (up = parent(item)) >= 0; item = up) {
      if (const int32_t above = parent(up); above >= 0) {
        __atomic_store_n(&parents_[item], up = above, __ATOMIC_RELAXED);
      }
    }
    return item;
  }

  LargeVector<int32_t> parents_;
};

}  // namespace mstknn
