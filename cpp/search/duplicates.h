#pragma once

#include <cstdint>
#include <vector>

#include "common/workers.h"

namespace mstknn {

// Among nodes with equal vectors (up to sign, if absolute), only the q + 1 with the smallest ids
// can be anyone's neighbour. The rest are *duplicates*: they are not searched, and copy the list of
// the first, their *representative*. For vectors in order of id, returns each duplicate's
// representative, and each other row's own number.
std::vector<int32_t> find_representatives(const int32_t* entries, int64_t count, int32_t samples,
                                          int32_t q, bool absolute, Workers& workers);

}  // namespace mstknn
