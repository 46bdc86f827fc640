#include "modules/linkage.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <utility>

namespace mstknn::modules {
namespace {

constexpr size_t kMaxCandidates = 32;  // Bounds the cost of a merge, however large the groups.

struct Group {
  int32_t size = 1;
  double square = 1;
  std::vector<int16_t> mean;        // empty for a single vector, which is its own
  std::vector<int32_t> candidates;  // groups, which may since have merged into others
};

// A group's best partner when it last looked. Merging two groups brings neither closer to a third,
// so an offer whose partner has gone still bounds the group's next one.
struct Offer {
  int32_t strength, product, group, partner;

  bool operator<(const Offer& other) const {
    return std::pair(strength, partner) < std::pair(other.strength, other.partner) ||
           (strength == other.strength && partner == other.partner && group < other.group);
  }
};

class Linker {
 public:
  Linker(Units vectors, Shortlists neighbours, bool absolute, int64_t exact_below)
      : vectors_(vectors),
        absolute_(absolute),
        exact_below_(exact_below),
        groups_(2 * vectors.count - 1),
        parents_(groups_.size()),
        live_(vectors.count),
        left_(vectors.count) {
    std::iota(parents_.begin(), parents_.end(), 0);
    std::iota(live_.begin(), live_.end(), 0);
    for (int64_t row = 0; row < vectors.count; ++row) {
      const std::span list(neighbours.entries + row * neighbours.length, neighbours.length);
      std::ranges::copy_if(list, std::back_inserter(groups_[row].candidates),
                           [](int32_t entry) { return entry >= 0; });
    }
  }

  std::vector<Merge> run(const Workers& workers) {
    std::vector<Merge> merges;
    for (int32_t row = 0; row < vectors_.count; ++row) look(row);
    for (int64_t step = 0; left_ > 1; ++step) {
      if (step % 4096 == 0) workers.poll();
      const Offer offer = offers_.top();
      offers_.pop();
      if (!is_live(offer.group)) continue;
      if (is_live(offer.partner)) {
        const auto made = int32_t(vectors_.count + std::ssize(merges));
        merges.push_back(merge(offer, made));
        look(made);
      } else {
        look(offer.group);
      }
    }
    return merges;
  }

 private:
  bool is_live(int32_t group) const { return parents_[group] == group; }

  int32_t root(int32_t group) {
    while (!is_live(group)) group = parents_[group] = parents_[parents_[group]];
    return group;
  }

  const int16_t* mean(int32_t group) const {
    return group < vectors_.count ? vectors_[group] : groups_[group].mean.data();
  }

  // Makes a group's offer, and keeps its best candidates.
  void look(int32_t group) {
    if (left_ < 2) return;
    std::vector<int32_t> others = std::exchange(groups_[group].candidates, {});
    for (int32_t& other : others) other = root(other);
    std::erase(others, group);
    if (others.empty() || left_ <= exact_below_) {
      std::erase_if(live_, [&](int32_t other) { return !is_live(other); });
      others = live_;
      std::erase(others, group);
    } else {
      std::ranges::sort(others);
      others.erase(std::unique(others.begin(), others.end()), others.end());
    }

    std::vector<const int16_t*> means(others.size());
    std::ranges::transform(others, means.begin(), [&](int32_t other) { return mean(other); });
    std::vector<int32_t> products(others.size());
    multiply(mean(group), means.data(), std::ssize(others), vectors_.width, products.data());
    std::vector<Offer> ranked(others.size());
    for (size_t i = 0; i < others.size(); ++i) {
      ranked[i] = {absolute_ ? std::abs(products[i]) : products[i], products[i], group, others[i]};
    }
    const size_t kept = left_ <= exact_below_ ? 1 : std::min(ranked.size(), kMaxCandidates);
    std::partial_sort(ranked.begin(), ranked.begin() + kept, ranked.end(),
                      [](const Offer& a, const Offer& b) { return b < a; });
    groups_[group].candidates.resize(kept);
    for (size_t i = 0; i < kept; ++i) groups_[group].candidates[i] = ranked[i].partner;
    offers_.push(ranked[0]);
  }

  Merge merge(const Offer& offer, int32_t made) {
    Group &a = groups_[offer.group], &b = groups_[offer.partner], &both = groups_[made];
    const int32_t sign = offer.product == offer.strength ? 1 : -1;
    const double similarity = offer.strength / double(kLength * kLength);
    both.size = a.size + b.size;
    both.square = a.square + b.square + 2 * similarity * a.size * b.size;

    const double a_share = double(a.size) / both.size, b_share = double(sign * b.size) / both.size;
    const int16_t *a_mean = mean(offer.group), *b_mean = mean(offer.partner);
    both.mean.resize(vectors_.width);
    for (int32_t i = 0; i < vectors_.width; ++i) {
      both.mean[i] = int16_t(round_even(a_share * a_mean[i] + b_share * b_mean[i]));
    }
    both.candidates = std::move(a.candidates);
    both.candidates.insert(both.candidates.end(), b.candidates.begin(), b.candidates.end());

    a = Group{};
    b = Group{};
    parents_[offer.group] = parents_[offer.partner] = made;
    live_.push_back(made);
    --left_;
    return {offer.group, offer.partner, sign, both.size, similarity, both.square};
  }

  Units vectors_;
  bool absolute_;
  int64_t exact_below_;
  std::vector<Group> groups_;
  std::vector<int32_t> parents_;
  std::vector<int32_t> live_;  // every live group, and some that no longer are
  int64_t left_;
  std::priority_queue<Offer> offers_;
};

}  // namespace

std::vector<Merge> link(Units vectors, Shortlists neighbours, bool absolute, int64_t exact_below,
                        const Workers& workers) {
  if (vectors.count < 2) return {};
  return Linker(vectors, neighbours, absolute, exact_below).run(workers);
}

void best_groups(std::span<const Merge> merges, const double* gains, int32_t* labels,
                 float* signs) {
  const int64_t leaves = std::ssize(merges) + 1;
  std::vector<double> best(2 * leaves - 1);
  const auto best_within = [&](int64_t i) { return best[merges[i].a] + best[merges[i].b]; };
  for (int64_t i = 0; i < leaves - 1; ++i) best[leaves + i] = std::max(gains[i], best_within(i));

  std::vector<int32_t> label(best.size(), -1);
  std::vector<float> sign(best.size(), 1);
  int32_t picked = 0;
  for (int64_t i = leaves - 2; i >= 0; --i) {
    const int64_t group = leaves + i;
    if (label[group] < 0 && gains[i] > best_within(i)) {
      label[group] = picked++;
      sign[group] = 1;
    }
    label[merges[i].a] = label[merges[i].b] = label[group];
    sign[merges[i].a] = sign[group];
    sign[merges[i].b] = sign[group] * float(merges[i].sign);
  }
  std::copy_n(label.begin(), leaves, labels);
  std::copy_n(sign.begin(), leaves, signs);
}

}  // namespace mstknn::modules
