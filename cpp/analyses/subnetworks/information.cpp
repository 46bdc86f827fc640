#include "analyses/subnetworks/information.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "analyses/subnetworks/lanes.h"

namespace mstknn::subnetworks {
namespace {

constexpr double kFixedPoint = 0x1p36;

// k ln k up to `most`, in fixed point. Only the logs of primes are rounded, so sums of these are
// equal wherever the true sums are.
std::vector<int64_t> entropies(int64_t most) {
  std::vector<int64_t> logs(most + 1);
  for (int64_t prime = 2; prime <= most; ++prime) {
    if (logs[prime] != 0) continue;
    const int64_t log = std::llround(std::log(double(prime)) * kFixedPoint);
    for (int64_t power = prime; power <= most; power *= prime) {
      for (int64_t k = power; k <= most; k += power) logs[k] += log;
    }
  }
  for (int64_t k = 0; k <= most; ++k) logs[k] *= k;
  return logs;
}

// Each sample's cell is its offset plus the bin of a + b.
MSTKNN_WITH_AVX2 void find_cells(const float* a, const float* b, int32_t width, int32_t bins,
                                 const int32_t* __restrict offsets, int32_t* __restrict cells) {
  Lanes lows[2], highs[2];  // Compilers do not vectorise a minimum of floats by themselves.
  lows[0] = lows[1] = highs[0] = highs[1] = lanes(a) + lanes(b);
  for (int32_t start = 0; start < width; start += kPadding) {
    for (const int32_t half : {0, 1}) {
      const Lanes sum = lanes(a + start + half * kLanes) + lanes(b + start + half * kLanes);
      lows[half] = lows[half] < sum ? lows[half] : sum;
      highs[half] = highs[half] > sum ? highs[half] : sum;
    }
  }
  const Lanes l = lows[0] < lows[1] ? lows[0] : lows[1];
  const Lanes h = highs[0] > highs[1] ? highs[0] : highs[1];
  float low = l[0], high = h[0];
  for (int32_t lane = 1; lane < kLanes; ++lane) {
    low = low < l[lane] ? low : l[lane];
    high = high > h[lane] ? high : h[lane];
  }
  const float scale = high - low > 1e-30f ? float(bins) / (high - low) : 0;
  for (int32_t i = 0; i < width; ++i) {
    cells[i] = offsets[i] + std::min(int32_t((a[i] + b[i] - low) * scale), bins - 1);
  }
}

}  // namespace

Information::Information(std::span<const uint8_t> is_case)
    : samples_(int32_t(is_case.size())),
      bins_(int32_t(std::bit_width(is_case.size()))),
      entropies_(entropies(samples_)),
      offsets_(padded(samples_)),
      cells_(offsets_.size()),
      counts_(2 * bins_) {
  for (int32_t i = 0; i < samples_; ++i) offsets_[i] = is_case[i] * bins_;
}

double Information::score(const float* a, const float* b) {
  find_cells(a, b, int32_t(cells_.size()), bins_, offsets_.data(), cells_.data());
  std::ranges::fill(counts_, 0);
  int32_t* const counts = counts_.data();
#pragma GCC unroll 8
  for (const int32_t cell : std::span(cells_).first(samples_)) ++counts[cell];
  return score_of_counts();
}

double Information::rescore(std::span<const bool> is_case) {
  std::ranges::fill(counts_, 0);
  int32_t* const counts = counts_.data();
  const int32_t *const cells = cells_.data(), *const offsets = offsets_.data(), bins = bins_;
  for (size_t i = 0; i < is_case.size(); ++i) ++counts[cells[i] - offsets[i] + is_case[i] * bins];
  return score_of_counts();
}

double Information::score_of_counts() const {
  int64_t sum = entropies_[samples_];
  int32_t all_cases = 0;
  for (int32_t bin = 0; bin < bins_; ++bin) {
    const int32_t controls = counts_[bin], cases = counts_[bins_ + bin];
    sum += entropies_[controls] + entropies_[cases] - entropies_[controls + cases];
    all_cases += cases;
  }
  sum -= entropies_[all_cases] + entropies_[samples_ - all_cases];
  return std::max(0.0, (double(sum) / kFixedPoint - (bins_ - 1) / 2.0) / samples_);
}

}  // namespace mstknn::subnetworks
