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

MSTKNN_WITH_AVX2 void mix(const int16_t* a, double a_share, const int16_t* b, double b_share,
                          std::span<int16_t> mean) {
  for (size_t i = 0; i < mean.size(); ++i) {
    mean[i] = int16_t(round_even(a_share * a[i] + b_share * b[i]));
  }
}

class Linker {
 public:
  Linker(Units vectors, Shortlists neighbours, bool absolute, int64_t exact_below)
      : vectors_(vectors),
        absolute_(absolute),
        exact_below_(exact_below),
        groups_(2 * vectors.count - 1),
        means_(groups_.size()),
        parents_(groups_.size()),
        last_seen_(groups_.size()),
        live_(vectors.count),
        left_(vectors.count) {
    std::iota(parents_.begin(), parents_.end(), 0);
    std::iota(live_.begin(), live_.end(), 0);
    for (int64_t row = 0; row < vectors.count; ++row) {
      means_[row] = vectors[row];
      const std::span list(neighbours.entries + row * neighbours.length, neighbours.length);
      groups_[row].candidates.reserve(list.size());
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

  // Makes a group's offer, and keeps its best candidates.
  void look(int32_t group) {
    if (left_ < 2) return;
    std::vector<int32_t>& candidates = groups_[group].candidates;
    const bool is_exact = left_ <= exact_below_;
    others_.clear();
    last_seen_[group] = ++looks_;
    for (const int32_t candidate : candidates) {
      const int32_t other = root(candidate);
      if (std::exchange(last_seen_[other], looks_) != looks_) others_.push_back(other);
    }
    if (others_.empty() || is_exact) {
      std::erase_if(live_, [&](int32_t other) { return !is_live(other); });
      others_ = live_;
      std::erase(others_, group);
    }

    const size_t count = others_.size();
    others_means_.resize(count);
    products_.resize(count);
    for (size_t i = 0; i < count; ++i) others_means_[i] = means_[others_[i]];
    kernel_.with_each(means_[group], others_means_.data(), count, vectors_.width, products_.data());
    const auto offer = [&](size_t i) {
      return Offer{absolute_ ? std::abs(products_[i]) : products_[i], products_[i], group,
                   others_[i]};
    };
    Offer best = offer(0);
    for (size_t i = 1; i < count; ++i) best = std::max(best, offer(i));
    offers_.push(best);

    if (is_exact) {
      candidates.clear();
    } else if (count <= kMaxCandidates) {
      candidates = others_;
    } else {
      std::vector<Offer> ranked(count);
      for (size_t i = 0; i < count; ++i) ranked[i] = offer(i);
      std::nth_element(ranked.begin(), ranked.end() - kMaxCandidates, ranked.end());
      candidates.resize(kMaxCandidates);
      for (size_t i = 0; i < kMaxCandidates; ++i) candidates[i] = ranked[count - 1 - i].partner;
    }
  }

  Merge merge(const Offer& offer, int32_t made) {
    Group &a = groups_[offer.group], &b = groups_[offer.partner], &both = groups_[made];
    const int32_t sign = offer.product == offer.strength ? 1 : -1;
    const double similarity = offer.strength / double(kLength * kLength);
    both.size = a.size + b.size;
    both.square = a.square + b.square + 2 * similarity * a.size * b.size;

    const double a_share = double(a.size) / both.size, b_share = double(sign * b.size) / both.size;
    both.mean.resize(vectors_.width);
    mix(means_[offer.group], a_share, means_[offer.partner], b_share, both.mean);
    means_[made] = both.mean.data();
    both.candidates = std::move(a.candidates);
    both.candidates.insert(both.candidates.end(), b.candidates.begin(), b.candidates.end());

    a = Group{};
    b = Group{};
    parents_[offer.group] = parents_[offer.partner] = made;
    live_.push_back(made);
    --left_;
    return {offer.group, offer.partner, sign, both.size, similarity, both.square};
  }

  const Products& kernel_ = usable_products().front();
  Units vectors_;
  bool absolute_;
  int64_t exact_below_;
  std::vector<Group> groups_;
  std::vector<const int16_t*> means_;
  std::vector<int32_t> parents_;
  std::vector<int64_t> last_seen_;  // the number of the last look that met each group
  std::vector<int32_t> live_;       // every live group, and some that no longer are
  int64_t left_;
  int64_t looks_ = 0;
  std::priority_queue<Offer> offers_;
  std::vector<int32_t> others_, products_;  // working space of a look
  std::vector<const int16_t*> others_means_;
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
