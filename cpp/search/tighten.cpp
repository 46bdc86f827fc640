#include "search/tighten.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <vector>

#include "features/codes.h"
#include "features/vectors.h"

namespace mstknn {
namespace {

// Partners are looked for among this many runs either side, which keeps the work linear.
constexpr int64_t kPartnerWindow = 2048;

class Runs {
 public:
  Runs(CodeMatrix codes, int32_t* rows, int64_t count, int size)
      : count(count),
        codes_(codes),
        rows_(rows),
        size_(size),
        dims_(codes.dims),
        sums_(count * dims_),
        centres_(count * dims_),
        squares_(count),
        mutexes_(count) {}

  const int64_t count;

  // One thread's working space.
  struct Scratch {
    Direction axis;
    std::vector<int32_t> positions;
    std::vector<Point> points;
  };

  void measure(int64_t run) {
    int32_t* sum = &sums_[run * dims_];
    std::fill_n(sum, dims_, 0);
    for (int i = 0; i < size_; ++i) {
      const int8_t* code = codes_[run * size_ + i];
      for (int k = 0; k < dims_; ++k) sum[k] += code[k];
    }
    int8_t* centre = &centres_[run * dims_];
    for (int k = 0; k < dims_; ++k) centre[k] = int8_t(round_even(double(sum[k]) / size_));
    squares_[run] = code_dot(centre, centre, dims_);
  }

  // Trades with the nearest runs, as they were when last measured.
  void trade_around(int64_t run, int partners, Scratch& scratch) {
    const int64_t first = std::max<int64_t>(run - kPartnerWindow, 0);
    const int64_t size = std::min(run + kPartnerWindow, count) - first;
    scratch.axis.assign(&centres_[run * dims_], &centres_[run * dims_] + dims_);
    scratch.positions.resize(std::max<int64_t>(size, 2 * size_));
    project({&centres_[first * dims_], dims_}, size, scratch.axis, scratch.positions.data());
    scratch.points.clear();
    for (int32_t i = 0; i < size; ++i) {
      if (first + i != run)
        scratch.points.push_back({squares_[first + i] - 2 * scratch.positions[i], i});
    }
    std::vector<Point> nearest(std::min<size_t>(partners, scratch.points.size()));
    std::ranges::partial_sort_copy(scratch.points, nearest, {}, &Point::position, &Point::position);
    for (const Point& other : nearest) trade(run, first + other.row, scratch);
  }

 private:
  // Cuts the union of two runs anew, across the line between their means.
  void trade(int64_t low, int64_t high, Scratch& scratch) {
    const std::scoped_lock lock(mutexes_[low], mutexes_[high]);
    int32_t *low_sum = &sums_[low * dims_], *high_sum = &sums_[high * dims_];
    for (int k = 0; k < dims_; ++k)
      scratch.axis[k] = int16_t((high_sum[k] - low_sum[k]) * 2 / size_);
    int32_t *lows = scratch.positions.data(), *highs = lows + size_;
    project({codes_[low * size_], dims_}, size_, scratch.axis, lows);
    project({codes_[high * size_], dims_}, size_, scratch.axis, highs);

    // Only codes where the runs overlap can change sides.
    int32_t top = INT32_MIN, bottom = INT32_MAX;
    for (int i = 0; i < size_; ++i)
      top = std::max(top, lows[i]), bottom = std::min(bottom, highs[i]);
    if (top <= bottom) return;
    scratch.points.resize(2 * size_);
    Point *begin = scratch.points.data(), *end = begin;
    for (int i = 0; i < size_; ++i) *end = {lows[i], i}, end += lows[i] > bottom;
    Point* middle = end;
    for (int i = 0; i < size_; ++i) *end = {highs[i], i}, end += highs[i] < top;

    // Few do, so the most misplaced of each side are taken in pairs.
    const auto before = [](Point a, Point b) { return a.position < b.position; };
    for (Point* rest = middle; begin < middle && rest < end;) {
      Point *x = std::max_element(begin, middle, before), *y = std::min_element(rest, end, before);
      if (x->position <= y->position) break;
      const int64_t a = low * size_ + x->row, b = high * size_ + y->row;
      int8_t* __restrict from = codes_[a], * __restrict to = codes_[b];
      for (int k = 0; k < dims_; ++k) {
        low_sum[k] += to[k] - from[k];
        high_sum[k] -= to[k] - from[k];
      }
      std::swap_ranges(from, from + dims_, to);
      std::swap(rows_[a], rows_[b]);
      *x = *begin++, *y = *rest++;
    }
  }

  CodeMatrix codes_;
  int32_t* rows_;
  int size_, dims_;
  std::vector<int32_t> sums_;
  std::vector<int8_t> centres_;
  std::vector<int32_t> squares_;
  std::vector<std::mutex> mutexes_;
};

}  // namespace

void Tightening::apply(CodeMatrix codes, int32_t* rows, int64_t count, Workers& workers) const {
  Runs runs(codes, rows, count / run_size, run_size);
  const int64_t grain = std::max<int64_t>(rows_per_task(int64_t(run_size) * codes.dims / 8), 8);
  for (int round = 0; round < rounds; ++round) {
    workers.for_ranges(runs.count, grain, [&](Range range) {
      for (int64_t run = range.begin; run < range.end; ++run) runs.measure(run);
    });
    workers.for_ranges(runs.count, grain, [&](Range range) {
      Runs::Scratch scratch;
      for (int64_t run = range.begin; run < range.end; ++run)
        runs.trade_around(run, partners, scratch);
    });
  }
}

}  // namespace mstknn
