#pragma once

#include <cstdint>
#include <vector>

#include "common/workers.h"
#include "search/split.h"

namespace mstknn {

// Divides space into regions that hold about equally many nodes, judging by a sample of their
// codes. Regions with close numbers tend to be close in space. Both calls may negate codes.
class Router {
 public:
  // Needs at least one code for each region.
  Router(CodeMatrix sample, int64_t count, int32_t regions, bool absolute, Workers& workers);

  void route(CodeMatrix codes, int64_t count, int32_t* regions, Workers& workers) const;

 private:
  struct Boundary {
    Direction axis;
    int32_t position;
  };

  Direction folding_axis_;            // empty if the distance is signed
  std::vector<Boundary> boundaries_;  // [r] is where a run of regions is cut just before region r
};

}  // namespace mstknn
