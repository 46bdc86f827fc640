#pragma once

// The CPU back end's one job.
//
// Searching a block pair offers every pair of nodes, one from each block, to both nodes' lists. A
// block paired with itself offers every pair of its distinct nodes. Lists keep the q best entries
// ever offered, so once all block pairs have been searched, in any order and however often, they
// are exact. The speed comes from proving that most offers would be declined (kernels/prune.h,
// kernels/filter.h), and computing the distance only for the rest (kernels/rescore.h).

#include "common/workers.h"
#include "search/cells.h"
#include "search/lists.h"
#include "search/part.h"

namespace mstknn {

// To pair a block with itself, pass it and its lists twice. Returns the share of the steps that is
// done. The steps depend on the blocks and on `planned_threads` alone, which is 0 for the workers'
// own number. So a search can be taken up again on other threads, or with another kernel.
// `spare_bytes` is the memory that it may take to search clumps quickly.
double search_pair(const PackedBlock& first, Lists first_lists, const PackedBlock& second,
                   Lists second_lists, bool absolute, Workers& workers, SearchPart part = {},
                   int planned_threads = 0, int64_t spare_bytes = 0);

}  // namespace mstknn
