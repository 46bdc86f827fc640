#pragma once

// Proof that a device runs this build's code, and that its tensor cores answer as mma.cuh says.

#include "kernels/mma.cuh"

namespace mstknn::gpu {

// A quarter of an arbitrary code.
template <int kWords>
MSTKNN_DEVICE Words<kWords> probe_code(int node, int quarter) {
  Words<kWords> code;
#pragma unroll
  for (int k = 0; k < kWords; ++k) {
    const auto seed = uint32_t(16 * node + 4 * quarter + k + 1) * 0x9E3779B1u;
    code.word[k] = seed * seed;
  }
  return code;
}

template <int kWords>
MSTKNN_DEVICE bool multiplies_right() {
  const int g = mma_node(), t = mma_quarter();
  Products products = {};
  multiply(products, probe_code<kWords>(g, t), probe_code<kWords>(g + 8, t),
           probe_code<kWords>(kMmaRows + g, t));
  bool right = true;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    int32_t expected = 0;
    for (int quarter = 0; quarter < 4; ++quarter) {
      expected += dot(probe_code<kWords>(g + 8 * (i / 2), quarter),
                      probe_code<kWords>(kMmaRows + 2 * t + i % 2, quarter));
    }
    right &= products[i / 2][i % 2] == expected;
  }
  return right;
}

// One warp.
__global__ void probe(int32_t* right_lanes) {
  const uint32_t short_codes = vote(multiplies_right<1>());
  const uint32_t long_codes = vote(multiplies_right<4>());
  if (lane() == 0) *right_lanes = __popc(short_codes & long_codes);
}

}  // namespace mstknn::gpu
