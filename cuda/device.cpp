#include "device.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "common/workers.h"
#include "kernels.h"

namespace mstknn::gpu {
namespace {

constexpr int64_t kBytesPerThread = 1 << 20;

std::future<void> start_on(int ordinal, std::function<void()> work) {
  return std::async(std::launch::async, [ordinal, work = std::move(work)] {
    check(cudaSetDevice(ordinal), "opening the device");
    work();
  });
}

// Takes charge of something that `release` gives back to the device.
template <class T, class Release>
std::shared_ptr<T> owned(T* resource, int ordinal, Release release) {
  return {resource, [ordinal, release](T* spent) {
            try {
              start_on(ordinal, [=] { release(spent); }).get();
            } catch (const std::exception&) {
              // The device has failed, which was reported, or the process is ending.
            }
          }};
}

// One thread cannot copy as fast as the bus does.
void share_out(int64_t bytes, int threads, const std::function<void(Range)>& copy) {
  if (bytes <= kBytesPerThread) return copy({0, bytes});
  Workers(threads).for_ranges(bytes, kBytesPerThread, copy);
}

// Writes a range of the bytes that the rows have when padded.
void pad_rows(char* to, const char* from, Rows rows, Range range) {
  int64_t row = range.begin / rows.padded_bytes, offset = range.begin % rows.padded_bytes;
  for (int64_t left = range.size(); left > 0; ++row, offset = 0) {
    const int64_t span = std::min(rows.padded_bytes - offset, left);
    const int64_t data = std::clamp<int64_t>(rows.bytes - offset, 0, span);
    if (data > 0) std::memcpy(to, from + row * rows.bytes + offset, data);
    std::memset(to + data, 0, span - data);
    to += span;
    left -= span;
  }
}

}  // namespace

int device_count() {
  int driver = 0, count = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    throw CudaError("no NVIDIA driver is installed");
  }
  check(cudaGetDeviceCount(&count), "looking for GPUs");
  return count;
}

Device::Device(int ordinal, int64_t stage_bytes) : ordinal_(ordinal), stage_bytes_(stage_bytes) {
  if (stage_bytes < 1) throw std::invalid_argument("a stage needs room for a byte");
  start([&] {
    cudaDeviceProp properties;
    check(cudaGetDeviceProperties(&properties, ordinal), "reading the device's properties");
    name_ = properties.name;
    kernel_stream_ = make_stream();
    int has_pools = 0;
    check(cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, ordinal),
          "reading the device's properties");
    if (has_pools) pool_stream_ = make_stream();
    for (Stage& stage : stages_) {
      void* memory;
      check(cudaMallocHost(&memory, stage_bytes), "allocating page-locked memory");
      stage.stream = make_stream();
      stage.memory = owned(static_cast<char*>(memory), ordinal, [stream = stage.stream](char* p) {
        cudaStreamSynchronize(stream.get());
        cudaFreeHost(p);
      });
    }
    probe();
  }).get();
}

void Device::probe() {
  Arrays arrays(*this);
  int32_t *answer = arrays.add<int32_t>(1), right_lanes = 0;
  launch_probe(answer, kernel_stream());
  finish_kernels();
  gpu::download(*this, &right_lanes, answer, 1, 1);
  if (right_lanes != 32) throw CudaError("the tensor cores gave a wrong product");
}

Device::Stream Device::make_stream() const {
  cudaStream_t stream;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return owned(stream, ordinal_, [](cudaStream_t spent) { cudaStreamDestroy(spent); });
}

int64_t Device::free_bytes() const {
  size_t free = 0, total = 0;
  start([&] { check(cudaMemGetInfo(&free, &total), "measuring free memory"); }).get();
  return int64_t(free);
}

std::future<void> Device::start(std::function<void()> work) const {
  return start_on(ordinal_, std::move(work));
}

std::shared_ptr<void> Device::allocate(int64_t bytes) const {
  void* memory;
  const char* doing = "allocating memory on the GPU";
  const size_t size = std::max<int64_t>(bytes, 1);
  const Stream pool = pool_stream_;
  check(pool ? cudaMallocAsync(&memory, size, pool.get()) : cudaMalloc(&memory, size), doing);
  const std::array users{kernel_stream_, stages_[0].stream, stages_[1].stream};
  auto result = owned(memory, ordinal_, [pool, users](void* spent) {
    // After an exception, work that uses it may still be queued.
    for (const Stream& stream : users) cudaStreamSynchronize(stream.get());
    if (!pool) return void(cudaFree(spent));
    cudaFreeAsync(spent, pool.get());
    cudaStreamSynchronize(pool.get());  // The pool then gives it back to the driver.
  });
  if (pool) check(cudaStreamSynchronize(pool.get()), doing);
  return result;
}

void Device::finish_kernels() const {
  check(cudaStreamSynchronize(kernel_stream()), "running a kernel");
}

void Device::Stage::wait() const { check(cudaStreamSynchronize(stream.get()), "copying"); }

void Device::upload(void* to, const void* from, Rows rows, int threads) {
  const int64_t total = rows.count * rows.padded_bytes;
  uploaded_ += total;
  if (rows.bytes == rows.padded_bytes) rows = {1, total, total};
  for (int64_t done = 0, turn = 0; done < total; done += stage_bytes_, ++turn) {
    const Stage& stage = stages_[turn % 2];
    const int64_t bytes = std::min(stage_bytes_, total - done);
    stage.wait();
    share_out(bytes, threads, [&](Range part) {
      pad_rows(stage.memory.get() + part.begin, static_cast<const char*>(from), rows,
               {done + part.begin, done + part.end});
    });
    check(cudaMemcpyAsync(static_cast<char*>(to) + done, stage.memory.get(), bytes,
                          cudaMemcpyHostToDevice, stage.stream.get()),
          "copying to the GPU");
  }
  for (const Stage& stage : stages_) stage.wait();
}

void Device::download(void* to, const void* from, int64_t total, int threads) {
  const auto request = [&](int64_t begin, const Stage& stage) {
    if (begin >= total) return;
    check(cudaMemcpyAsync(stage.memory.get(), static_cast<const char*>(from) + begin,
                          std::min(stage_bytes_, total - begin), cudaMemcpyDeviceToHost,
                          stage.stream.get()),
          "copying from the GPU");
  };
  downloaded_ += total;
  request(0, stages_[0]);
  for (int64_t done = 0, turn = 0; done < total; done += stage_bytes_, ++turn) {
    const Stage& stage = stages_[turn % 2];
    request(done + stage_bytes_, stages_[(turn + 1) % 2]);
    stage.wait();
    share_out(std::min(stage_bytes_, total - done), threads, [&](Range part) {
      std::memcpy(static_cast<char*>(to) + done + part.begin, stage.memory.get() + part.begin,
                  part.size());
    });
  }
}

}  // namespace mstknn::gpu
