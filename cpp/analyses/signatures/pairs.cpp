#include "analyses/signatures/pairs.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <tuple>

#include "common/shared.h"

namespace mstknn::signatures {
namespace {

constexpr int kTile = 32;              // Rows that are paired with another at once.
constexpr double kLeastScore = 1e-12;  // Below this, a difference is constant but for rounding.
constexpr size_t kSlack = 256;         // Pairs that a short list takes in before it is pruned.
constexpr auto kRelaxed = std::memory_order_relaxed;

using Lanes = std::array<double, kTile>;

struct Pair {
  double score;
  int32_t left, right;

  bool operator<(const Pair& other) const {
    return std::tie(other.score, left, right) < std::tie(score, other.left, other.right);
  }
};

// The pairs that may yet be chosen for one target. With `depth` - 1 rows taken, two kinds cannot:
// those that have `depth` better pairs on one of their rows, and those below `depth` pairs that
// share no row. Neither rule depends on the order in which pairs arrive.
class Shortlist {
 public:
  void add(const Pair& pair) { pairs_.push_back(pair); }
  bool is_full() const { return pairs_.size() > 2 * sorted_ + kSlack; }
  const std::vector<Pair>& pairs() const { return pairs_; }

  // Calls raise(row, score) with the score that a further pair of that row must reach.
  template <class Raise>
  void prune(int64_t rows, int64_t depth, Raise raise) {
    std::sort(pairs_.begin() + sorted_, pairs_.end());
    std::inplace_merge(pairs_.begin(), pairs_.begin() + sorted_, pairs_.end());
    std::vector<int32_t> seen(rows);
    std::vector<bool> taken(rows);
    int64_t disjoint = 0;
    sorted_ = 0;
    for (const Pair pair : pairs_) {
      const bool is_needed = seen[pair.left] < depth && seen[pair.right] < depth;
      for (const int32_t row : {pair.left, pair.right}) {
        if (++seen[row] == depth) raise(row, pair.score);
      }
      if (!is_needed) continue;
      pairs_[sorted_++] = pair;
      if (taken[pair.left] || taken[pair.right]) continue;
      taken[pair.left] = taken[pair.right] = true;
      if (++disjoint == depth) {
        floor.store(pair.score, kRelaxed);
        break;
      }
    }
    pairs_.resize(sorted_);
  }

  std::mutex mutex;
  std::atomic<double> floor{kLeastScore};

 private:
  std::vector<Pair> pairs_;
  size_t sorted_ = 0;
};

class Search {
 public:
  explicit Search(const PairProblem& problem)
      : problem_(problem),
        samples_(problem.starts.back()),
        sets_(std::ssize(problem.left_out)),
        targets_(std::ssize(problem.ridges)),
        lists_(targets_),
        row_floors_(problem.rows * targets_) {}

  // Pairs the rows at these places of the order with each other, and with all before them.
  void cover(Range places, const Workers& workers) {
    Tile tile{places.begin, transposed(problem_.values, samples_, places),
              transposed(problem_.sums, sets_, places),
              transposed(problem_.products, targets_, places),
              std::vector<Lanes>(problem_.starts.size() - 1)};
    for (int64_t place = 0; place < places.end; ++place) {
      workers.checkpoint();
      pair_with(problem_.order[place], tile, {std::max(place + 1, places.begin), places.end});
    }
  }

  std::vector<int32_t> finish(int64_t target) {
    prune(target);
    std::vector<int32_t> rows;
    for (const Pair& pair : lists_[target].pairs())
      rows.insert(rows.end(), {pair.left, pair.right});
    return rows;
  }

 private:
  struct Tile {
    int64_t first_place;
    std::vector<Lanes> values, sums, products, fold_squares;
  };

  std::vector<Lanes> transposed(const double* matrix, int64_t width, Range places) const {
    std::vector<Lanes> columns(width);
    for (int64_t lane = 0; lane < kTile; ++lane) {  // Spare lanes repeat the last row.
      const int64_t row = problem_.order[std::min(places.begin + lane, places.end - 1)];
      for (int64_t i = 0; i < width; ++i) columns[i][lane] = matrix[row * width + i];
    }
    return columns;
  }

