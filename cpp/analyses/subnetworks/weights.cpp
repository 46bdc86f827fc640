#include "analyses/subnetworks/weights.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "analyses/subnetworks/lanes.h"

namespace mstknn::subnetworks {
namespace {

MSTKNN_WITH_AVX2 float dot(const float* a, const float* b, int32_t width) {
  Lanes even{}, odd{};
  for (int32_t i = 0; i < width; i += kPadding) {
    even += lanes(a + i) * lanes(b + i);
    odd += lanes(a + i + kLanes) * lanes(b + i + kLanes);
  }
  const Lanes s = even + odd;
  return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
}

}  // namespace

Weights::Weights(Network network, Evidence evidence, double theta)
    : network_(network), directions_(evidence.directions), known_(network.size()) {
  const double largest = *std::max_element(evidence.powers, evidence.powers + network.size());
  unit_ = std::ldexp(std::max(largest, 1e-100), -44);
  const double paired = 1 / (1 + theta);
  for (int32_t gene = 0; gene < network.size(); ++gene) {
    own_.push_back(std::llround((1 - paired) * evidence.powers[gene] / unit_));
    ceilings_.push_back(std::llround(paired * evidence.ceilings[gene] / unit_));
    shares_.push_back(paired * evidence.powers[gene] / unit_);
  }
}

float Weights::correlation(int32_t a, int32_t b) const {
  return dot(directions_[a], directions_[b], directions_.width);
}

size_t Weights::slots(int32_t gene) const {
  return std::bit_ceil(std::clamp<size_t>(32 * network_.neighbours(gene).size(), 128, 4096));
}

}  // namespace mstknn::subnetworks
