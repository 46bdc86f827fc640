#include "cut/cut.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace mstknn {
namespace {

constexpr int64_t kPollEvery = 1 << 20;
constexpr int32_t kSettled = 0;

// The highest rank that a component keeps, or kSettled if it is a cluster.
int32_t rank_limit(int32_t size, int32_t top_rank, double split_above) {
  const int32_t log_size = std::max(int32_t(std::log(double(size))), 1);
  if (top_rank > log_size) return log_size;
  if (top_rank > 1 && (top_rank < log_size || size > split_above)) return top_rank - 1;
  return kSettled;
}

}  // namespace

Cut::Cut(int64_t nodes) : sets_(nodes), has_edge_(nodes) { links_.reserve(nodes / 2); }

void Cut::add(int64_t count, const int32_t* a, const int32_t* b, const int32_t* ranks) {
  for (int64_t i = 0; i < count; ++i) {
    if (a[i] < 0 || a[i] >= b[i] || b[i] >= nodes() || ranks[i] < 1) {
      throw std::invalid_argument("the forest holds an impossible edge");
    }
  }
  for (int64_t i = 0; i < count; ++i) {
    if (i + 16 < count) sets_.prefetch(a[i + 16]), sets_.prefetch(b[i + 16]);
    has_edge_[a[i]] = has_edge_[b[i]] = true;
    ranks[i] == 1 ? sets_.unite(a[i], b[i]) : links_.push_back({a[i], b[i], ranks[i]});
  }
}

// Numbers the atoms by smallest node, and restates the links between them.
void Cut::contract(int32_t* atoms, Workers& workers) {
  std::fill_n(atoms, nodes(), -1);
  sizes_.reserve(links_.size() + 1);
  for (int32_t node = 0; node < nodes(); ++node) {
    if (node % kPollEvery == 0) workers.poll();
    if (!has_edge_[node]) continue;
    const int32_t root = sets_.find(node);
    if (atoms[root] < 0) {
      atoms[root] = int32_t(sizes_.size());
      sizes_.push_back(sets_.size(root));
    }
    atoms[node] = atoms[root];
  }
  for (Link& link : links_) link = {atoms[link.a], atoms[link.b], link.rank};
  sets_ = DisjointSets(std::ssize(sizes_));
}

void Cut::join(const Link& link) {
  const int32_t size = sizes_[sets_.find(link.a)] + sizes_[sets_.find(link.b)];
  sets_.unite(link.a, link.b);
  sizes_[sets_.find(link.a)] = size;
}

// Each round rebuilds the unsettled components from the links within their limit. Limits only
// fall, so a removed link stays removed.
void Cut::apply_rule(double split_above, Workers& workers) {
  const auto atoms = int32_t(sizes_.size());
  const std::vector<int32_t> atom_sizes = sizes_;
  std::vector<int32_t> limits(atoms, INT32_MAX), top_ranks(atoms);
  const auto for_kept_links = [&](auto action) {
    for (size_t i = 0; i < links_.size(); ++i) {
      if (i % kPollEvery == 0) workers.poll();
      if (links_[i].rank <= limits[links_[i].a]) action(links_[i]);
    }
  };
  const auto for_unsettled_atoms = [&](auto action) {
    for (int32_t atom = 0; atom < atoms; ++atom) {
      if (limits[atom] != kSettled) action(atom);
    }
  };

  while (std::ranges::count(limits, kSettled) < atoms) {
    for_unsettled_atoms([&](int32_t atom) {
      sets_.isolate(atom);
      sizes_[atom] = atom_sizes[atom];
      top_ranks[atom] = 1;
    });
    for_kept_links([&](const Link& link) {
      const int32_t top = std::max(top_ranks[sets_.find(link.a)], top_ranks[sets_.find(link.b)]);
      join(link);
      top_ranks[sets_.find(link.a)] = std::max(top, link.rank);
    });
    for_unsettled_atoms([&](int32_t atom) {
      if (sets_.is_root(atom))
        limits[atom] = rank_limit(sizes_[atom], top_ranks[atom], split_above);
    });
    for_unsettled_atoms([&](int32_t atom) { limits[atom] = limits[sets_.find(atom)]; });
  }
}

void Cut::label(const CutRule& rule, int32_t* labels, Workers& workers) && {
  contract(labels, workers);
  if (rule.k > 0) {
    for (const Link& link : links_) {
      if (link.rank <= rule.k) join(link);
    }
  } else {
    apply_rule(rule.split_above, workers);
  }

  for (const Link& link : links_) {
    const int32_t a = sets_.find(link.a), b = sets_.find(link.b);
    if (a != b && std::min(sizes_[a], sizes_[b]) < rule.min_size) join(link);
  }

  // Atoms are in order of smallest node, so clusters that are numbered as they appear are too.
  std::vector<int32_t> clusters(sizes_.size(), -1);
  int32_t count = 0;
  for (int32_t atom = 0; atom < std::ssize(clusters); ++atom) {
    int32_t& cluster = clusters[sets_.find(atom)];
    if (cluster < 0) cluster = count++;
    clusters[atom] = cluster;
  }
  workers.for_ranges(nodes(), rows_per_task(1), [&](Range range) {
    for (int64_t node = range.begin; node < range.end; ++node) {
      if (labels[node] >= 0) labels[node] = clusters[labels[node]];
    }
  });
}

}  // namespace mstknn
