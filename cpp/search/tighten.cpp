#include "search/tighten.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <vector>

#include "features/codes.h"
#include "features/vectors.h"
#include "search/block.h"

namespace mstknn {
namespace {

// Partners are looked for among this many runs either side, which keeps the work linear.
constexpr int64_t kPartnerWindow = 2048;

// Codes stored by group, then by dimension, then by member, so that a plain loop multiplies a whole
// group with an axis at once.
class Groups {
 public:
  Groups(int64_t count, int dims)
      : dims_(dims), entries_(new int8_t[divide_up(count, kGroupSize) * kGroupSize * dims]) {
    const int64_t whole = count / kGroupSize * kGroupSize;
    if (whole < count) std::fill_n(of(whole), kGroupSize * dims, 0);
  }

  // A code's first entry. Its others follow at steps of kGroupSize.
  int8_t* of(int64_t code) const {
    return &entries_[code / kGroupSize * kGroupSize * dims_ + code % kGroupSize];
  }

  // The products with an axis of the whole groups from code `first` on that hold `count` codes.
  // Part of a product is summed in 16 bits. A rare overflow makes a poor trade, and nothing worse.
  MSTKNN_INLINE void project(int64_t first, int64_t count, const int16_t* __restrict axis,
                             int32_t* __restrict products) const {
    constexpr int kSummedDims = 32;
    for (int64_t done = 0; done < count; done += kGroupSize) {
      const int8_t* group = of(first) + done * dims_;
      int32_t sums[kGroupSize] = {};
      for (int begin = 0; begin < dims_; begin += kSummedDims) {
        int16_t part[kGroupSize] = {};
        for (int k = begin; k < std::min(begin + kSummedDims, dims_); ++k) {
          for (int i = 0; i < kGroupSize; ++i) part[i] += group[k * kGroupSize + i] * axis[k];
        }
        for (int i = 0; i < kGroupSize; ++i) sums[i] += part[i];
      }
      std::copy_n(sums, kGroupSize, products + done);
    }
  }

 private:
  int dims_;
  std::unique_ptr<int8_t[]> entries_;
};

class Runs {
 public:
  Runs(std::span<Point> points, int size, int dims)
      : count(std::ssize(points) / size),
        points_(points),
        size_(size),
        dims_(dims),
        codes_(count * size, dims),
        centres_(count, dims),
        sums_(count * dims),
        squares_(count),
        mutexes_(count) {}

  const int64_t count;

  // One thread's working space.
  struct Scratch {
    Direction axis;
    std::vector<int32_t> products;
    std::vector<Point> nearest;
  };

  void fill(int64_t run, CodeMatrix codes) {
    int32_t* sum = &sums_[run * dims_];
    for (int64_t place = run * size_; place < (run + 1) * size_; ++place) {
      __builtin_prefetch(codes[points_[std::min(place + 16, count * size_ - 1)].row]);
      const int8_t* from = codes[points_[place].row];
      int8_t* to = codes_.of(place);
      for (int k = 0; k < dims_; ++k) sum[k] += to[k * kGroupSize] = from[k];
    }
  }

  void find_centre(int64_t run) {
    squares_[run] = 0;
    for (int k = 0; k < dims_; ++k) {
      const auto mean = int8_t(round_even(double(sums_[run * dims_ + k]) / size_));
      centres_.of(run)[k * kGroupSize] = mean;
      squares_[run] += mean * mean;
    }
  }

  // Leaves in `scratch.nearest` the runs whose centres were nearest when they were last found.
  MSTKNN_INLINE void find_partners(int64_t run, int partners, Scratch& scratch) const {
    const int64_t first = std::max<int64_t>(run - kPartnerWindow, 0) / kGroupSize * kGroupSize;
    const int64_t size = std::min(run + kPartnerWindow, count) - first;
    scratch.axis.resize(dims_);
    for (int k = 0; k < dims_; ++k) scratch.axis[k] = centres_.of(run)[k * kGroupSize];
    scratch.products.resize(size + kGroupSize);
    int32_t* gaps = scratch.products.data();  // squared distances, less a constant
    centres_.project(first, size, scratch.axis.data(), gaps);
    const int32_t* __restrict squares = &squares_[first];
    for (int64_t i = 0; i < size; ++i) gaps[i] = squares[i] - 2 * gaps[i];
    gaps[run - first] = INT32_MAX;

    // Take the least gap of each of some interleaved parts. Since the n-th smallest of those is
    // no smaller than the n-th smallest of all, it bounds the partners' gaps.
    int32_t least[2 * kGroupSize];
    std::ranges::fill(least, INT32_MAX - 1);
    for (int64_t done = 0; done + std::ssize(least) <= size; done += std::ssize(least)) {
      for (int i = 0; i < std::ssize(least); ++i) least[i] = std::min(least[i], gaps[done + i]);
    }
    std::ranges::nth_element(least, least + partners - 1);
    scratch.nearest.clear();
    for (int64_t i = 0; i < size; ++i) {
      if (gaps[i] <= least[partners - 1]) scratch.nearest.push_back({gaps[i], int32_t(first + i)});
    }
    std::ranges::sort(scratch.nearest, {}, &Point::position);
    scratch.nearest.resize(std::min<size_t>(partners, scratch.nearest.size()));
  }

