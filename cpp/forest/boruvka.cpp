#include "forest/boruvka.h"

#include <algorithm>
#include <limits>
#include <stdexcept>

namespace mstknn {
namespace {

constexpr Edge kNoEdge{std::numeric_limits<float>::infinity(), INT32_MAX, INT32_MAX, 0};
constexpr int64_t kPollEvery = 1 << 20;

bool exists(const Edge& edge) { return edge.rank > 0; }

}  // namespace

Boruvka::Boruvka(int64_t nodes) : trees_(nodes), edges_(nodes, kNoEdge), inside_(nodes) {}

// Distances are read without the lock, atomically: nearly every proposal fails on that alone.
inline void Boruvka::propose(int32_t root, const Edge& edge) {
  Edge& least = edges_[root];
  float distance;
  __atomic_load(&least.distance, &distance, __ATOMIC_RELAXED);
  if (edge.distance > distance) return;
  const std::lock_guard lock(stripes_[root % stripes_.size()].mutex);
  if (!(edge < least)) return;
  distance = edge.distance;
  __atomic_store(&least.distance, &distance, __ATOMIC_RELAXED);
  least.a = edge.a, least.b = edge.b, least.rank = edge.rank;
}

void Boruvka::scan(int64_t first, int64_t count, int32_t q, const int32_t* neighbors,
                   const float* distances, Workers& workers) {
  const int64_t nodes = std::ssize(edges_);
  if (first < 0 || first + count > nodes) throw std::out_of_range("rows beyond the last node");
  workers.for_ranges(count, rows_per_task(q), [&](Range range) {
    // Edges that leave their tree are collected first, so that their cache misses overlap.
    struct Crossing {
      int32_t row, place, root, other_root;
    };
    constexpr size_t kBatch = 256;
    std::vector<Crossing> crossings(kBatch + q);
    size_t pending = 0;
    for (int64_t row = range.begin; row < range.end; ++row) {
      const auto node = int32_t(first + row);
      if (!inside_[node]) {
        const int32_t root = trees_.found_root(node);
        const size_t before = pending;
        for (int32_t place = 0; place < q; ++place) {
          const int32_t other = neighbors[row * q + place];
          if (other >= nodes) throw std::out_of_range("a list names a node that does not exist");
          const int32_t other_root = trees_.found_root(other < 0 ? node : other);
          __builtin_prefetch(&edges_[other_root]);
          crossings[pending] = {int32_t(row), place, root, other_root};
          pending += other_root != root;
        }
        inside_[node] = pending == before;
      }
      if (pending < kBatch && row + 1 < range.end) continue;
      for (size_t i = 0; i < pending; ++i) {
        const Crossing& crossing = crossings[i];
        const int64_t entry = int64_t(crossing.row) * q + crossing.place;
        const int32_t a = int32_t(first + crossing.row), b = neighbors[entry];
        const Edge edge{distances[entry], std::min(a, b), std::max(a, b), crossing.place + 1};
        propose(crossing.root, edge);
        propose(crossing.other_root, edge);
      }
      pending = 0;
    }
  });
}

bool Boruvka::needs(int64_t first, int64_t count) const {
  if (first < 0 || first + count > std::ssize(inside_)) throw std::out_of_range("no such rows");
  return std::count(inside_.begin() + first, inside_.begin() + first + count, 0) > 0;
}

int64_t Boruvka::merge(Workers& workers) {
  const int64_t nodes = std::ssize(edges_);
  int64_t added = 0;
  for (int32_t root = 0; root < nodes; ++root) {
    if (root % kPollEvery == 0) workers.poll();
    if (!trees_.is_root(root) || !exists(edges_[root])) continue;
    const int32_t a = trees_.find(edges_[root].a), b = trees_.find(edges_[root].b);
    if (a == b) {
      edges_[root] = kNoEdge;  // the other tree chose the same edge, and came first
    } else {
      trees_.attach(root, a == root ? b : a);
      ++added;
    }
  }
  for (int32_t node = 0; node < nodes; ++node) {
    if (node % kPollEvery == 0) workers.poll();
    trees_.find(node);
  }
  return added;
}

std::vector<Edge> Boruvka::finish(Workers& workers) && {
  trees_ = DisjointSets(0);
  inside_ = std::vector<uint8_t>();
  std::vector<Edge> edges = std::move(edges_);
  std::erase_if(edges, [](const Edge& edge) { return !exists(edge); });
  workers.divide({0, std::ssize(edges)}, [&](Range range) {
    const auto begin = edges.begin() + range.begin, end = edges.begin() + range.end;
    if (range.size() <= 1 << 14) {
      std::sort(begin, end);
      return range.end;
    }
    // Edges are distinct, so the median of a sample leaves some on either side.
    std::array<Edge, 63> sample;
    for (int i = 0; i < std::ssize(sample); ++i) sample[i] = begin[range.size() / 63 * i];
    std::ranges::nth_element(sample, sample.begin() + 31, std::less{});
    const auto middle = std::partition(begin, end, [&](const Edge& edge) {
      workers.checkpoint();
      return edge < sample[31];
    });
    return int64_t(middle - edges.begin());
  });
  return edges;
}

}  // namespace mstknn
