#pragma once

// Which of the two searches is faster for a block pair, by timing a sample of each one's steps.

#include "search/lists.h"
#include "search/rows/index.h"

namespace mstknn {

// `packed` is the second block, or null if that has no vectors. The lists may gain entries.
bool is_faster_by_rows(const RowIndex& first, Lists first_lists, const RowIndex& second,
                       Lists second_lists, const PackedBlock* packed, bool absolute,
                       Workers& workers);

}  // namespace mstknn
