#pragma once

// A pass of cpp/screen/sweep.h, as far as bounds can take it. The conventions are those of
// backend.h.

#include "device.h"
#include "kernels.h"
#include "screen/sweep.h"

namespace mstknn::gpu {

// The rows and shuffles on a device, with about `working_bytes` for a batch of nodes. The sweep has
// no folds, and no cohort of more than kMostRanked samples.
class DeviceSweep {
 public:
  DeviceSweep(Device& device, const mstknn::Sweep& sweep, int64_t working_bytes, int threads);

  int64_t nodes() const { return job_.nodes.numbering.size(); }
  int64_t shuffles() const { return job_.shuffle_count; }

  // Writes a Verdict for each id. The request's tail is only read.
  void judge(const Request& request, uint8_t* verdicts);

 private:
  template <class T>
  const T* copy(const T* host, int64_t count);

  Device& device_;
  Arrays arrays_;
  Screening job_;
  int threads_;
  int32_t batch_nodes_, padded_shuffles_;
};

}  // namespace mstknn::gpu
