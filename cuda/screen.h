#pragma once

// As cpp/screen/screen.h, for Spearman's correlation, in batches that take about `working_bytes` of
// device memory. The conventions are those of backend.h.

#include "device.h"
#include "screen/tail.h"
#include "screen/targets.h"

namespace mstknn::gpu {

void correlate(Device& device, const Nodes& nodes, Range ids, const Targets& targets,
               double* correlations, int64_t working_bytes, int threads);

void tally(Device& device, const Nodes& nodes, Range ids, const Targets& targets, const Tail& tail,
           int64_t working_bytes, int threads);

}  // namespace mstknn::gpu
