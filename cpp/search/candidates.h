#pragma once

// For back ends that find likely neighbours by other means, and only need their true distances.

#include "common/workers.h"
#include "search/block.h"
#include "search/lists.h"

namespace mstknn {

// Offers each query the rows of `references` that are named in its row of `candidates`,
// (queries.size, width). Negative rows, and the query itself, are passed over.
void offer_candidates(const Block& queries, Lists lists, const Block& references,
                      const int64_t* candidates, int64_t width, bool absolute, Workers& workers);

}  // namespace mstknn
