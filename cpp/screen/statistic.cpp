#include "screen/statistic.h"

#include <numeric>

namespace mstknn {
namespace {

// Apart from dot, since Clang makes no clones of a function that a header declares without them.
MSTKNN_WITH_AVX2 double sum_of_products(const double* left, const double* right, int samples) {
  constexpr int kSums = 8;
  double sums[kSums] = {};
  int i = 0;
  for (; i + kSums <= samples; i += kSums) {
    for (int k = 0; k < kSums; ++k) sums[k] += left[i + k] * right[i + k];
  }
  double rest = 0;
  for (; i < samples; ++i) rest += left[i] * right[i];
  return std::accumulate(sums, sums + kSums, rest);
}

}  // namespace

double dot(const double* left, const double* right, int samples) {
  return sum_of_products(left, right, samples);
}

Denominator Statistic::denominator() const {
  const double rounding = (samples() + 16) * 0x1p-23 * std::sqrt(1.0 + basis.count);
  return {float(untied()), float(moderation.value_or(0)), float(rounding), discount_ties};
}

std::vector<float> Statistic::axes() const {
  const double length = std::sqrt(dot(target, target, samples()));
  std::vector<float> rows(samples());
  for (int i = 0; i < samples(); ++i) rows[i] = float(target[i] / length);
  rows.insert(rows.end(), basis.rows, basis.rows + int64_t(basis.count) * samples());
  return rows;
}

Scorer::Scorer(const Statistic& statistic)
    : statistic_(statistic),
      values_(statistic.nodes.samples),
      vector_(statistic.samples()),
      ranks_(statistic.samples()) {
  for (const Cohort& cohort : statistic.cohorts) {
    rankers_.emplace_back(cohort.end - cohort.begin, Scoring{Metric::kSpearman});
  }
}

bool Scorer::take(Recipe recipe) {
  const int samples = statistic_.samples();
  double* vector = vector_.data();
  statistic_.nodes.generate(recipe, values_.data());
  for (int i = 0; i < samples; ++i) vector[i] = values_[statistic_.columns[i]];
  if (!is_live(vector, samples)) return false;
  if (statistic_.moderation) {
    square_ = dot(vector, vector, samples) + *statistic_.moderation;
    return square_ > 0;
  }

  for (size_t c = 0; c < rankers_.size(); ++c) {
    const int begin = statistic_.cohorts[c].begin;
    rankers_[c].write_target(vector + begin, &ranks_[begin]);
  }
  return take_ranks(ranks_.data());
}

bool Scorer::take_ranks(const int32_t* ranks) {
  const int samples = statistic_.samples();
  double* vector = vector_.data();
  for (const auto [begin, end, weight] : statistic_.cohorts) {
    for (int i = begin; i < end; ++i) vector[i] = ranks[i] * weight;
  }
  const double whole = dot(vector, vector, samples);
  double explained = 0;
  for (int64_t k = 0; k < statistic_.basis.count; ++k) {
    const double along = dot(vector, statistic_.basis.rows + k * samples, samples);
    explained += along * along;
  }
  square_ = (statistic_.discount_ties ? statistic_.untied() : whole) - explained;
  return whole - explained > 1e-12 * whole;
}

void score(const Statistic& statistic, std::span<const int64_t> ids, double* strengths,
           Workers& workers) {
  const double square = dot(statistic.target, statistic.target, statistic.samples());
  workers.for_ranges(std::ssize(ids), rows_per_task(statistic.samples()), [&](Range range) {
    Scorer scorer(statistic);
    for (int64_t i = range.begin; i < range.end; ++i) {
      const bool is_live = scorer.take(statistic.nodes.numbering.recipe(ids[i]));
      strengths[i] = is_live ? scorer.strength(statistic.target, square) : NAN;
    }
  });
}

}  // namespace mstknn
