#pragma once

#include <cstdint>
#include <vector>

#include "common/workers.h"
#include "features/encode.h"
#include "search/split.h"

namespace mstknn {

// Chooses which of a block's members are searched, and returns their rows in spatial order.
// The members come in order of id. Codes may be negated.
// `run_nodes`, the size of all blocks together, says how much care the order is worth.
// `progress` is told the finished share between phases.
// `slots` receives each member's place in the result or, for a duplicate, its representative's.
std::vector<int32_t> arrange(
    const Encoded& members, int64_t count, int32_t samples, int32_t q, bool absolute,
    int64_t run_nodes, int32_t* slots, Workers& workers,
    const Workers::Poll& progress = [](double) {});

// The same order for some codes, none of which is set aside.
std::vector<int32_t> spatial_order(CodeMatrix codes, int64_t count, bool absolute,
                                   Workers& workers);

// Copies the given rows of a matrix, in that order.
void take_rows(const void* from, int64_t row_bytes, Ids rows, void* to, Workers& workers);

}  // namespace mstknn
