#pragma once

#include <cstdint>
#include <vector>

#include "common/workers.h"

namespace mstknn {

// Among nodes with equal vectors (up to sign, if absolute), only the q + 1 with the smallest ids
// can be anyone's neighbour. The rest are *shadows* of the first: they are not searched, and copy
// its list. For vectors in order of id, returns the row that each shadows, or else its own.
std::vector<int32_t> find_leaders(const int32_t* entries, int64_t count, int32_t samples, int32_t q,
                                  bool absolute, Workers& workers);

}  // namespace mstknn
