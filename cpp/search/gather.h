#pragma once

#include <cstdint>

#include "common/workers.h"
#include "features/encode.h"
#include "search/lists.h"

namespace mstknn {

// The rows of the finished graph for a run of node ids.
struct GraphRows {
  int64_t first_id, count;
  int32_t q;
  int32_t* neighbors;  // (count, q)
  float* distances;    // (count, q)
};

// Copies the lists of some of a block's members to their rows. `searched` holds the id in each of
// the block's slots, and `slots` each member's slot, as `arrange` gave it.
void gather(const Entry* lists, Ids searched, Ids members, Ids slots, const GraphRows& out,
            Workers& workers);

}  // namespace mstknn
