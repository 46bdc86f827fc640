// The runtime API, over three devices. Work on a stream is only done when the host waits for that
// stream, so a missing wait reads stale memory. New memory holds rubbish. Devices are 300 MiB.

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "cuda_runtime.h"

struct EmulatedStream {
  int device;
  std::vector<std::function<void()>> queued;
};

namespace {

constexpr int kArchitectures[] = {90, 75, 70};  // The last is too old to have a kernel image.
constexpr int kDevices = std::size(kArchitectures), kPageLocked = -1;
constexpr size_t kDeviceBytes = 300 << 20;

struct Allocation {
  int owner;  // a device, or kPageLocked
  size_t bytes;
};

// CUDA would take device 0 for a thread that has chosen none. Here that is a fault.
thread_local int chosen = -1;

std::mutex mutex;
std::map<const char*, Allocation> allocations;
std::set<EmulatedStream*> streams;

int current() {
  if (chosen < 0) emulator::fail("a call from a thread that has not set its device");
  return chosen;
}

bool has_pools(int device) { return device == 0; }

size_t free_bytes() {
  size_t free = kDeviceBytes;
  for (const auto& [_, allocation] : allocations) {
    if (allocation.owner == current()) free -= allocation.bytes;
  }
  return free;
}

bool belongs_to(int owner, const void* memory, size_t bytes) {
  const auto* begin = static_cast<const char*>(memory);
  const auto after = allocations.upper_bound(begin);
  if (after == allocations.begin()) return false;
  const auto& [start, allocation] = *std::prev(after);
  return allocation.owner == owner && begin + bytes <= start + allocation.bytes;
}

cudaError_t allocate(int owner, void** memory, size_t bytes) {
  const std::lock_guard lock(mutex);
  if (owner != kPageLocked && bytes > free_bytes()) return cudaErrorMemoryAllocation;
  if (posix_memalign(memory, 256, bytes) != 0) return cudaErrorMemoryAllocation;
  std::memset(*memory, 0xA5, bytes);
  allocations[static_cast<char*>(*memory)] = {owner, bytes};
  return cudaSuccess;
}

cudaError_t release(int owner, void* memory) {
  const std::lock_guard lock(mutex);
  if (!belongs_to(owner, memory, 0)) emulator::fail("memory freed in the wrong place");
  allocations.erase(static_cast<char*>(memory));
  std::free(memory);
  return cudaSuccess;
}

void drain(EmulatedStream& stream) {
  for (const auto& work : std::exchange(stream.queued, {})) work();
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  if (!streams.contains(stream) || stream->device != current()) {
    return cudaErrorInvalidResourceHandle;
  }
  stream->queued.push_back(std::move(work));
  return cudaSuccess;
}

}  // namespace

const char* cudaGetErrorName(cudaError_t error) {
  constexpr const char* kNames[] = {"cudaSuccess",
                                    "cudaErrorInvalidValue",
                                    "cudaErrorMemoryAllocation",
                                    "cudaErrorInvalidConfiguration",
                                    "cudaErrorInvalidDevice",
                                    "cudaErrorInvalidResourceHandle",
                                    "cudaErrorNoKernelImageForDevice"};
  return kNames[error];
}

const char* cudaGetErrorString(cudaError_t) { return "the emulator refused"; }

cudaError_t cudaDriverGetVersion(int* version) { return *version = 13000, cudaSuccess; }

cudaError_t cudaGetDeviceCount(int* count) { return *count = kDevices, cudaSuccess; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  std::snprintf(properties->name, sizeof properties->name, "emulator of sm_%d",
                kArchitectures[device]);
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kDevices) return cudaErrorInvalidDevice;
  return chosen = device, cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int device) {
  return *value = has_pools(device), cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const std::lock_guard lock(mutex);
  return *free = free_bytes(), *total = kDeviceBytes, cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) { return allocate(current(), memory, bytes); }
cudaError_t cudaFree(void* memory) {
  if (has_pools(current())) emulator::fail("a needless wait for all the caller's streams");
  return release(current(), memory);
}
cudaError_t cudaMallocAsync(void** memory, size_t bytes, cudaStream_t) {
  return has_pools(current()) ? allocate(current(), memory, bytes) : cudaErrorInvalidValue;
}
cudaError_t cudaFreeAsync(void* memory, cudaStream_t) { return release(current(), memory); }
cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  return allocate(kPageLocked, memory, bytes);
}
cudaError_t cudaFreeHost(void* memory) { return release(kPageLocked, memory); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  const std::lock_guard lock(mutex);
  streams.insert(*stream = new EmulatedStream{current(), {}});
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::lock_guard lock(mutex);
  streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const std::lock_guard lock(mutex);
  drain(*stream);
  return cudaSuccess;
}

// CUDA would accept ordinary host memory, and quietly stop overlapping the copy.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const std::lock_guard lock(mutex);
  const bool up = kind == cudaMemcpyHostToDevice;
  if (!belongs_to(current(), up ? to : from, bytes) ||
      !belongs_to(kPageLocked, up ? from : to, bytes)) {
    return cudaErrorInvalidValue;
  }
  return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t emulator::launch(const cudaLaunchConfig_t& config, std::function<void()> thread) {
  const std::lock_guard lock(mutex);
  const unsigned blocks = config.gridDim.x, threads = config.blockDim.x;
  if (blocks < 1 || blocks > INT32_MAX || threads < 1 || threads > 1024) {
    return cudaErrorInvalidConfiguration;
  }
  const int wanted = kArchitectures[current()];
  if (wanted < 75) return cudaErrorNoKernelImageForDevice;
  return enqueue(config.stream, [=] {
    architecture = wanted;
    run(blocks, threads, thread);
  });
}
