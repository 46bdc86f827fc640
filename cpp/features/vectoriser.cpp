#include "features/vectoriser.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <utility>

// Registers wider than the default target's are passed only to functions that are inlined.
#pragma GCC diagnostic ignored "-Wpsabi"

namespace mstknn {
namespace {

// Ranking by counting takes m^2 steps but no branch, and beats sorting up to this many samples.
constexpr int kCountUpTo = 48;
// A sorting network's keys spend bits on the sample's place. Beyond this, too many would tie.
constexpr int kNetworkUpTo = 2048;
constexpr int kBatch = 16;

// centred_rank for all samples at once, in the form that compilers vectorise.
MSTKNN_WITH_AVX2 void rank_by_counting(const double* values, int samples, int32_t* vector) {
  double ranks[kCountUpTo];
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

// What the screen's sorting network needs, for registers of eight lanes.
struct Isa {
  static constexpr int kLanes = 8, kSortLevels = 3;
};
typedef int32_t Ints __attribute__((vector_size(4 * Isa::kLanes)));
MSTKNN_INLINE Ints splat(int32_t value) { return value - Ints{}; }
MSTKNN_INLINE Ints larger(const Ints& a, const Ints& b) { return a > b ? a : b; }
#include "screen/kernels/sort.h"

// For each of eight nodes, its samples in the order of their values cut short, as keys with the
// sample's place in the bits of `mask`. `values` and `keys` are (8, padded(samples)).
MSTKNN_FLATTEN MSTKNN_WITH_AVX2 void sort_keys(const double* __restrict values, int samples,
                                               int32_t mask, int32_t* __restrict keys,
                                               int32_t* __restrict lanes) {
  const int width = padded(samples);
  for (int lane = 0; lane < Isa::kLanes; ++lane) {
    const double* node = values + lane * width;
    for (int i = 0; i < samples; ++i) {
      // Less the first, so that the bits are spent on what varies. Adding 0 makes -0 equal 0.
      const auto bits = std::bit_cast<int32_t>(float(node[i] - node[0]) + 0.0f);
      keys[lane * width + i] = ((bits ^ (bits >> 31 & INT32_MAX)) & ~mask) | i;
    }
  }
  transpose(keys, Isa::kLanes, width, lanes);
  sort_lanes(reinterpret_cast<Ints*>(lanes), samples);
  transpose(lanes, width, Isa::kLanes, keys);
}

MSTKNN_FLATTEN MSTKNN_WITH_AVX2 bool generate_live(const Nodes nodes, Recipe recipe,
                                                   double* __restrict values) {
  nodes.generate(recipe, values);
  // As is_live, in the form that compilers vectorise: both differences are zero bits, or not.
  uint64_t not_finite = 0, varies = 0;
  const double first = values[0];
  for (int i = 0; i < nodes.samples; ++i) {
    not_finite |= std::bit_cast<uint64_t>(values[i] - values[i]);
    varies |= std::bit_cast<uint64_t>(values[i] - first) << 1;
  }
  return !not_finite && varies;
}

// Ranks the samples of sorted[first, last), whose keys are equal, by their true values.
template <class Key, class Place>
void rank_alike(Key* sorted, int first, int last, Place place, const double* values, int samples,
                int32_t* vector) {
  const auto value = [&](Key key) { return values[place(key)]; };
  const std::span alike(sorted + first, sorted + last);
  if (!std::ranges::is_sorted(alike, {}, value)) std::ranges::sort(alike, {}, value);
  for (int begin = first, end = first; begin < last; begin = end) {
    while (end < last && value(sorted[end]) == value(sorted[begin])) ++end;
    for (int i = begin; i < end; ++i) vector[place(sorted[i])] = begin - (samples - end);
  }
}

// A bit for each of up to 32 keys that equals the one before it, but for the bits of `mask`.
template <class Key>
MSTKNN_INLINE uint32_t ties_among(const Key* keys, int count, Key mask) {
  uint32_t bits = 0;
  for (int i = 0; i < count; ++i) bits |= uint32_t(((keys[i] ^ keys[i - 1]) & ~mask) == 0) << i;
  return bits;
}

// The samples are sorted by keys that hold their rounded values above the bits of `mask`, and their
// places in those. `tied` is working space of one int for each.
template <class Key>
MSTKNN_INLINE void rank_sorted(Key* __restrict sorted, Key mask, const double* values, int samples,
                               int32_t* __restrict tied, int32_t* __restrict vector) {
  const auto place = [mask](Key key) { return key & mask; };
  MSTKNN_UNROLL_BY(4)
  for (int i = 0; i < samples; ++i) vector[place(sorted[i])] = 2 * i + 1 - samples;
  int ties = 0;
  for (int begin = 1; begin < samples; begin += 32) {
    for (uint32_t bits = ties_among(sorted + begin, std::min(32, samples - begin), mask); bits;
         bits &= bits - 1) {
      tied[ties++] = begin + std::countr_zero(bits);
    }
  }
  for (int k = 0; k < ties; ++k) {
    const int first = tied[k] - 1;
    while (k + 1 < ties && tied[k + 1] == tied[k] + 1) ++k;
    if (tied[k] > first + 1) {
      rank_alike(sorted, first, tied[k] + 1, place, values, samples, vector);
      continue;
    }
    // Most are just two, which need no branch.
    const auto a = place(sorted[first]), b = place(sorted[first + 1]);
    const int order = int(values[a] < values[b]) - int(values[a] > values[b]);
    vector[a] = 2 * first + 2 - samples - order;
    vector[b] = 2 * first + 2 - samples + order;
  }
}

MSTKNN_WITH_AVX2 void rank_lane(int32_t* sorted, int32_t mask, const double* values, int samples,
                                int32_t* tied, int32_t* vector) {
  rank_sorted(sorted, mask, values, samples, tied, vector);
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
  const bool is_ranked = scoring_.metric == Metric::kSpearman && !nodes.lifted;
  if (is_ranked && samples_ <= kCountUpTo) {
    rank_together(nodes, ids, range, vectors, squares);
  } else if (is_ranked && samples_ <= kNetworkUpTo) {
    rank_by_network(nodes, ids, range, vectors, squares);
  } else {
    for (int64_t i = 0; i < range.size(); ++i) {
      nodes.generate(ids[range.begin + i], values_.data());
      squares[i] = write_plain(vectors + i * samples_);
    }
  }
  if (!scoring_.discount_ties) return;
  for (int64_t i = 0; i < range.size(); ++i) {
    if (squares[i] > 0) squares[i] = untied_square(samples_);
  }
}

double Vectoriser::write_target(const double* values, int32_t* vector) {
  std::copy_n(values, samples_, values_.begin());
  if (scoring_.rank_targets || !is_live(values, samples_)) return write_plain(vector);
  pearson_vector(values_.data(), samples_, vector);
  return square_of(vector, samples_);
}

double Vectoriser::write_plain(int32_t* vector) {
  if (!is_live(values_.data(), samples_)) {
    std::fill_n(vector, samples_, 0);
  } else if (scoring_.metric == Metric::kPearson) {
    pearson_vector(values_.data(), samples_, vector);
  } else if (samples_ <= kCountUpTo) {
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
        squares[done + lane] = write_plain(first + lane * samples_);
      }
    }
  }
}

void Vectoriser::rank_by_network(const Nodes& nodes, IdSequence ids, Range range, int32_t* vectors,
                                 double* squares) {
  constexpr int kLanes = Isa::kLanes;
  const int width = padded(samples_);
  const auto mask = int32_t(std::bit_ceil(unsigned(samples_)) - 1);
  values_.resize(kLanes * width);
  lane_ranks_.resize(kLanes * (width + room_to_sort(samples_) + 1));
  void* spare = &lane_ranks_[kLanes * width];
  size_t room = (lane_ranks_.size() - kLanes * width) * sizeof(int32_t);
  auto* lanes = static_cast<int32_t*>(std::align(sizeof(Ints), 1, spare, room));
  for (int64_t done = 0; done < range.size(); done += kLanes) {
    const int count = int(std::min<int64_t>(kLanes, range.size() - done));
    bool live[kLanes];
    for (int lane = 0; lane < count; ++lane) {
      const Recipe recipe = nodes.numbering.recipe(ids[range.begin + done + lane]);
      live[lane] = generate_live(nodes, recipe, &values_[lane * width]);
    }
    sort_keys(values_.data(), samples_, mask, lane_ranks_.data(), lanes);
    for (int lane = 0; lane < count; ++lane) {
      int32_t* vector = vectors + (done + lane) * samples_;
      if (live[lane]) {
        rank_lane(&lane_ranks_[lane * width], mask, &values_[lane * width], samples_, lanes,
                  vector);
      } else {
        std::fill_n(vector, samples_, 0);
      }
      squares[done + lane] = square_of(vector, samples_);
    }
  }
}

void Vectoriser::rank_by_sorting(int32_t* vector) {
  sorted_.resize(samples_);
  spare_.resize(samples_);
  for (int i = 0; i < samples_; ++i)
    sorted_[i] = uint64_t(sort_key(values_[i])) << 32 | uint32_t(i);
  radix_sort(sorted_.data(), spare_.data(), samples_);
  lane_ranks_.resize(std::max<size_t>(lane_ranks_.size(), samples_));
  rank_sorted<uint64_t>(sorted_.data(), UINT32_MAX, values_.data(), samples_, lane_ranks_.data(),
                        vector);
}

}  // namespace mstknn
