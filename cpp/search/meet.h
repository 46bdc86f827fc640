#pragma once

// The CPU back end's one job.
//
// When two blocks *meet*, every pair of nodes, one from each, is offered to both nodes' lists.
// When a block meets itself, so is every pair of its distinct nodes. Lists keep the q best
// entries ever offered, so after each block has met each, in any order and however often, they
// are exact. The speed comes from proving that most offers would be declined (kernels/prune.h,
// kernels/filter.h), and computing the distance only for the rest (kernels/rescore.h).

#include "common/workers.h"
#include "search/cells.h"
#include "search/lists.h"

namespace mstknn {

// For a block to meet itself, pass it and its lists twice.
void meet(const PackedBlock& first, Lists first_lists, const PackedBlock& second,
          Lists second_lists, bool absolute, Workers& workers);

}  // namespace mstknn
