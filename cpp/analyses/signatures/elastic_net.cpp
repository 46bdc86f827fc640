#include "analyses/signatures/elastic_net.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace mstknn::signatures {
namespace {

constexpr double kSlack = 1 + 1e-12;  // So that rounding admits no feature.
constexpr int64_t kLeastAdmitted = 16;
constexpr int64_t kMostSweeps = 8;  // Before each linear solve.

int sign(double value) { return (value > 0) - (value < 0); }

}  // namespace

ElasticNet::ElasticNet(Design design)
    : design_(std::move(design)),
      samples_(design_.trained()),
      residual_(design_.y().begin(), design_.y().begin() + samples_),
      is_member_(design_.features()),
      solver_(samples_),
      refitter_(samples_) {}

Selection ElasticNet::solve(double tau, double mu) {
  l1_ = samples_ * tau / 2, l2_ = samples_ * mu;
  do solve_working_set();
  while (admit_violators());

  for (const Member& member : members_) is_member_[member.feature] = member.weight != 0;
  std::erase_if(members_, [](const Member& member) { return member.weight == 0; });
  Members sorted = members_;
  std::ranges::sort(sorted, {}, &Member::feature);
  Selection selection;
  for (const Member& member : sorted) {
    selection.features.push_back(member.feature);
    selection.weights.push_back(member.weight);
  }
  return selection;
}

std::vector<double> ElasticNet::path_errors(const Penalties& path,
                                            std::span<const double> lambdas) {
  // Equal selections share one row, so that they tie exactly.
  std::map<std::vector<int64_t>, std::vector<double>> rows;
  rows[{}].assign(lambdas.size(), NAN);
  std::vector<double> errors;
  for (const auto& [tau, mu] : path) {
    const auto [row, is_new] = rows.try_emplace(solve(tau, mu).features);
    if (is_new) row->second = refit_errors(lambdas);
    errors.insert(errors.end(), row->second.begin(), row->second.end());
  }
  return errors;
}

std::vector<double> ElasticNet::refit_errors(std::span<const double> lambdas) {
  std::vector<double> penalties, errors;
  for (const double lambda : lambdas) penalties.push_back(samples_ * lambda);
  for (const Members& fit : minima_for_signs(members_, 0, penalties, refitter_)) {
    std::vector<double> misses(design_.y().begin() + samples_, design_.y().end());
    const int64_t count = std::ssize(misses);
    for (const Member& m : fit) add_multiple(misses.data(), -m.weight, m.column + samples_, count);
    errors.push_back(dot(misses.data(), misses.data(), count) / count);
  }
  return errors;
}

// Also writes the residual of these weights.
double ElasticNet::objective(const Members& members, std::vector<double>& residual) const {
  residual.assign(design_.y().begin(), design_.y().begin() + samples_);
  double penalty = 0;
  for (const Member& m : members) {
    if (m.weight != 0) add_multiple(residual.data(), -m.weight, m.column, samples_);
    penalty += l1_ * std::abs(m.weight) + l2_ * m.weight * m.weight / 2;
  }
  return dot(residual.data(), residual.data(), samples_) / 2 + penalty;
}

bool ElasticNet::wants_weight(const double* column) const {
  return std::abs(dot(column, residual_.data(), samples_)) > l1_ * kSlack;
}

// Adds the outsiders that most want a weight, about doubling the set at most. False if none does.
bool ElasticNet::admit_violators() {
  auto suspects = design_.suspects(residual_, l1_);
  std::erase_if(suspects, [&](const auto& suspect) { return is_member_[suspect.second]; });
  std::ranges::make_heap(suspects);
  const int64_t before = std::ssize(members_);
  for (; !suspects.empty() && std::ssize(members_) < 2 * before + kLeastAdmitted;
       suspects.pop_back()) {
    std::ranges::pop_heap(suspects);
    const int64_t feature = suspects.back().second;
    const double* column = design_.column(feature);
    if (!wants_weight(column)) continue;
    members_.push_back({feature, column, dot(column, column, samples_), 0});
    is_member_[feature] = true;
  }
  return std::ssize(members_) > before;
}

