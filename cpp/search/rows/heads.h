#pragma once

// A closer bound, for blocks whose codes lie mostly in a few directions. A vector's *head* is its
// part in those, and its *tail* the rest. Write a node's code as x = stretch * p + e, with p its
// fit. Then a query's code v has
//
//     |v.x| <= |stretch * v.p + head(v).head(e)| + |tail(v)| |tail(e)|.
//
// Both tails are short, so on real cohorts this rules out nine in ten of the pairs that search.h's
// bound leaves, for a product of short codes.

#include <cstdint>
#include <span>
#include <vector>

#include "search/cells.h"

namespace mstknn {

constexpr int kHeadDims = 32;

struct QueryHead {
  int8_t code[kHeadDims];
  int32_t bias;
  float tail;
};

// Of a strip's nodes, each in the lane of its factor in the band.
struct alignas(64) StripHeads {
  Quad panel[kHeadDims / kQuadDims][kGroupSize];  // head(e)
  float stretches[kGroupSize], tails[kGroupSize];
  float bars[kGroupSize];  // half the square of x, less all rounding
};

class HeadBasis {
 public:
  HeadBasis(const Block& block, const Kernel& kernel);

  // Whether heads rule out enough to pay for themselves.
  bool is_useful() const { return !directions_.empty(); }

  // What the product of two heads' codes is multiplied by.
  float unit() const { return query_step_ * node_step_; }

  QueryHead of_query(const int8_t* code) const;

  // `rest` is e, and `bar` lacks only the rounding of heads.
  void write_node(std::span<const float> rest, float stretch, double bar, StripHeads& heads,
                  int lane) const;

 private:
  struct Parts {
    float tail, error;  // rounded up; the error is how far the code is from the head
  };
  Parts split(std::span<const float> vector, float step, int8_t* code) const;

  const Kernel& kernel_;
  const int dims_;
  const float longest_code_, query_step_, node_step_;
  std::vector<float> directions_;  // (dims, kHeadDims): each column is of length 1, or 0
};

}  // namespace mstknn