  // Of a long run only the start, after which the processor sees what is wanted.
  MSTKNN_INLINE void prefetch(int64_t run) const {
    const int8_t* codes = codes_.of(run * size_);
    for (int byte = 0; byte < size_ * kMinDims; byte += 64) __builtin_prefetch(codes + byte);
    for (int i = 0; i < size_; i += 8) __builtin_prefetch(&points_[run * size_ + i]);
    __builtin_prefetch(&sums_[run * dims_]);
    __builtin_prefetch(&mutexes_[run]);
  }

  // Cuts the union of two runs anew, across the line between their means. Few members change
  // sides, so the most misplaced of each run are swapped until none is left.
  MSTKNN_INLINE void trade(int64_t low, int64_t high, Direction& axis) {
    const std::scoped_lock lock(mutexes_[low], mutexes_[high]);
    int32_t *low_sum = &sums_[low * dims_], *high_sum = &sums_[high * dims_];
    const float stretch = 2.0f / float(size_);
    for (int k = 0; k < dims_; ++k) axis[k] = int16_t(float(high_sum[k] - low_sum[k]) * stretch);
    int32_t lows[kCellSize], highs[kCellSize];
    write_keys(low, axis, lows);
    write_keys(high, axis, highs);
    for (;;) {
      int32_t top = INT32_MIN, bottom = INT32_MAX;
      for (int i = 0; i < size_; ++i) top = std::max(top, lows[i]);
      for (int i = 0; i < size_; ++i) bottom = std::min(bottom, highs[i]);
      if (top >> kPlaceBits <= bottom >> kPlaceBits) return;
      const int a = top & kPlaceMask, b = bottom & kPlaceMask;
      int8_t *from = codes_.of(low * size_ + a), *to = codes_.of(high * size_ + b);
      for (int k = 0; k < dims_; ++k) {
        const int change = to[k * kGroupSize] - from[k * kGroupSize];
        low_sum[k] += change, high_sum[k] -= change;
        std::swap(from[k * kGroupSize], to[k * kGroupSize]);
      }
      std::swap(points_[low * size_ + a], points_[high * size_ + b]);
      lows[a] = INT32_MIN, highs[b] = INT32_MAX;
    }
  }

 private:
  static constexpr int kPlaceBits = 8, kPlaceMask = (1 << kPlaceBits) - 1;
  static_assert(kCellSize <= 1 << kPlaceBits);

  // Each member's position along the axis, above its place in the run.
  MSTKNN_INLINE void write_keys(int64_t run, const Direction& axis, int32_t* keys) const {
    codes_.project(run * size_, size_, axis.data(), keys);
    for (int i = 0; i < size_; ++i) keys[i] = keys[i] << kPlaceBits | i;
  }

  std::span<Point> points_;
  const int size_, dims_;
  Groups codes_, centres_;
  std::vector<int32_t> sums_, squares_;
  std::vector<std::mutex> mutexes_;
};

MSTKNN_WITH_AVX2 void trade_around(Runs& runs, Range range, int partners) {
  Runs::Scratch scratch;
  for (int64_t run = range.begin; run < range.end; ++run) {
    runs.find_partners(run, partners, scratch);
    for (size_t i = 0; i < scratch.nearest.size(); ++i) {
      if (i + 1 < scratch.nearest.size()) runs.prefetch(scratch.nearest[i + 1].row);
      runs.trade(run, scratch.nearest[i].row, scratch.axis);
    }
  }
}

}  // namespace

void tighten(Tightening tightening, CodeMatrix codes, std::span<Point> points, Workers& workers) {
  const auto [run_size, partners, rounds] = tightening;
  if (partners == 0) return;
  Runs runs(points, run_size, codes.dims);
  const int64_t grain = std::max<int64_t>(rows_per_task(int64_t(run_size) * codes.dims / 8), 8);
  workers.for_ranges(runs.count, grain, [&](Range range) {
    for (int64_t run = range.begin; run < range.end; ++run) runs.fill(run, codes);
  });
  for (int round = 0; round < rounds; ++round) {
    for (int64_t run = 0; run < runs.count; ++run) runs.find_centre(run);
    workers.for_ranges(runs.count, grain,
                       [&](Range range) { trade_around(runs, range, tightening.partners); });
  }
}

}  // namespace mstknn
