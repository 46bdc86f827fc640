#pragma once

// CUDA's keywords and device functions.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <source_location>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static  // One thread block runs at a time.

struct dim3 {
  unsigned x;
  constexpr dim3(unsigned width = 1) : x(width) {}
};
inline dim3 threadIdx, blockIdx, blockDim;

using std::abs, std::max, std::min;

namespace emulator {

constexpr int kWarp = 32;
using Site = std::source_location;

inline int architecture = -1;  // of the device that is running a kernel

// Runs a whole grid.
void run(unsigned blocks, unsigned block_threads, const std::function<void()>& thread);

// Reports what would be undefined on a GPU, and ends the process.
[[noreturn]] void fail(const char* fault);

// Waits until all the lanes of the warp have come to this site. The last to come calls
// `combine` with every lane's `data`.
void sync_warp(uint32_t mask, Site site, void* data, void (*combine)(void* const* lanes));

// Waits for the thread block, and returns whether any thread said yes.
bool sync_block(Site site, bool yes);

// What shared.cpp must be told: a thread block starts, and its threads or a warp pass a barrier.
void start_block();
void order_block();
void order_warp();

// A lane's operands and result.
template <class T, class Result = T>
struct Call {
  T value;
  int source;
  Result result;

  static Call& of(void* const* lanes, int lane) { return *static_cast<Call*>(lanes[lane]); }
};

}  // namespace emulator

inline void __syncwarp(emulator::Site site = emulator::Site::current()) {
  emulator::sync_warp(~0u, site, nullptr, [](void* const*) { emulator::order_warp(); });
}
inline void __syncthreads(emulator::Site site = emulator::Site::current()) {
  emulator::sync_block(site, false);
}
inline int __syncthreads_or(int yes, emulator::Site site = emulator::Site::current()) {
  return emulator::sync_block(site, yes);
}

inline uint32_t __ballot_sync(uint32_t mask, int yes,
                              emulator::Site site = emulator::Site::current()) {
  using Call = emulator::Call<int, uint32_t>;
  Call call{yes, 0, 0};
  emulator::sync_warp(mask, site, &call, [](void* const* lanes) {
    uint32_t ballot = 0;
    for (int i = 0; i < emulator::kWarp; ++i)
      ballot |= uint32_t(Call::of(lanes, i).value != 0) << i;
    for (int i = 0; i < emulator::kWarp; ++i) Call::of(lanes, i).result = ballot;
  });
  return call.result;
}

inline uint32_t __match_any_sync(uint32_t mask, int key,
                                 emulator::Site site = emulator::Site::current()) {
  using Call = emulator::Call<int, uint32_t>;
  Call call{key, 0, 0};
  emulator::sync_warp(mask, site, &call, [](void* const* lanes) {
    int keys[emulator::kWarp];
    for (int i = 0; i < emulator::kWarp; ++i) keys[i] = Call::of(lanes, i).value;
    for (int i = 0; i < emulator::kWarp; ++i) {
      uint32_t peers = 0;
      for (int j = 0; j < emulator::kWarp; ++j) peers |= uint32_t(keys[j] == keys[i]) << j;
      Call::of(lanes, i).result = peers;
    }
  });
  return call.result;
}

template <class T>
T __shfl_sync(uint32_t mask, T value, int source, emulator::Site site = emulator::Site::current()) {
  using Call = emulator::Call<T>;
  if (source < 0 || source >= emulator::kWarp) emulator::fail("a shuffle from no lane");
  Call call{value, source, {}};
  emulator::sync_warp(mask, site, &call, [](void* const* lanes) {
    for (int i = 0; i < emulator::kWarp; ++i) {
      Call::of(lanes, i).result = Call::of(lanes, Call::of(lanes, i).source).value;
    }
  });
  return call.result;
}

template <class T>
T __shfl_xor_sync(uint32_t mask, T value, int flip,
                  emulator::Site site = emulator::Site::current()) {
  return __shfl_sync(mask, value, int(threadIdx.x % emulator::kWarp) ^ flip, site);
}

inline int __reduce_max_sync(uint32_t mask, int value,
                             emulator::Site site = emulator::Site::current()) {
  using Call = emulator::Call<int>;
  if (emulator::architecture < 80) emulator::fail("a reduction that this device lacks");
  Call call{value, 0, 0};
  emulator::sync_warp(mask, site, &call, [](void* const* lanes) {
    int most = INT32_MIN;
    for (int i = 0; i < emulator::kWarp; ++i) most = max(most, Call::of(lanes, i).value);
    for (int i = 0; i < emulator::kWarp; ++i) Call::of(lanes, i).result = most;
  });
  return call.result;
}

inline int __popc(uint32_t bits) { return std::popcount(bits); }
inline int __ffs(int bits) { return bits ? std::countr_zero(uint32_t(bits)) + 1 : 0; }
inline int __float_as_int(float value) { return std::bit_cast<int>(value); }
inline float __int_as_float(int bits) { return std::bit_cast<float>(bits); }
inline long long __double_as_longlong(double value) { return std::bit_cast<long long>(value); }

inline uint32_t __brev(uint32_t bits) {
  uint32_t reversed = 0;
  for (; bits; bits &= bits - 1) reversed |= 0x80000000u >> std::countr_zero(bits);
  return reversed;
}

inline uint32_t __funnelshift_l(uint32_t low, uint32_t high, uint32_t shift) {
  return uint32_t((uint64_t(high) << 32 | low) << shift % 32 >> 32);
}

inline int __dp4a(int left, int right, int sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += int8_t(left >> shift) * int8_t(right >> shift);
  return sum;
}

inline bool is_ampere_or_later() { return emulator::architecture >= 80; }

// The instructions that cuda/kernels/mma.cuh has in assembly.
namespace mstknn::gpu::ptx {
void mma_m8n8k16(int32_t (&d)[2], uint32_t a, uint32_t b);
void mma_m16n8k16(int32_t (&d)[2][2], uint32_t a0, uint32_t a1, uint32_t b);
void mma_m16n8k32(int32_t (&d)[2][2], uint32_t a0, uint32_t a1, uint32_t a2, uint32_t a3,
                  uint32_t b0, uint32_t b1);
}  // namespace mstknn::gpu::ptx
