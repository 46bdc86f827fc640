#include "features/vectoriser.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace mstknn {
namespace {

// Ranking by counting takes m^2 steps but no branch. By a count of instructions, it beats sorting
// up to this many samples: for one node, and for a batch with a node in each vector lane.
constexpr int kCountOneUpTo = 48, kCountBatchUpTo = 256;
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

MSTKNN_WITH_AVX2 double square_of(const int32_t* vector, int samples) {
  return double(exact_dot(vector, vector, samples));
}

constexpr int padded(int samples) { return (samples + 7) / 8 * 8; }

// Transposes 8 by 8 words, in the three steps of shuffles that AVX2 has.
MSTKNN_INLINE void transpose_tile(const void* from, int from_stride, void* to, int to_stride) {
  typedef float Words __attribute__((vector_size(32), aligned(4), may_alias));
  Words a[8], b[8];
  for (int i = 0; i < 8; ++i)
    a[i] = *reinterpret_cast<const Words*>(static_cast<const float*>(from) + i * from_stride);
  for (int i = 0; i < 8; i += 2) {
    b[i] = __builtin_shufflevector(a[i], a[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    b[i + 1] = __builtin_shufflevector(a[i], a[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
  }
  for (int i = 0; i < 8; i += 2) {
    const int k = i / 4 * 4 + i % 4 / 2;
    a[i] = __builtin_shufflevector(b[k], b[k + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    a[i + 1] = __builtin_shufflevector(b[k], b[k + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
  for (int i = 0; i < 4; ++i) {
    b[i] = __builtin_shufflevector(a[i], a[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    b[i + 4] = __builtin_shufflevector(a[i], a[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
  }
  for (int i = 0; i < 8; ++i)
    *reinterpret_cast<Words*>(static_cast<float*>(to) + i * to_stride) = b[i];
}

template <class T>
MSTKNN_INLINE void transpose(const T* from, int rows, int columns, T* to) {
  for (int i = 0; i < rows; i += 8) {
    for (int j = 0; j < columns; j += 8)
      transpose_tile(from + i * columns + j, columns, to + j * rows + i, rows);
  }
}

// Ranks a batch of nodes by their values rounded to float32. Rounding never reverses an order, so
// the ranks are right unless it shows a tie or a value that is not finite. Returns a bit for each
// node where it does. `floats` and `ints` are working space of (2, kBatch, padded(samples)).
MSTKNN_WITH_AVX2 uint32_t rank_batch(const Nodes nodes, const Recipe* recipes, int count,
                                     float* __restrict floats, int32_t* __restrict ints,
                                     int32_t* __restrict vectors) {
  const int samples = nodes.samples, width = padded(samples);
  float* values = floats + kBatch * width;
  int32_t* ranks = ints + kBatch * width;
  for (int lane = 0; lane < count; ++lane) nodes.generate(recipes[lane], floats + lane * width);
  transpose(floats, kBatch, width, values);

  int32_t ordered_pairs[kBatch] = {};
  for (int i = 0; i < samples; ++i) {
    const float* mine = values + i * kBatch;
    int32_t below[kBatch] = {};
    for (int j = 0; j < samples; ++j) {
#pragma GCC unroll 2
      for (int lane = 0; lane < kBatch; ++lane)
        below[lane] += values[j * kBatch + lane] < mine[lane];
    }
#pragma GCC unroll 2
    for (int lane = 0; lane < kBatch; ++lane) {
      ranks[i * kBatch + lane] = 2 * below[lane] - (samples - 1);
      ordered_pairs[lane] += below[lane] - (std::abs(mine[lane]) == INFINITY);
    }
  }

  transpose(ranks, width, kBatch, ints);
  uint32_t doubtful = 0;
  for (int lane = 0; lane < count; ++lane) {
    std::copy_n(ints + lane * width, samples, vectors + lane * samples);
    doubtful |= uint32_t(ordered_pairs[lane] != samples * (samples - 1) / 2) << lane;
  }
  return doubtful;
}

// Unsigned integers that are ordered as the values are, once those are rounded to float32.
MSTKNN_INLINE uint32_t sort_key(double value) {
  const auto bits = std::bit_cast<uint32_t>(float(value) + 0.0f);  // Adding 0 makes -0 equal 0.
  return bits ^ (uint32_t(int32_t(bits) >> 31) | 0x80000000u);
}

// Sorts items by their upper 32 bits, a byte at a time.
void radix_sort(uint64_t* items, uint64_t* spare, int count) {
  uint32_t starts[4][256] = {}, totals[4] = {};
  for (int i = 0; i < count; ++i) {
    for (int byte = 0; byte < 4; ++byte) ++starts[byte][uint8_t(items[i] >> (32 + 8 * byte))];
  }
  for (int digit = 0; digit < 256; ++digit) {
    for (int byte = 0; byte < 4; ++byte)
      totals[byte] += std::exchange(starts[byte][digit], totals[byte]);
  }
  for (int byte = 0; byte < 4; ++byte, std::swap(items, spare)) {
    for (int i = 0; i < count; ++i)
      spare[starts[byte][uint8_t(items[i] >> (32 + 8 * byte))]++] = items[i];
  }
}

}  // namespace

Vectoriser::Vectoriser(int samples, Scoring scoring)
    : samples_(samples), scoring_(scoring), values_(samples) {}

void Vectoriser::write(const Nodes& nodes, IdSequence ids, Range range, int32_t* vectors,
                       double* squares) {
  if (scoring_.metric == Metric::kSpearman && samples_ <= kCountBatchUpTo && !nodes.lifted) {
    rank_together(nodes, ids, range, vectors, squares);
  } else {
    for (int64_t i = 0; i < range.size(); ++i) {
      nodes.generate(ids[range.begin + i], values_.data());
      squares[i] = write_plain(vectors + i * samples_);
    }
  }
  if (scoring_.basis.count == 0 && !scoring_.discount_ties) return;
  for (int64_t i = 0; i < range.size(); ++i) {
    const double rank_square = squares[i];
    double left = rank_square;
    if (rank_square > 0 && scoring_.basis.count > 0) {
      int32_t* vector = vectors + i * samples_;
      std::copy_n(vector, samples_, values_.begin());
      left = adjusted_vector(values_.data(), samples_, scoring_.basis, vector);
      squares[i] = left > 0 ? square_of(vector, samples_) : 0;
    }
    if (scoring_.discount_ties) {
      squares[i] = discounted_square(squares[i], left, rank_square, samples_);
    }
  }
}

double Vectoriser::write_target(const double* values, int32_t* vector) {
  std::copy_n(values, samples_, values_.begin());
  if (scoring_.basis.count == 0 && scoring_.rank_targets) return write_plain(vector);
  if (adjusted_vector(values_.data(), samples_, scoring_.basis, vector) == 0) return 0;
  return square_of(vector, samples_);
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
  return square_of(vector, samples_);
}

void Vectoriser::rank_together(const Nodes& nodes, IdSequence ids, Range range, int32_t* vectors,
                               double* squares) {
  lane_values_.resize(2 * kBatch * padded(samples_));
  lane_ranks_.resize(2 * kBatch * padded(samples_));
  const double untied = untied_square(samples_);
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
    const uint32_t doubtful =
        rank_batch(nodes, recipes, count, lane_values_.data(), lane_ranks_.data(), first);
    for (int lane = 0; lane < count; ++lane) {
      squares[done + lane] = untied;
      if (doubtful >> lane & 1) {
        nodes.generate(recipes[lane], values_.data());
        squares[done + lane] = mend_ties(first + lane * samples_);
      }
    }
  }
}

// `vector` has the ranks of rank_batch, in which rounded values that tie all have their lowest.
double Vectoriser::mend_ties(int32_t* vector) {
  if (samples_ <= kCountOneUpTo || !is_live(values_.data(), samples_)) return write_plain(vector);
  sorted_.resize(samples_);
  spare_.assign(samples_, 0);  // how many have each rank so far
  for (int i = 0; i < samples_; ++i) {
    const int below = (vector[i] + samples_ - 1) / 2;
    sorted_[below + spare_[below]++] = uint64_t(below) << 32 | uint32_t(i);
  }
  rank_sorted(vector);
  return square_of(vector, samples_);
}

void Vectoriser::rank_by_sorting(int32_t* vector) {
  sorted_.resize(samples_);
  spare_.resize(samples_);
  for (int i = 0; i < samples_; ++i)
    sorted_[i] = uint64_t(sort_key(values_[i])) << 32 | uint32_t(i);
  radix_sort(sorted_.data(), spare_.data(), samples_);
  rank_sorted(vector);
}

// The samples are sorted by their rounded values. Where those are equal, the true ones decide.
void Vectoriser::rank_sorted(int32_t* vector) {
  const int samples = samples_;
  uint64_t* sorted = sorted_.data();
  const auto value = [values = values_.data()](uint64_t item) { return values[uint32_t(item)]; };
  for (int first = 0, last = 1; first < samples; first = last++) {
    while (last < samples && sorted[last] >> 32 == sorted[first] >> 32) ++last;
    if (last == first + 1) {
      vector[uint32_t(sorted[first])] = first - (samples - last);
      continue;
    }
    const std::span alike(sorted + first, sorted + last);
    if (!std::ranges::is_sorted(alike, {}, value)) std::ranges::sort(alike, {}, value);
    for (int begin = first, end = first; begin < last; begin = end) {
      while (end < last && value(sorted[end]) == value(sorted[begin])) ++end;
      for (int i = begin; i < end; ++i) vector[uint32_t(sorted[i])] = begin - (samples - end);
    }
  }
}

}  // namespace mstknn
