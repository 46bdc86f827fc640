#include "cut/cut.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>

namespace mstknn {
namespace {

// L in the rule, for a component of that many nodes.
int32_t log_size(int64_t size) { return int32_t(std::log(double(size))); }

}  // namespace

Cut::Cut(int64_t nodes) : sets_(nodes), has_edge_(nodes) { links_.reserve(nodes / 2); }

void Cut::add(int64_t count, const int32_t* a, const int32_t* b, const int32_t* ranks,
              Workers& workers) {
  for (int64_t i = 0; i < count; ++i) {
    if (a[i] < 0 || a[i] >= b[i] || b[i] >= nodes() || ranks[i] < 1) {
      throw std::invalid_argument("the forest holds an impossible edge");
    }
    if (ranks[i] > 1) links_.push_back({a[i], b[i], ranks[i]});
  }
  workers.for_ranges(count, rows_per_task(2), [&](Range range) {
    for (int64_t i = range.begin; i < range.end; ++i) {
      if (i + 16 < range.end) sets_.prefetch(a[i + 16]), sets_.prefetch(b[i + 16]);
      __atomic_store_n(&has_edge_[a[i]], true, __ATOMIC_RELAXED);
      __atomic_store_n(&has_edge_[b[i]], true, __ATOMIC_RELAXED);
      if (ranks[i] == 1) sets_.unite_under_least(a[i], b[i]);
    }
  });
}

// Numbers the atoms by smallest node, which is their root, and restates the links between them.
void Cut::contract(int32_t* atoms, Workers& workers) {
  sets_.flatten(workers);
  int32_t count = 0;
  for (int32_t node = 0; node < nodes(); ++node) {
    atoms[node] = has_edge_[node] ? count : -1;
    count += has_edge_[node] && sets_.is_root(node);
  }
  sizes_.resize(count);
  workers.for_ranges(nodes(), rows_per_task(1), [&](Range range) {
    for (auto node = int32_t(range.begin); node < range.end; ++node) {
      if (!sets_.is_root(node)) atoms[node] = atoms[sets_.found_root(node)];
      if (has_edge_[node]) __atomic_fetch_add(&sizes_[atoms[node]], 1, __ATOMIC_RELAXED);
    }
  });
  workers.for_ranges(std::ssize(links_), rows_per_task(1), [&](Range range) {
    for (Link& link : std::span(links_).subspan(range.begin, range.size())) {
      link = {atoms[link.a], atoms[link.b], link.rank};
    }
  });
  sets_ = DisjointSets(count);
}

void Cut::join(const Link& link) {
  const int32_t size = sizes_[sets_.find(link.a)] + sizes_[sets_.find(link.b)];
  sets_.unite(link.a, link.b);
  sizes_[sets_.find(link.a)] = size;
}

void Cut::join_if(Workers& workers, auto wanted) {
  for (int64_t i = 0; i < std::ssize(links_); ++i) {
    workers.poll_at(i);
    if (wanted(links_[i])) join(links_[i]);
  }
}

// The rule only ever removes a component's highest ranks, and stops where the top rank is 1, or is
// L in a component of at most `split_above` nodes. No part that it passes over, by removing several
// ranks at once, could stop it, since a part's L is no larger. So a cluster is the largest such
// component around an atom, and those are found from below, by adding one rank after another.
void Cut::apply_rule(double split_above, Workers& workers) {
  const auto atoms = int32_t(sizes_.size());
  std::vector<int32_t> atom_sizes = sizes_;
  std::vector<int8_t> top_ranks(atoms, 1);  // of each atom's cluster so far
  for (int8_t rank = 2; rank <= log_size(nodes()) && std::exp(rank) <= split_above; ++rank) {
    join_if(workers, [&](const Link& link) { return link.rank == rank; });
    for (const Link& link : links_) {
      if (link.rank != rank) continue;
      const int32_t root = sets_.find(link.a);
      if (sizes_[root] <= split_above && log_size(sizes_[root]) == rank) top_ranks[root] = rank;
    }
    for (int32_t atom = 0; atom < atoms; ++atom) {
      workers.poll_at(atom);
      if (top_ranks[sets_.find(atom)] == rank) top_ranks[atom] = rank;
    }
  }
  sets_ = DisjointSets(atoms);
  sizes_ = std::move(atom_sizes);
  join_if(workers, [&](const Link& link) { return link.rank <= top_ranks[link.a]; });
}

void Cut::label(const CutRule& rule, int32_t* labels, Workers& workers) && {
  contract(labels, workers);
  if (rule.k > 0) {
    join_if(workers, [&](const Link& link) { return link.rank <= rule.k; });
  } else {
    apply_rule(rule.split_above, workers);
  }

  join_if(workers, [&](const Link& link) {
    if (rule.min_size <= 1) return false;
    const int32_t a = sets_.find(link.a), b = sets_.find(link.b);
    return a != b && std::min(sizes_[a], sizes_[b]) < rule.min_size;
  });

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
