#pragma once

// Streaming nodes past a few targets, in constant memory.

#include <cstdint>

#include "common/workers.h"
#include "screen/tail.h"
#include "screen/targets.h"

namespace mstknn {

struct Kernel;

// Writes (ids, targets) correlations. They are NaN for a node that is left out.
void correlate(const Nodes& nodes, IdSequence ids, const Targets& targets, double* correlations,
               Workers& workers);

// Adds every pair of a node and a target to the tail. The search's kernel multiplies their codes,
// and only the pairs that could matter get their true correlation.
void tally(const Nodes& nodes, IdSequence ids, const Targets& targets, const Tail& tail,
           const Kernel& kernel, Workers& workers);

}  // namespace mstknn
