#include "analyses/subnetworks/paths.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

namespace mstknn::subnetworks {
namespace {

constexpr double kLowering = 0.93;
constexpr int32_t kMostLowerings = 64;  // Then the bar is dropped.
constexpr int64_t kGenesPerTask = 512;
// Looking behind a gene costs its degree squared. Behind a hub, the ceiling is nearly reached.
constexpr size_t kMostBehind = 64;

}  // namespace

PathSearch::PathSearch(Network network, Evidence evidence, PathSettings settings)
    : network_(network),
      settings_(std::move(settings)),
      weights_(network, evidence, settings_.theta),
      removed_(network.size()) {
  const std::vector<Sum> nothing(network.size(), -kNever);
  levels_.assign(settings_.longest + 1,
                 {std::vector<std::vector<Path>>(network.size()), nothing, nothing, nothing});
  Sum most = 0;
  for (int32_t gene = 0; gene < network.size(); ++gene) {
    for (const int32_t last : network.neighbours(gene)) {
      steps_.push_back({weights_.pair(last, gene), best_pair_behind(last, gene)});
    }
    most = std::max(most, weights_.own(gene) + (settings_.shortest - 2) * weights_.ceiling(gene));
  }
  // Any start gives the same paths. This is about the highest score there can be.
  bar_ = double(most) * settings_.shortest / settings_.divisors[settings_.shortest];
}

std::vector<ScoredPath> PathSearch::best(Workers& workers) {
  if (lowerings_ > 0) update(false, workers);
  std::vector<ScoredPath> paths = above_bar();
  while (std::ssize(paths) < settings_.wanted && lowerings_ < kMostLowerings) {
    lower_bar();
    update(true, workers);
    paths = above_bar();
  }
  return paths;
}

void PathSearch::remove(std::span<const int32_t> genes) {
  for (const int32_t gene : genes) removed_[gene] = true;
}

Sum PathSearch::best_pair_behind(int32_t last, int32_t end) {
  if (network_.neighbours(last).size() > kMostBehind) return weights_.ceiling(end);
  Sum best = 0;
  for (const int32_t gene : network_.neighbours(last)) {
    if (gene != end) best = std::max(best, weights_.pair(gene, end));
  }
  return best;
}

// What a path gains at most when it grows to that length by one of the edges of `end`.
Sum PathSearch::most_added(int32_t end, int64_t edge, int32_t length) const {
  const Sum sure = weights_.own(end) + steps_[edge].pair;
  return length > 2 ? sure + steps_[edge].behind + (length - 3) * weights_.ceiling(end) : sure;
}

void PathSearch::lower_bar() {
  bar_ = ++lowerings_ < kMostLowerings ? bar_ * kLowering : 0;
  set_floors();
}

// The floors hold however many genes are removed later.
void PathSearch::set_floors() {
  const int32_t size = network_.size(), longest = settings_.longest;
  for (int32_t length = longest; length >= 1; --length) {
    const bool counts = length >= settings_.shortest;
    const Sum enough = counts ? Sum(bar_ * settings_.divisors[length]) - 1 : kNever;
    std::vector<Sum>& floors = levels_[length].floors;
    std::ranges::fill(floors, enough);
    for (int32_t next = 0; next < size && length < longest; ++next) {
      const Sum wanted = levels_[length + 1].floors[next];
      for (int64_t edge = network_.starts[next]; edge < network_.starts[next + 1]; ++edge) {
        Sum& floor = floors[network_.ends[edge]];
        floor = std::min(floor, wanted - most_added(next, edge, length + 1));
      }
    }
    for (int32_t end = 0; end < size; ++end) {
      floors[end] = removed_[end] ? kNever : std::max<Sum>(floors[end], length > 1);
    }
  }
}

void PathSearch::update(bool bar_fell, Workers& workers) {
  for (int32_t length = 1; length <= settings_.longest; ++length) {
    workers.poll();
    const int64_t grain = workers.threads() > 1 ? kGenesPerTask : network_.size();
    workers.for_ranges(network_.size(), grain, [&](Range ends) {
      std::vector<Path> beam;
      for (auto end = int32_t(ends.begin); end < ends.end; ++end) {
        levels_[length].changes[end] = -kNever;
        if (!is_stale(end, length, bar_fell)) continue;
        beam.clear();
        if (!removed_[end]) fill(end, length, beam);
        replace(end, length, beam);
      }
    });
  }
}

bool PathSearch::is_stale(int32_t end, int32_t length, bool bar_fell) const {
  const std::vector<Path>& beam = levels_[length].beams[end];
  if (removed_[end]) return !beam.empty();
  const bool full = std::ssize(beam) == settings_.beam;
  if (bar_fell && !full) return true;
  const Sum least = full ? beam.back().sum : levels_[length].floors[end];
  const std::vector<Sum>& changes = levels_[length - 1].changes;
  for (int64_t edge = network_.starts[end]; edge < network_.starts[end + 1]; ++edge) {
    if (changes[network_.ends[edge]] + most_added(end, edge, length) >= least) return true;
  }
  return false;
}

void PathSearch::fill(int32_t end, int32_t length, std::vector<Path>& beam) {
  Sum least = levels_[length].floors[end];
  if (length == 1) {
    if (weights_.own(end) >= least) beam.push_back({weights_.own(end), {end}});
    return;
  }
  const Level& before = levels_[length - 1];
  // The edges by the most that they can yield. Taking the best first raises `least` soonest.
  thread_local std::vector<std::pair<Sum, int64_t>> edges;
  edges.clear();
  for (int64_t edge = network_.starts[end]; edge < network_.starts[end + 1]; ++edge) {
    const int32_t last = network_.ends[edge];
    if (const Sum most = before.bests[last] + most_added(end, edge, length); most >= least) {
      edges.emplace_back(most, edge);
      __builtin_prefetch(before.beams[last].data());
    }
  }
  std::ranges::sort(edges, std::greater());
  for (const auto& [most, edge] : edges) {
    if (most < least) break;
    const int32_t last = network_.ends[edge];
    const Sum added = most_added(end, edge, length);
    for (const Path& path : before.beams[last]) {
      if (path.sum + added < least) break;
      // Each pair starts at its ceiling, until its turn comes.
      Sum sum = path.sum + weights_.own(end) + steps_[edge].pair;
      sum += (length - 2) * weights_.ceiling(end);
      for (int32_t i = 0; i < length - 1 && sum >= least; ++i) {
        const int32_t gene = path.genes[i];
        if (gene == last) continue;
        sum = gene == end ? -kNever : sum + weights_.pair(gene, end) - weights_.ceiling(end);
      }
      if (sum < least) continue;

      Path longer{sum, path.genes};
      int32_t i = length - 1;
      for (; i > 0 && longer.genes[i - 1] > end; --i) longer.genes[i] = longer.genes[i - 1];
      longer.genes[i] = end;
      const auto place = std::lower_bound(beam.begin(), beam.end(), longer);
      if (place != beam.end() && *place == longer) continue;  // The same genes in another order.
      beam.insert(place, longer);
      if (std::ssize(beam) > settings_.beam) beam.pop_back();
      if (std::ssize(beam) == settings_.beam) least = beam.back().sum;
    }
  }
}

void PathSearch::replace(int32_t end, int32_t length, const std::vector<Path>& beam) {
  Level& level = levels_[length];
  std::vector<Path>& old = level.beams[end];
  const auto [left, entered] = std::ranges::mismatch(old, beam);
  level.changes[end] = std::max(left == old.end() ? -kNever : left->sum,
                                entered == beam.end() ? -kNever : entered->sum);
  level.bests[end] = beam.empty() ? -kNever : beam.front().sum;
  old = beam;
}

std::vector<ScoredPath> PathSearch::above_bar() const {
  std::vector<ScoredPath> best;
  const auto better = [](const ScoredPath& a, const ScoredPath& b) {
    return std::tie(b.score, a.genes) < std::tie(a.score, b.genes);
  };
  double least = bar_;
  for (int32_t length = settings_.shortest; length <= settings_.longest; ++length) {
    for (const std::vector<Path>& beam : levels_[length].beams) {
      for (const Path& path : beam) {
        const double score = double(path.sum) / settings_.divisors[length];
        if (score < least) break;
        ScoredPath scored{score, {path.genes.begin(), path.genes.begin() + length}};
        const auto place = std::ranges::lower_bound(best, scored, better);
        if (place != best.end() && *place == scored) continue;
        best.insert(place, std::move(scored));
        if (std::ssize(best) > settings_.wanted) best.pop_back();
        if (std::ssize(best) == settings_.wanted) least = best.back().score;
      }
    }
  }
  for (ScoredPath& path : best) path.score *= weights_.unit();
  return best;
}

}  // namespace mstknn::subnetworks
