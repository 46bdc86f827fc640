#include "forest/boruvka.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <limits>
#include <span>
#include <stdexcept>
#include <thread>

namespace mstknn {
namespace {

constexpr Edge kNoEdge{std::numeric_limits<float>::infinity(), INT32_MAX, INT32_MAX, 0};
constexpr int64_t kAhead = 2;  // rows, whose neighbours are prefetched
constexpr int32_t kLocked = -1;
constexpr uint8_t kWholeList = 255;

bool exists(const Edge& edge) { return edge.rank > 0; }

}  // namespace

Boruvka::Boruvka(int64_t nodes) : trees_(nodes), edges_(nodes, kNoEdge), inside_(nodes) {}

// Read without the lock, atomically: nearly every edge fails on its distance alone.
inline float Boruvka::least_distance(int32_t root) const {
  float distance;
  __atomic_load(&edges_[root].distance, &distance, __ATOMIC_RELAXED);
  return distance;
}

void Boruvka::propose(int32_t root, const Edge& edge) {
  if (edge.distance > least_distance(root)) return;
  Edge& least = edges_[root];
  // The rank doubles as a spin lock. Any other lock would be one more cache line to fight over.
  int32_t rank;
  while ((rank = __atomic_exchange_n(&least.rank, kLocked, __ATOMIC_ACQUIRE)) == kLocked) {
    std::this_thread::yield();
  }
  if (edge < Edge{least.distance, least.a, least.b, rank}) {
    float distance = edge.distance;
    __atomic_store(&least.distance, &distance, __ATOMIC_RELAXED);
    least.a = edge.a, least.b = edge.b, rank = edge.rank;
  }
  __atomic_store_n(&least.rank, rank, __ATOMIC_RELEASE);
}

void Boruvka::scan(std::span<const int32_t> ids, int32_t q, const int32_t* neighbors,
                   const float* distances, Workers& workers) {
  const int64_t nodes = std::ssize(edges_);
  const bool first_round = rounds_ == 0;  // Every node is still its own root.
  workers.for_ranges(std::ssize(ids), rows_per_task(q), [&](Range range) {
    for (int64_t row = range.begin; row < range.end; ++row) {
      const int32_t node = ids[row];
      if (row + kAhead < range.end && inside_[ids[row + kAhead]] != kWholeList) {
        const std::span list(neighbors + (row + kAhead) * q, q);
        for (const int32_t other : list.subspan(inside_[ids[row + kAhead]])) {
          if (other >= 0 && other < nodes)
            trees_.prefetch(other), __builtin_prefetch(&edges_[other * first_round]);
        }
      }
      if (inside_[node] == kWholeList) continue;
      const int32_t root = trees_.found_root(node);
      int32_t first_out = q;
      for (int32_t place = inside_[node]; place < q; ++place) {
        const int32_t other = neighbors[row * q + place];
        if (other < 0) continue;
        if (other >= nodes) throw std::out_of_range("a list names a node that does not exist");
        const int32_t other_root = trees_.found_root(other);
        const float distance = distances[row * q + place];
        first_out = std::min(first_out, other_root != root ? place : q);
        // One test, which seldom passes, so that the cache misses of many entries overlap.
        const float limit = std::max(least_distance(root), least_distance(other_root));
        if (__builtin_expect(int(other_root != root) + int(distance <= limit) < 2, true)) continue;
        const Edge edge{distance, std::min(node, other), std::max(node, other), place + 1};
        propose(root, edge);
        propose(other_root, edge);
      }
      inside_[node] = first_out == q ? kWholeList : uint8_t(std::min(first_out, kWholeList - 1));
    }
  });
}

bool Boruvka::merge(Workers& workers) {
  ++rounds_;
  const auto for_roots = [&](auto visit) {
    workers.for_ranges(nodes(), 4 * rows_per_task(1), [&](Range range) {
      for (auto root = int32_t(range.begin); root < range.end; ++root) {
        if (trees_.is_root(root)) visit(root, edges_[root]);
      }
    });
  };
  // Edges are totally ordered, so the only cycles are two trees that chose the same edge, of which
  // one gives it up. No tree changes yet: a negated rank notes that `a` is the end in the other.
  for_roots([&](int32_t root, Edge& edge) {
    if (!exists(edge)) return;
    const int32_t a = trees_.found_root(edge.a), other = a == root ? trees_.found_root(edge.b) : a;
    const bool gives_up = other < root && edges_[other].a == edge.a && edges_[other].b == edge.b;
    edge.rank *= gives_up ? 0 : a == root ? 1 : -1;
  });
  std::atomic<bool> joined = false;
  for_roots([&](int32_t root, Edge& edge) {
    if (edge.rank == 0) return void(edge = kNoEdge);
    trees_.link(root, edge.rank > 0 ? edge.b : edge.a);
    edge.rank = std::abs(edge.rank);
    if (!joined.load(std::memory_order_relaxed)) joined = true;
  });
  trees_.flatten(workers);
  return joined;
}

LargeVector<Edge> Boruvka::finish(Workers& workers) && {
  trees_ = DisjointSets(0);
  inside_ = std::vector<uint8_t>();
  LargeVector<Edge> edges = std::move(edges_);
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
