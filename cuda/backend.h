#pragma once

// The CUDA back end's jobs. They take host memory, return when done, and leave the calling thread's
// current device alone. A device does one at a time. `threads` only help with copies.

#include <functional>

#include "device.h"
#include "features/encode.h"
#include "kernels.h"
#include "search/block.h"
#include "search/part.h"

namespace mstknn::gpu {

// As features/encode.h, in batches that take about `working_bytes` of device memory.
void encode(Device& device, const Nodes& nodes, Ids ids, Metric metric, const Encoded& out,
            int64_t working_bytes, int threads);

// A copy of a block on a device, which must outlive it, and the block's lists. Those stay there
// from one search to the next.
class DeviceBlock {
 public:
  DeviceBlock(Device& device, const Block& block, int threads);

  // The device memory that each node takes during a search, with its list.
  static int64_t node_bytes(int32_t samples, int32_t q);

  Device& device() const { return device_; }
  const BlockView& view() const { return view_; }
  Lists lists() const { return lists_; }

  // A search needs one of these first.
  void clear_lists(int32_t q);
  void upload_lists(Lists host, int threads);

 private:
  void allocate_lists(int32_t q);

  Device& device_;
  Arrays arrays_;
  BlockView view_;
  std::shared_ptr<void> list_memory_;
  Lists lists_{nullptr, 0};
};

// Called between kernels with the finished share, on another thread. It cancels by throwing.
using Progress = std::function<void(double)>;

// As search/block_pair.h, with steps of its own: those of one sweep, and then of the other. It
// improves the lists on the device, and copies them to those given.
double search_pair(const DeviceBlock& first, Lists first_lists, const DeviceBlock& second,
                   Lists second_lists, bool absolute, int threads, const Progress& progress,
                   SearchPart part);

}  // namespace mstknn::gpu
