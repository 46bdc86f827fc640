#pragma once

#include <cstdint>

#include "common/workers.h"
#include "features/encode.h"
#include "search/lists.h"

namespace mstknn {

// Rows of the finished graph.
struct GraphRows {
  int32_t q;
  int32_t* neighbors;  // (members, q)
  float* distances;    // (members, q)
};

// Copies the lists of a block's members, one to each row. `searched` holds the id in each
// of the block's slots, and `slots` each member's slot, as `arrange` gave it.
void gather(const Entry* lists, Ids searched, Ids members, Ids slots, const GraphRows& out,
            Workers& workers);

}  // namespace mstknn
