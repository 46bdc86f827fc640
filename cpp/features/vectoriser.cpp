#include "features/vectoriser.h"

#include <algorithm>
#include <cmath>

namespace mstknn {
namespace {

// Ranking by counting takes m^2 steps but no branch. It beats sorting up to about this many
// samples: for one node, and for a batch with a node in each vector lane.
constexpr int kCountOneUpTo = 128, kCountBatchUpTo = 512;
constexpr int kBatch = 16;

// centred_rank for all samples at once, in the form that compilers vectorise.
MSTKNN_WITH_AVX2 void rank_by_counting(const double* values, int samples, int32_t* vector) {
  double ranks[kCountOneUpTo];
  std::fill_n(ranks, samples, 0.0);
  for (int j = 0; j < samples; ++j) {
    for (int i = 0; i < samples; ++i) {
      ranks[i] += (values[j] < values[i] ? 1.0 : 0.0) - (values[j] > values[i] ? 1.0 : 0.0);
    }
  }
  std::copy_n(ranks, samples, vector);
}

// Ranks a batch of nodes by their values rounded to float32. Rounding never reverses an order, so
// the ranks are right unless it shows a tie or a value that is not finite. Returns a bit for each
// node where it does. `values` and `ranks` are working space of (samples, kBatch).
MSTKNN_WITH_AVX2 uint32_t rank_batch(const Nodes& nodes, const Recipe* recipes, int count,
                                     double* __restrict row, float* __restrict values,
                                     int32_t* __restrict ranks, int32_t* __restrict vectors) {
  const int samples = nodes.samples;
  for (int lane = 0; lane < count; ++lane) {
    nodes.generate(recipes[lane], row);
    for (int i = 0; i < samples; ++i) values[i * kBatch + lane] = float(row[i]);
  }

  int32_t doubtful[kBatch] = {};
  for (int i = 0; i < samples; ++i) {
    const float* mine = values + i * kBatch;
    int32_t rank[kBatch] = {};
    for (int j = 0; j < i; ++j) {
#pragma GCC unroll 1
      for (int lane = 0; lane < kBatch; ++lane) {
        const int32_t above = -int32_t(values[j * kBatch + lane] < mine[lane]);
        rank[lane] -= above;
        ranks[j * kBatch + lane] += above;
        doubtful[lane] |= -int32_t(values[j * kBatch + lane] == mine[lane]);
      }
    }
    for (int lane = 0; lane < kBatch; ++lane) {
      // Counts the values below. Later ones are taken to be below until they turn out not to be.
      ranks[i * kBatch + lane] = rank[lane] + (samples - 1 - i);
      doubtful[lane] |= mine[lane] - mine[lane] != 0;
    }
  }

  uint32_t flags = 0;
  for (int lane = 0; lane < count; ++lane) {
    for (int i = 0; i < samples; ++i) {
      vectors[lane * samples + i] = 2 * ranks[i * kBatch + lane] - (samples - 1);
    }
    flags |= uint32_t(doubtful[lane] != 0) << lane;
  }
  return flags;
}

}  // namespace

Vectoriser::Vectoriser(int samples, Scoring scoring)
    : samples_(samples), scoring_(scoring), values_(samples) {}

void Vectoriser::write(const Nodes& nodes, IdSequence ids, Range range, int32_t* vectors,
                       double* squares) {
  if (scoring_.metric == Metric::kSpearman && samples_ <= kCountBatchUpTo) {
    rank_together(nodes, ids, range, vectors, squares);
  } else {
    for (int64_t i = 0; i < range.size(); ++i) {
      nodes.generate(ids[range.begin + i], values_.data());
      squares[i] = write_plain(vectors + i * samples_);
    }
  }
  for (int64_t i = 0; i < range.size() && scoring_.basis.count > 0; ++i) {
    if (squares[i] == 0) continue;
    std::copy_n(vectors + i * samples_, samples_, values_.begin());
    squares[i] = adjust(vectors + i * samples_);
  }
}

double Vectoriser::write_target(const double* values, int32_t* vector) {
  std::copy_n(values, samples_, values_.begin());
  return scoring_.basis.count > 0 ? adjust(vector) : write_plain(vector);
}

double Vectoriser::write_plain(int32_t* vector) {
  if (!is_live(values_.data(), samples_)) {
    std::fill_n(vector, samples_, 0);
  } else if (scoring_.metric == Metric::kPearson) {
    pearson_vector(values_.data(), samples_, vector);
  } else if (samples_ <= kCountOneUpTo) {
    rank_by_counting(values_.data(), samples_, vector);
  } else {
    rank_by_sorting(vector);
  }
  return double(exact_dot(vector, vector, samples_));
}

double Vectoriser::adjust(int32_t* vector) {
  if (!adjusted_vector(values_.data(), samples_, scoring_.basis, vector)) return 0;
  return double(exact_dot(vector, vector, samples_));
}

void Vectoriser::rank_together(const Nodes& nodes, IdSequence ids, Range range, int32_t* vectors,
                               double* squares) {
  lane_values_.resize(samples_ * kBatch);
  lane_ranks_.resize(samples_ * kBatch);
  const double untied_square = double(samples_ * (samples_ * samples_ - 1) / 3);
  Recipe recipes[kBatch], recipe{0, 0, Operator::kNone};
  for (int64_t done = 0; done < range.size(); done += kBatch) {
    const int count = int(std::min<int64_t>(kBatch, range.size() - done));
    for (int lane = 0; lane < count; ++lane) {
      const int64_t i = range.begin + done + lane;
      const bool follows = recipe.op != Operator::kNone && ids[i] == ids[i - 1] + 1;
      if (!follows || ++recipe.right == nodes.numbering.base_rows) {
        recipe = nodes.numbering.recipe(ids[i]);
      }
      recipes[lane] = recipe;
    }
    int32_t* first = vectors + done * samples_;
    const uint32_t doubtful = rank_batch(nodes, recipes, count, values_.data(), lane_values_.data(),
                                         lane_ranks_.data(), first);
    for (int lane = 0; lane < count; ++lane) {
      squares[done + lane] = untied_square;
      if (doubtful >> lane & 1) {
        nodes.generate(recipes[lane], values_.data());
        squares[done + lane] = write_plain(first + lane * samples_);
      }
    }
  }
}

void Vectoriser::rank_by_sorting(int32_t* vector) {
  sorted_.resize(samples_);
  for (int i = 0; i < samples_; ++i) sorted_[i] = {values_[i], i};
  std::sort(sorted_.begin(), sorted_.end(), [](auto a, auto b) { return a.first < b.first; });
  for (int begin = 0, end = 0; begin < samples_; begin = end) {
    while (end < samples_ && sorted_[end].first == sorted_[begin].first) ++end;
    for (int i = begin; i < end; ++i) vector[sorted_[i].second] = begin - (samples_ - end);
  }
}

}  // namespace mstknn
