#include "screen/halves.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace mstknn {
namespace {

constexpr int kLength = 4096;              // A sum of a target's rounded values then fits 16 bits.
constexpr int64_t kNodesPerHalf = 8;       // With fewer, listing takes longer than it saves.
constexpr int64_t kTargetsPerListed = 24;  // Likewise for the share of the targets that is left.
constexpr int kLowBits = 9;

// For every subset of some samples, each target's sum over it.
std::vector<int16_t> subset_sums(const int16_t* values, int64_t stride, int64_t count,
                                 int samples) {
  std::vector<int16_t> sums(count << samples);
  for (int64_t subset = 1; subset < int64_t{1} << samples; ++subset) {
    const int sample = std::countr_zero(uint64_t(subset));
    for (int64_t t = 0; t < count; ++t) {
      sums[subset * count + t] =
          int16_t(sums[(subset & (subset - 1)) * count + t] + values[t * stride + sample]);
    }
  }
  return sums;
}

MSTKNN_WITH_AVX2 void mark_reaching(const int16_t* __restrict low, const int16_t* __restrict high,
                                    const int16_t* __restrict bars, int64_t count,
                                    uint8_t* __restrict marks) {
  for (int64_t t = 0; t < count; ++t)
    marks[t] = int16_t(std::abs(int16_t(low[t] + high[t]))) >= bars[t];
}

template <int kWidth>
MSTKNN_INLINE int32_t* keep_reaching(const int16_t* ranks, std::span<const int32_t> listed,
                                     const int16_t* targets, int64_t stride, const int32_t* limits,
                                     int32_t* found) {
  for (const int32_t target : listed) {
    int32_t dot = 0;
#pragma GCC unroll 1
    for (int i = 0; i < kWidth; ++i) dot += ranks[i] * targets[target * stride + i];
    if (std::abs(dot) >= limits[target]) *found++ = target;
  }
  return found;
}

}  // namespace

std::optional<Halves> Halves::of(const Targets& targets, int samples, const Tail& tail,
                                 int64_t nodes) {
  const Scoring& scoring = targets.scoring;
  const int64_t count = targets.count;
  if (scoring.metric != Metric::kSpearman || scoring.basis.count > 0 || samples > kMostSamples)
    return {};
  const int64_t halves_count =
      int64_t(std::ldexp(1, samples) / std::sqrt(samples * std::numbers::pi / 2));
  if (nodes < kNodesPerHalf * halves_count || count > 1 << 13) return {};

  // Each rounded value is off by at most a half, and so a product by half the other side's sum.
  Halves halves(samples);
  const int upper = samples / 2, rank_sum = samples * samples / 2;  // of their magnitudes
  const double rank_length = std::sqrt(untied_square(samples));
  const double half_length =
      std::sqrt(double(upper * (samples - upper)) / samples);  // once centred
  const double own_angle = std::acos(std::min(rank_sum / 2.0 / rank_length / half_length, 1.0));
  halves.rounded_.resize(count);
  halves.limits_.resize(count);
  std::vector<int16_t> bars(count, INT16_MAX);
  for (int64_t t = 0; t < count; ++t) {
    if (targets.squares[t] == 0) continue;
    for (int i = 0; i < samples; ++i) {
      const double value = targets.vectors[t * samples + i] / std::sqrt(targets.squares[t]);
      halves.rounded_[t].values[i] = int16_t(round_even(kLength * value));
    }
    const double floor = std::clamp(tail.floor(tail.maxima[t]), 0.0, 1.0);
    const double cosine = std::cos(std::acos(floor) + own_angle);
    bars[t] = int16_t(std::max(kLength * half_length * cosine - upper / 2.0 - 1, 0.0));
    halves.limits_[t] = int32_t(kLength * rank_length * floor - rank_sum / 2.0 - 1);
  }

  const int low_bits = std::min(samples, kLowBits);
  const int16_t* values = halves.rounded_[0].values;
  const auto low = subset_sums(values, kWidth, count, low_bits);
  const auto high = subset_sums(values + low_bits, kWidth, count, samples - low_bits);
  std::vector<uint64_t> marks(divide_up(count, 8));
  halves.starts_.resize((size_t{1} << samples) + 1);
  for (uint32_t half = 0; half < 1u << samples; ++half) {
    if (std::popcount(half) == upper) {
      mark_reaching(&low[(half & ((1 << low_bits) - 1)) * count], &high[(half >> low_bits) * count],
                    bars.data(), count, reinterpret_cast<uint8_t*>(marks.data()));
      for (size_t word = 0; word < marks.size(); ++word) {
        for (uint64_t bits = marks[word]; bits; bits &= bits - 1) {
          halves.listed_.push_back(int32_t(8 * word + std::countr_zero(bits) / 8));
        }
      }
      if (std::ssize(halves.listed_) > halves_count * (count / kTargetsPerListed + 4)) return {};
    }
    halves.starts_[half + 1] = uint32_t(halves.listed_.size());
  }
  return halves;
}

namespace {

MSTKNN_WITH_AVX2 int32_t* find_listed(const int32_t* ranks, int samples, const uint32_t* starts,
                                      const int32_t* listed, const int16_t* targets, int64_t stride,
                                      const int32_t* limits, int32_t* found) {
  int16_t narrow[32] = {};
  uint32_t half = 0;
  for (int i = 0; i < samples; ++i)
    narrow[i] = int16_t(ranks[i]), half |= uint32_t(ranks[i] > 0) << i;
  const std::span own(listed + starts[half], listed + starts[half + 1]);
  return samples <= 16 ? keep_reaching<16>(narrow, own, targets, stride, limits, found)
                       : keep_reaching<32>(narrow, own, targets, stride, limits, found);
}

}  // namespace

int32_t* Halves::find(const int32_t* ranks, int32_t* found) const {
  return find_listed(ranks, samples_, starts_.data(), listed_.data(), rounded_[0].values, kWidth,
                     limits_.data(), found);
}

}  // namespace mstknn
