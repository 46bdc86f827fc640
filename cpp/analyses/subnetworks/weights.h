#pragma once

// The terms of a path's score. With t a gene's power and r the correlation of two genes,
//
//   sum = (theta * sum_i t_i + sum_{i<j} r_ij * (t_i + t_j)) / (1 + theta).
//
// Correlations are taken in single precision, and terms are rounded to whole multiples of 2^-44 of
// the largest t. So a set of genes has one sum in whatever order it was walked, and sums are exact.

#include <vector>

#include "analyses/subnetworks/network.h"

namespace mstknn::subnetworks {

using Sum = int64_t;

struct Evidence {
  Profiles<float> directions;  // Centred, of length 1 or 0, and padded with zeros.
  const double* powers;
  const double* ceilings;  // Above r_ij * (t_i + t_j) for every other gene j.
};

class Weights {
 public:
  // `theta` may be infinite.
  Weights(Network network, Evidence evidence, double theta);

  double unit() const { return unit_; }

  // What a gene adds by itself.
  Sum own(int32_t gene) const { return own_[gene]; }

  // The most that a pair with this gene adds.
  Sum ceiling(int32_t gene) const { return ceilings_[gene]; }

  // What a pair adds. Calls with different `end`s may run at once.
  Sum pair(int32_t gene, int32_t end) {
    const bool is_cheap = directions_.width <= kWidestUncached;
    const float r = is_cheap ? correlation(gene, end) : cached_correlation(gene, end);
    return Sum(r * (shares_[gene] + shares_[end]));
  }

 private:
  // Up to this many samples, a product is quicker than a look-up that misses the processor's cache.
  // With 10,000 genes and 60 samples, the search took a quarter less time.
  static constexpr int32_t kWidestUncached = 96;

  struct Known {
    int32_t gene = -1;
    float correlation = 0;
  };

  float cached_correlation(int32_t gene, int32_t end) {
    std::vector<Known>& known = known_[end];
    if (known.empty()) known.resize(slots(end));
    Known& slot = known[gene & (known.size() - 1)];
    if (slot.gene != gene) slot = {gene, correlation(gene, end)};
    return slot.correlation;
  }

  float correlation(int32_t a, int32_t b) const;
  size_t slots(int32_t gene) const;

  Network network_;
  Profiles<float> directions_;
  double unit_;
  std::vector<Sum> own_, ceilings_;
  std::vector<double> shares_;             // t / (1 + theta), in units.
  std::vector<std::vector<Known>> known_;  // A direct-mapped cache for each end.
};

}  // namespace mstknn::subnetworks
