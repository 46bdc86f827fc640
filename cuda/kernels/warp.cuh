#pragma once

// What the 32 lanes of a warp do together. Every function here must be called by all of them, so
// callers branch only on values that the whole warp shares.

#include <cuda_runtime.h>

#include <cstdint>

#define MSTKNN_DEVICE __device__ __forceinline__

namespace mstknn::gpu {

constexpr int kWarp = 32;
constexpr uint32_t kAllLanes = 0xFFFFFFFF;

#ifdef __CUDACC__  // The emulator has its own, which depends on the device.
__host__ __device__ constexpr bool is_ampere_or_later() {
#if __CUDA_ARCH__ >= 800
  return true;
#else
  return false;
#endif
}
#endif

// Thread blocks have one dimension, and whole warps.
MSTKNN_DEVICE int lane() { return int(threadIdx.x % kWarp); }
MSTKNN_DEVICE int warp_in_block() { return int(threadIdx.x / kWarp); }
MSTKNN_DEVICE int64_t thread_in_grid() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }

MSTKNN_DEVICE uint32_t vote(bool yes) { return __ballot_sync(kAllLanes, yes); }

// How many of these lanes come before the caller.
MSTKNN_DEVICE int place_among(uint32_t lanes) { return __popc(lanes & ((1u << lane()) - 1)); }

template <class T>
MSTKNN_DEVICE T from_lane(T value, int source) {
  return __shfl_sync(kAllLanes, value, source);
}

// The sum over each aligned run of kLanes lanes.
template <int kLanes, class T>
MSTKNN_DEVICE T sum_over(T value) {
#pragma unroll
  for (int step = 1; step < kLanes; step *= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
}

// The largest among the lanes that are a multiple of `first_step` apart.
MSTKNN_DEVICE int32_t max_by_shuffles(int32_t value, int first_step) {
#pragma unroll
  for (int step = first_step; step < kWarp; step *= 2) {
    value = max(value, __shfl_xor_sync(kAllLanes, value, step));
  }
  return value;
}

MSTKNN_DEVICE int32_t warp_max(int32_t value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
  return max_by_shuffles(value, 1);
#else
  return is_ampere_or_later() ? __reduce_max_sync(kAllLanes, value) : max_by_shuffles(value, 1);
#endif
}

// Floats that are not negative are ordered as their bits are. Negative ones count as less.
MSTKNN_DEVICE float warp_max(float value) {
  return __int_as_float(warp_max(__float_as_int(value)));
}

// Clears the lowest bit that is set, and returns its position.
MSTKNN_DEVICE int pop_bit(uint32_t& bits) {
  const int position = __ffs(int(bits)) - 1;
  bits &= bits - 1;
  return position;
}

}  // namespace mstknn::gpu
