#pragma once

#include <cstdint>

#include "common/workers.h"
#include "features/encode.h"
#include "search/lists.h"

namespace mstknn {

// Rows of the finished graph.
struct GraphRows {
  int64_t count;
  int32_t q;
  int32_t* neighbors;  // (count, q)
  float* distances;    // (count, q)
};

// Copies the lists of some of a block's members to the given rows. `searched` holds the id in each
// of the block's slots, and `slots` each member's slot, as `arrange` gave it.
void gather(const Entry* lists, Ids searched, Ids members, Ids slots, Ids rows,
            const GraphRows& out, Workers& workers);

}  // namespace mstknn
