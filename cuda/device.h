#pragma once

// One GPU: its streams, its memory, and copies to and from it.

#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "errors.h"

namespace mstknn::gpu {

// Throws, with the reason, if there is no driver or no device.
int device_count();

// Rows that lie `bytes` apart on the host and `padded_bytes` apart on the device.
struct Rows {
  int64_t count, bytes, padded_bytes;
};

// CUDA's current device is a property of the thread, and the caller's belongs to the caller, who
// may be using CuPy. So all work runs on threads of its own, by way of `start`, and the methods
// below `start` are for those threads only. One of them may copy while another launches kernels.
class Device {
 public:
  // Throws unless a kernel runs there and gives the right answer. Copies pass through two
  // page-locked buffers of `stage_bytes`.
  Device(int ordinal, int64_t stage_bytes);

  const std::string& name() const { return name_; }
  int64_t free_bytes() const;
  int64_t bytes_uploaded() const { return uploaded_; }
  int64_t bytes_downloaded() const { return downloaded_; }

  // The future's destructor waits for the work, so an exception cannot leave it running.
  [[nodiscard]] std::future<void> start(std::function<void()> work) const;

  // Aligned to 256 bytes. It may be released on any thread, and may outlive this object. Where the
  // driver has memory pools, releasing it waits for our streams only, and not for the caller's.
  std::shared_ptr<void> allocate(int64_t bytes) const;

  // Both return when the copy is complete, and neither waits for kernels. Padding becomes zeros.
  void upload(void* to, const void* from, Rows rows, int threads);
  void download(void* to, const void* from, int64_t bytes, int threads);

  cudaStream_t kernel_stream() const { return kernel_stream_.get(); }
  void finish_kernels() const;

 private:
  using Stream = std::shared_ptr<std::remove_pointer_t<cudaStream_t>>;

  // While the device copies one stage, the host fills or empties the other.
  struct Stage {
    std::shared_ptr<char> memory;
    Stream stream;
    void wait() const;
  };

  Stream make_stream() const;
  void probe();

  int ordinal_;
  int64_t stage_bytes_;
  std::string name_;
  Stream kernel_stream_, pool_stream_;  // The second is null if there are no pools.
  std::atomic<int64_t> uploaded_ = 0, downloaded_ = 0;
  Stage stages_[2];
};

// Arrays on a device that are freed together.
class Arrays {
 public:
  explicit Arrays(const Device& device) : device_(device) {}

  template <class T>
  T* add(int64_t count) {
    return static_cast<T*>(owned_.emplace_back(device_.allocate(count * sizeof(T))).get());
  }

 private:
  const Device& device_;
  std::vector<std::shared_ptr<void>> owned_;
};

template <class T>
void upload(Device& device, T* to, const T* from, int64_t count, int threads) {
  const int64_t bytes = count * sizeof(T);
  device.upload(to, from, {1, bytes, bytes}, threads);
}

template <class T>
void download(Device& device, T* to, const T* from, int64_t count, int threads) {
  device.download(to, from, count * sizeof(T), threads);
}

}  // namespace mstknn::gpu
