#pragma once

// Exact ranks by a warp: it sorts runs of keys in registers, and looks each key up in every run.

#include "kernels/warp.cuh"

namespace mstknn::gpu {

using Key = long long;

// Keys are ordered as finite values are. Adding 0 makes -0 equal 0.
MSTKNN_DEVICE Key key_of(double value) {
  const Key bits = __double_as_longlong(value + 0.0);
  return bits < 0 ? bits ^ INT64_MAX : bits;
}

// kKeys * kWarp keys in shared memory. Lane i has the places from kKeys * i on, and its k-th is
// stored at kWarp * k + i, so that lanes seldom meet in a bank.
template <int kKeys>
class SortedRun {
 public:
  static constexpr int kSize = kKeys * kWarp;

  MSTKNN_DEVICE explicit SortedRun(Key* stored) : stored_(stored) {}

  // A bitonic sort, in which each merge first pairs a place with its mirror image.
  MSTKNN_DEVICE void sort(Key (&keys)[kKeys]) const {
    sort_within_lane<kKeys>(keys);
#pragma unroll 1
    for (int lanes = 2; lanes <= kWarp; lanes *= 2) {
      Key mirrored[kKeys];
#pragma unroll
      for (int k = 0; k < kKeys; ++k) {
        mirrored[k] = __shfl_xor_sync(kAllLanes, keys[kKeys - 1 - k], lanes - 1);
      }
#pragma unroll
      for (int k = 0; k < kKeys; ++k) keep(keys[k], mirrored[k], lanes / 2);
#pragma unroll 1
      for (int step = lanes / 4; step > 0; step /= 2) {
#pragma unroll
        for (Key& key : keys) keep(key, __shfl_xor_sync(kAllLanes, key, step), step);
      }
      merge_within_lane<kKeys / 2>(keys);
    }
#pragma unroll
    for (int k = 0; k < kKeys; ++k) stored_[kWarp * k + lane()] = keys[k];
  }

  MSTKNN_DEVICE int count_below(Key key) const {
    int lanes = 0, places = 0;
#pragma unroll
    for (int step = kWarp / 2; step > 0; step /= 2) {
      if (stored_[kWarp * (kKeys - 1) + lanes + step - 1] < key) lanes += step;
    }
#pragma unroll
    for (int step = kKeys / 2; step > 0; step /= 2) {
      if (stored_[kWarp * (places + step - 1) + lanes] < key) places += step;
    }
    return kKeys * lanes + places + (stored_[kWarp * places + lanes] < key);
  }

 private:
  // Of two lanes that differ in `bit`, the lower keeps the lesser key.
  static MSTKNN_DEVICE void keep(Key& key, Key other, int bit) {
    if ((other < key) == ((lane() & bit) == 0)) key = other;
  }

  // Orders each two places that differ in the bits of kFlip.
  template <int kFlip>
  static MSTKNN_DEVICE void exchange(Key (&keys)[kKeys]) {
#pragma unroll
    for (int k = 0; k < kKeys; ++k) {
      const Key low = keys[k], high = keys[k ^ kFlip];
      if (k < (k ^ kFlip)) {
        keys[k] = high < low ? high : low;
        keys[k ^ kFlip] = high < low ? low : high;
      }
    }
  }

  template <int kStep>
  static MSTKNN_DEVICE void merge_within_lane(Key (&keys)[kKeys]) {
    if constexpr (kStep > 0) {
      exchange<kStep>(keys);
      merge_within_lane<kStep / 2>(keys);
    }
  }

  template <int kPart>
  static MSTKNN_DEVICE void sort_within_lane(Key (&keys)[kKeys]) {
    if constexpr (kPart > 1) {
      sort_within_lane<kPart / 2>(keys);
      exchange<kPart - 1>(keys);
      merge_within_lane<kPart / 4>(keys);
    }
  }

  Key* stored_;
};

}  // namespace mstknn::gpu
