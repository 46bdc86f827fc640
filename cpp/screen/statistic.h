#pragma once

// A node's strength against a marker, in float64. This is the definition: the kernels only bound
// it.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "features/vectoriser.h"

namespace mstknn {

// Some samples that are ranked among themselves, as places in Statistic::columns.
struct Cohort {
  int32_t begin, end;
  double weight;  // of their centred ranks
};

// What the kernels need of a Statistic to bound a strength.
struct Denominator {
  float untied, moderation;
  float rounding;  // the relative error of a sum over the samples in float32
  bool discount_ties;
};

// The strength is the cosine of a node's ranks with a target, once the basis is taken out of both.
struct Statistic {
  Nodes nodes;
  const float* magnitudes;           // the largest in each row
  std::span<const int32_t> columns;  // the samples that count; all vectors are in their order
  std::vector<Cohort> cohorts;
  const double* target;  // centred, and clear of the basis
  Basis basis;
  // Ties shorten a vector of ranks, and so raise its cosines. With this they do not, and the
  // strength against two classes is proportional to AUC - 1/2.
  bool discount_ties;
  // For the linear statistic: added to the square of a node's values, which stand in for its
  // ranks. The rows are then centred and clear of any covariates already.
  std::optional<double> moderation;

  int32_t samples() const { return int32_t(columns.size()); }

  // The square that a node's ranks have if none are tied.
  double untied() const {
    double square = 0;
    for (const Cohort& c : cohorts) square += c.weight * c.weight * untied_square(c.end - c.begin);
    return square;
  }

  Denominator denominator() const;

  // The target at length 1, and then the basis.
  std::vector<float> axes() const;
};

// The same bits on every processor, and exact for whole numbers.
double dot(const double* left, const double* right, int samples);

// One thread's working space, which holds one node at a time.
class Scorer {
 public:
  explicit Scorer(const Statistic& statistic);

  // Returns whether the node is live: finite, varying, and not wholly explained by the basis.
  bool take(Recipe recipe);

  // The same, from its centred ranks within each cohort.
  bool take_ranks(const int32_t* ranks);

  // The signed strength of a live node. `square` is the target's.
  double strength(const double* target, double square) const {
    return correlation(dot(vector_.data(), target, statistic_.samples()), square_, square);
  }

 private:
  const Statistic& statistic_;
  std::vector<Vectoriser> rankers_;  // one for each cohort
  std::vector<double> values_, vector_;
  std::vector<int32_t> ranks_;
  double square_ = 0;
};

// Writes the signed strengths of some nodes; NaN for those that are not live.
void score(const Statistic& statistic, std::span<const int64_t> ids, double* strengths,
           Workers& workers);

}  // namespace mstknn
