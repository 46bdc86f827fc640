#include "screen/correlate.h"

#include <algorithm>

namespace mstknn {
namespace {

// As many nodes as stay in the first-level cache while every target passes.
constexpr int64_t kMostBatch = 256;
int64_t batch_size(int samples) {
  return std::min(divide_up(rows_per_task(8 * samples), 4) * 4, kMostBatch);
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

}  // namespace

Targets::Targets(const double* values, int64_t target_count, int32_t samples, Scoring chosen)
    : count(target_count), scoring(chosen), vectors(count * samples), squares(count) {
  Vectoriser vectoriser(samples, scoring);
  for (int64_t t = 0; t < count; ++t) {
    squares[t] = vectoriser.write_target(values + t * samples, &vectors[t * samples]);
  }
}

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

}  // namespace mstknn
