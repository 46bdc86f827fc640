#pragma once

// Some nodes of a block, copied into a block of their own so that they can be searched by
// themselves.

#include <array>
#include <mutex>
#include <vector>

#include "features/encode.h"
#include "search/block.h"
#include "search/lists.h"

namespace mstknn {

// A block's lists, of which several threads may hold excerpts that overlap.
struct SharedLists {
  const Lists lists;
  std::array<std::mutex, 256> mutexes = {};

  std::mutex& mutex(int64_t node) { return mutexes[node % mutexes.size()]; }
};

class Excerpt {
 public:
  // `places` are rows of the block, and must outlive this, as must the lists. If the block has no
  // vectors, neither has this.
  Excerpt(const Block& source, SharedLists& shared, Ids places);

  // About the memory for each node, once it is packed.
  static int64_t node_bytes(const CodeShape& shape, int32_t q) {
    return 6 * int64_t(shape.samples) + 3 * int64_t(shape.dims) + 8 * int64_t(q) + 128;
  }

  Block block() const;
  Lists lists() { return {entries_.data(), shared_.lists.q}; }

  // Offers all that its lists hold to those that they were copied from.
  void merge_back();

  CodeShape shape;
  EncodedArrays nodes;

 private:
  SharedLists& shared_;
  Ids places_;
  std::vector<int32_t> ids_;
  std::vector<Entry> entries_;
};

}  // namespace mstknn
