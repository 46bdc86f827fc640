#include "screen/screen.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <mutex>
#include <vector>

#include "screen/halves.h"
#include "search/cells.h"
#include "search/kernel.h"

namespace mstknn {
namespace {

// As many nodes as stay in the first-level cache while every target passes.
constexpr int64_t kMostBatch = 256;
int64_t batch_size(int samples) {
  return std::min(divide_up(rows_per_task(8 * samples), kSiftRows) * kSiftRows, kMostBatch);
}

MSTKNN_WITH_AVX2 void correlate_batch(const EncodedArrays& batch, int64_t count, int samples,
                                      const Targets& targets, double* correlations) {
  double dots[kMostBatch];
  for (int64_t t = 0; t < targets.count; ++t) {
    const int32_t* target = &targets.vectors[t * samples];
    for (int64_t i = 0; i < count; ++i)
      dots[i] = double(exact_dot(&batch.vectors[i * samples], target, samples));
    const double square = targets.squares[t];
    for (int64_t i = 0; i < count; ++i)
      dots[i] = correlation_or_nan(dots[i], batch.squares[i], square);
    for (int64_t i = 0; i < count; ++i) correlations[i * targets.count + t] = dots[i];
  }
}

// One thread's share of a tally.
class Tallier {
 public:
  Tallier(const Targets& targets, const PackedBlock& packed, const Halves* halves, const Tail& tail)
      : counts(tail.threshold_count),
        maxima(tail.maxima, tail.maxima + targets.count),
        targets_(targets),
        packed_(packed),
        halves_(halves),
        shape_(packed.block.shape),
        tail_(tail),
        vectoriser_(shape_.samples, targets.scoring),
        batch_(batch_size(shape_.samples), shape_),
        rows_(batch_.squares.size()),
        biases_(rows_.size() * packed.slices),
        matches_(rows_.size()),
        found_(targets.count) {
    for (size_t i = 0; i < rows_.size(); ++i) {
      rows_[i] = {&batch_.codes[i * shape_.dims], &biases_[i * packed.slices]};
    }
  }

  std::vector<int64_t> counts;
  std::vector<double> maxima;

  void add(const Nodes& nodes, IdSequence ids, Range range) {
    vectoriser_.write(nodes, ids, range, batch_.vectors.data(), batch_.squares.data());
    const int64_t left = halves_ ? add_by_halves(range.size()) : range.size();
    if (left == 0) return;
    const int count = int(divide_up(left, kSiftRows) * kSiftRows);
    std::fill(batch_.squares.begin() + left, batch_.squares.end(), 0);
    write_codes(batch_.view(), {0, count}, shape_);
    for (int i = 0; i < count; ++i) {
      packed_.kernel.write_biases(rows_[i].code, shape_.dims, &biases_[i * packed_.slices]);
    }
    const double residual = *std::ranges::max_element(batch_.residuals) + shape_.rounding_slack();

    for (int64_t first = 0; first < targets_.count; first += kGroupSize) {
      int32_t limits[kGroupSize];
      for (int lane = 0; lane < kGroupSize; ++lane) limits[lane] = limit(first + lane, residual);
      const int found = packed_.kernel.sift(rows_.data(), count, packed_, first / kGroupSize,
                                            limits, matches_.data());
      for (const Match& match : std::span(matches_).first(found)) {
        for (uint32_t lanes = match.lanes; lanes; lanes &= lanes - 1) {
          rescore(match.row, first + std::countr_zero(lanes));
        }
      }
    }
  }

 private:
  // Moves the nodes with ties, which this cannot do, to the front, and returns how many they are.
  int64_t add_by_halves(int64_t count) {
    const int samples = shape_.samples;
    int64_t tied = 0;
    for (int64_t row = 0; row < count; ++row) {
      const int32_t* ranks = &batch_.vectors[row * samples];
      double square = batch_.squares[row];
      if (targets_.scoring.discount_ties) square = double(exact_dot(ranks, ranks, samples));
      if (square == untied_square(samples)) {
        for (const int32_t target : std::span(found_.data(), halves_->find(ranks, found_.data()))) {
          rescore(row, target);
        }
      } else {
        std::memmove(&batch_.vectors[tied * samples], ranks, samples * sizeof *ranks);
        batch_.squares[tied++] = batch_.squares[row];
      }
    }
    return tied;
  }

  // If codes are within e and f of points of length at most s, their product is within
  // s(e + f) + ef of the points'.
  int32_t limit(int64_t target, double e) const {
    if (target >= targets_.count || targets_.squares[target] == 0) return INT32_MAX;
    const double s = shape_.scale, f = targets_.residuals[target];
    return int32_t(std::max(s * s * tail_.floor(maxima[target]) - s * (e + f) - e * f, 0.0));
  }

  void rescore(int64_t row, int64_t target) {
    if (batch_.squares[row] == 0) return;
    const int samples = shape_.samples;
    const auto dot = double(
        exact_dot(&batch_.vectors[row * samples], &targets_.vectors[target * samples], samples));
    const double strength =
        std::abs(correlation(dot, batch_.squares[row], targets_.squares[target]));
    maxima[target] = std::max(maxima[target], strength);
    if (const int32_t bin = tail_.bin(strength); bin >= 0) counts[bin] += tail_.weights[target];
  }

  const Targets& targets_;
  const PackedBlock& packed_;
  const Halves* halves_;
  const CodeShape shape_;
  const Tail& tail_;
  Vectoriser vectoriser_;
  EncodedArrays batch_;
  std::vector<Row> rows_;
  std::vector<int32_t> biases_;
  std::vector<Match> matches_;
  std::vector<int32_t> found_;
};

}  // namespace

void correlate(const Nodes& nodes, IdSequence ids, const Targets& targets, double* correlations,
               Workers& workers) {
  const int64_t step = batch_size(nodes.samples);
  workers.for_ranges(ids.size(), 16 * step, [&](Range range) {
    Vectoriser vectoriser(nodes.samples, targets.scoring);
    EncodedArrays batch(step, CodeShape(nodes.samples));
    for (int64_t first = range.begin; first < range.end; first += step) {
      const Range part{first, std::min(first + step, range.end)};
      vectoriser.write(nodes, ids, part, batch.vectors.data(), batch.squares.data());
      correlate_batch(batch, part.size(), nodes.samples, targets,
                      correlations + first * targets.count);
    }
  });
}

void tally(const Nodes& nodes, IdSequence ids, const Targets& targets, const Tail& tail,
           const Kernel& kernel, Workers& workers) {
  const Block block{targets.count,           CodeShape(nodes.samples), nullptr,
                    targets.vectors.data(),  targets.squares.data(),   targets.codes.data(),
                    targets.residuals.data()};
  const PackedBlock packed(block, kernel, workers);
  const std::optional<Halves> halves = Halves::of(targets, nodes.samples, tail, ids.size());
  const int64_t step = batch_size(nodes.samples);
  std::mutex mutex;
  workers.for_ranges(ids.size(), 64 * step, [&](Range range) {
    std::unique_lock lock(mutex);
    Tallier tallier(targets, packed, halves ? &*halves : nullptr, tail);
    lock.unlock();
    for (int64_t first = range.begin; first < range.end; first += step) {
      workers.checkpoint();
      tallier.add(nodes, ids, {first, std::min(first + step, range.end)});
    }
    lock.lock();
    for (int32_t i = 0; i < tail.threshold_count; ++i) tail.counts[i] += tallier.counts[i];
    for (int64_t t = 0; t < targets.count; ++t)
      tail.maxima[t] = std::max(tail.maxima[t], tallier.maxima[t]);
  });
}

}  // namespace mstknn