  MSTKNN_WITH_AVX2 void pair_with(int32_t row, Tile& tile, Range partners) {
    const double* values = problem_.values + row * samples_;
    Lanes total{};
    for (size_t fold = 0; fold < tile.fold_squares.size(); ++fold) {
      Lanes squares{};
      for (int64_t sample = problem_.starts[fold]; sample < problem_.starts[fold + 1]; ++sample) {
        for (int lane = 0; lane < kTile; ++lane) {
          const double difference = values[sample] - tile.values[sample][lane];
          squares[lane] += difference * difference;
        }
      }
      tile.fold_squares[fold] = squares;
      for (int lane = 0; lane < kTile; ++lane) total[lane] += squares[lane];
    }

    const int64_t targets_each = targets_ / sets_;
    for (int64_t set = 0; set < sets_; ++set) {
      const auto [a, b] = problem_.left_out[set];
      const double sum = problem_.sums[row * sets_ + set];
      Lanes spread;
      for (int lane = 0; lane < kTile; ++lane) {
        const double mean = sum - tile.sums[set][lane];
        spread[lane] =
            total[lane] - tile.fold_squares[a][lane] - tile.fold_squares[b][lane] - mean * mean;
      }
      for (int64_t target = set * targets_each; target < (set + 1) * targets_each; ++target) {
        const double product = problem_.products[row * targets_ + target];
        const double least = floor(row, target), ridge = problem_.ridges[target];
        int64_t reached = 0;
        for (int lane = 0; lane < kTile; ++lane) {
          const double gap = product - tile.products[target][lane];
          reached += gap * gap >= least * (spread[lane] + ridge);
        }
        if (reached) offer(row, target, tile, spread, partners);
      }
    }
  }

  // A little low, so that rounding drops no pair that ties with the floor.
  MSTKNN_INLINE double floor(int32_t row, int64_t target) const {
    const double of_row = row_floors_[row * targets_ + target].load(kRelaxed);
    return std::max(of_row, lists_[target].floor.load(kRelaxed)) * (1 - 1e-6);
  }

  MSTKNN_NOINLINE void offer(int32_t row, int64_t target, const Tile& tile, const Lanes& spread,
                             Range partners) {
    Shortlist& list = lists_[target];
    const std::lock_guard lock(list.mutex);
    const double least = floor(row, target);
    for (int64_t place = partners.begin; place < partners.end; ++place) {
      const int64_t lane = place - tile.first_place;
      const double gap = problem_.products[row * targets_ + target] - tile.products[target][lane];
      const double score = gap * gap / (std::max(spread[lane], 0.0) + problem_.ridges[target]);
      const int32_t other = problem_.order[place];
      if (score >= least) list.add({score, std::min(row, other), std::max(row, other)});
    }
    if (list.is_full()) prune(target);
  }

  void prune(int64_t target) {
    lists_[target].prune(problem_.rows, 2 * problem_.wanted - 1, [&](int32_t row, double score) {
      row_floors_[row * targets_ + target].store(float(score), kRelaxed);
    });
  }

  const PairProblem& problem_;
  const int64_t samples_, sets_, targets_;
  std::vector<Shortlist> lists_;
  std::vector<std::atomic<float>> row_floors_;  // Rows by targets.
};

}  // namespace

std::vector<std::vector<int32_t>> best_pairs(const PairProblem& problem, Workers& workers) {
  Search search(problem);
  // Later tiles have more rows before them, so tasks of equal work take ever fewer of them.
  const int64_t tiles = divide_up(problem.rows, kTile), tasks = std::min<int64_t>(tiles, 1024);
  const auto first_tile = [&](int64_t task) {
    return int64_t(double(tiles) * std::sqrt(double(task) / double(tasks)));
  };
  workers.for_each(tasks, [&](int64_t task) {
    for (int64_t tile = first_tile(task); tile < first_tile(task + 1); ++tile) {
      search.cover({tile * kTile, std::min((tile + 1) * kTile, problem.rows)}, workers);
    }
  });
  std::vector<std::vector<int32_t>> lists(problem.ridges.size());
  workers.for_each(std::ssize(lists),
                   [&](int64_t target) { lists[target] = search.finish(target); });
  return lists;
}

}  // namespace mstknn::signatures
