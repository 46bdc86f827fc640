// Every kernel's pass against the Scorer on each node and shuffle. It needs no Python, so it can
// run in an emulator.

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>

#include "screen/sweep.h"
#include "search/kernel.h"

namespace mstknn {
namespace {

constexpr int kRows = 19, kShuffles = 70, kPadded = 128;

// Two classes with one training set, and rows of which every other has many ties.
struct Study {
  const int samples;
  std::vector<double> rows, target, shuffles, parts = std::vector<double>(kRows);
  std::vector<float> magnitudes = std::vector<float>(kRows, 100), proxies;
  std::vector<int16_t> products = std::vector<int16_t>(kRows * kPadded);
  std::vector<int32_t> columns, roles;
  std::vector<int64_t> weights = std::vector<int64_t>(kShuffles, 1);

  explicit Study(int count) : samples(count), columns(count) {
    std::mt19937 random(count);
    std::iota(columns.begin(), columns.end(), 0);
    for (int i = 0; i < kRows * samples; ++i) {
      rows.push_back(i / samples % 2 ? random() % 3 : double(random() % 10000) / 1000);
      proxies.push_back(float(rows.back() - (i / samples % 2 ? 1 : 5)) * 100);
    }
    for (int i = 0; i < samples; ++i) target.push_back(i % 2 ? 1 : -1), roles.push_back(2 - i % 2);
    for (int s = 0; s < kShuffles; ++s) {
      shuffles.insert(shuffles.end(), target.begin(), target.end());
      std::shuffle(shuffles.end() - samples, shuffles.end(), random);
      for (int row = 0; row < kRows; ++row) {
        const float* proxy = &proxies[row * samples];
        const double sum = std::inner_product(proxy, proxy + samples, &shuffles[s * samples], 0.0);
        products[row * kPadded + s] = int16_t(std::round(sum / std::sqrt(samples)));
      }
    }
  }
};

bool agrees(const Kernel& kernel, int samples) {
  const Study study(samples);
  const Numbering numbering{kRows, 0, 2, {Operator::kSum, Operator::kDifference}};
  const Statistic statistic{{numbering, study.rows.data(), samples},
                            study.magnitudes.data(),
                            study.columns,
                            {{0, samples, 1}},
                            study.target.data(),
                            {},
                            true,
                            {}};
  const double fold_weight = 2 / std::sqrt(untied_square(samples) * samples);
  Sweep sweep{statistic,
              study.parts.data(),
              {1, study.roles.data(), &fold_weight},
              Shuffles(study.shuffles.data(), kShuffles, samples)};
  sweep.shuffles.weights = study.weights.data();
  sweep.shuffles.proxies.fill({study.proxies.data(), study.products.data()});
  sweep.shuffles.reach = std::min(1.0, 5.5 / std::sqrt(samples));

  const double floor = 1.5 / std::sqrt(samples), floors[] = {floor, floor, floor};
  std::vector<int64_t> counts(Tail::kBinsToOne + 1);
  std::vector<double> maxima(kShuffles, 1.6 * floor), expected = maxima;
  const Tail tail{1.7 * floor, counts.data(), maxima.data()};
  Workers workers(2);
  const Request request{{0, numbering.size()}, floors, false, tail, nullptr};
  const Findings found = sweep_nodes(sweep, request, kernel.name, workers);

  Scorer scorer(statistic);
  int64_t live = 0, in_tail = 0;
  for (int64_t id = 0; id < numbering.size(); ++id) {
    if (!scorer.take(numbering.recipe(id))) continue;
    ++live;
    const double strength = std::abs(scorer.strength(study.target.data(), samples));
    for (const int list : {kByStrength, kByFold}) {
      const bool is_listed = std::ranges::count(found.listed[list], id) == 1;
      if (is_listed ? strength < 0.8 * floor : strength >= floor) return false;
    }
    for (int s = 0; s < kShuffles; ++s) {
      const double shuffled = std::abs(scorer.strength(&study.shuffles[s * samples], samples));
      expected[s] = std::max(expected[s], shuffled);
      in_tail += shuffled >= tail.floor;
    }
  }
  return found.live == live && maxima == expected &&
         std::reduce(counts.begin(), counts.end()) == in_tail;
}

}  // namespace
}  // namespace mstknn

int main() {
  for (const mstknn::Kernel* kernel : mstknn::usable_kernels()) {
    for (const int samples : {10, 46, 270}) {
      if (mstknn::agrees(*kernel, samples)) continue;
      std::printf("%s differs on %d samples\n", kernel->name, samples);
      return 1;
    }
    std::printf("%s agrees\n", kernel->name);
  }
}