// Each round ends at the minimum of a pattern of signs, lower than the last, so rounds are finite.
void ElasticNet::solve_working_set() {
  const auto violates = [&](const Member& m) { return m.weight == 0 && wants_weight(m.column); };
  for (double last = INFINITY;;) {
    for (int64_t done = 0; done < kMostSweeps && sweep();) ++done;
    minimise_within_signs();
    const double reached = objective(members_, residual_);
    if (!(reached < last) || std::ranges::none_of(members_, violates)) return;
    last = reached;
  }
}

// One pass of coordinate descent. True if a sign changed.
bool ElasticNet::sweep() {
  bool changed = false;
  for (auto& [feature, column, square, weight] : members_) {
    const double pull = dot(column, residual_.data(), samples_) + square * weight;
    const double best =
        std::abs(pull) > l1_ * kSlack ? (pull - sign(pull) * l1_) / (square + l2_) : 0;
    if (best != weight) add_multiple(residual_.data(), weight - best, column, samples_);
    changed |= sign(best) != sign(weight);
    weight = best;
  }
  return changed;
}

// Descends until the weights that are left are at their minimum. Weights that would change sign
// are dropped: all at once if that lowers the objective, and otherwise the first to reach zero.
void ElasticNet::minimise_within_signs() {
  std::vector<double> scratch;
  for (;;) {
    const auto zeros = std::stable_partition(members_.begin(), members_.end(),
                                             [](const Member& m) { return m.weight != 0; });
    const Members active(members_.begin(), zeros);
    const Members target = minima_for_signs(active, l1_, {&l2_, 1}, solver_)[0];
    Members next = target;
    double step = INFINITY;
    int64_t first = -1;
    for (int64_t i = 0; i < std::ssize(active); ++i) {
      if (sign(target[i].weight) == sign(active[i].weight)) continue;
      next[i].weight = 0;
      const double share = active[i].weight / (active[i].weight - target[i].weight);
      if (share < step) step = share, first = i;
    }
    if (first >= 0 && !(objective(next, scratch) < objective(active, scratch))) {
      for (int64_t i = 0; i < std::ssize(active); ++i) {
        next[i].weight = std::lerp(active[i].weight, target[i].weight, step);
      }
      next[first].weight = 0;
    }
    std::ranges::copy(next, members_.begin());
    if (first < 0) return;
  }
}

// For each l2, solves (A'A + l2 I) b = A'y - l1 signs, where A holds the active columns.
std::vector<ElasticNet::Members> ElasticNet::minima_for_signs(const Members& active, double l1,
                                                              std::span<const double> l2s,
                                                              GramSolver& solver) const {
  const int64_t count = std::ssize(active);
  const double* y = design_.y().data();
  std::vector<Members> minima(l2s.size(), active);
  std::vector<const double*> rows;
  if (count <= samples_) {
    std::vector<double> right;
    for (const Member& m : active) {
      rows.push_back(m.column);
      right.push_back(dot(m.column, y, samples_) - l1 * sign(m.weight));
    }
    for (size_t s = 0; s < l2s.size(); ++s) {
      const std::vector<double> weights = solver.solve(rows, l2s[s], right);
      for (int64_t k = 0; k < count; ++k) minima[s][k].weight = weights[k];
    }
    return minima;
  }
  // The smaller system: (AA' + l2 I) u = y + A signs l1 / l2, and b = A'u - signs l1 / l2.
  std::vector<double> transposed(samples_ * count), signed_sum(samples_);
  for (int64_t k = 0; k < count; ++k) {
    for (int64_t i = 0; i < samples_; ++i) transposed[i * count + k] = active[k].column[i];
    add_multiple(signed_sum.data(), sign(active[k].weight), active[k].column, samples_);
  }
  for (int64_t i = 0; i < samples_; ++i) rows.push_back(&transposed[i * count]);
  GramSolver wide(count);
  for (size_t s = 0; s < l2s.size(); ++s) {
    std::vector<double> right(y, y + samples_);
    add_multiple(right.data(), l1 / l2s[s], signed_sum.data(), samples_);
    const std::vector<double> u = wide.solve(rows, l2s[s], right);
    for (Member& m : minima[s]) {
      m.weight = dot(m.column, u.data(), samples_) - sign(m.weight) * l1 / l2s[s];
    }
  }
  return minima;
}

}  // namespace mstknn::signatures
