#include "forest/boruvka.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <limits>
#include <span>
#include <stdexcept>
#include <thread>
#include <utility>

namespace mstknn {
namespace {

constexpr Edge kNoEdge{std::numeric_limits<float>::infinity(), INT32_MAX, INT32_MAX, 0};
constexpr int64_t kBatchEntries = 256;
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
  const int64_t batch_rows = divide_up(kBatchEntries, q);
  workers.for_ranges(std::ssize(ids), rows_per_task(q), [&](Range range) {
    std::vector<Listing> batch(batch_rows * q);
    for (int64_t first = range.begin; first < range.end; first += batch_rows) {
      Listing* end = batch.data();
      for (int64_t row = first; row < std::min(first + batch_rows, range.end); ++row) {
        end = read_list(ids[row], {neighbors + row * q, size_t(q)}, distances + row * q, end);
      }
      for (const Listing& listing : between_trees({batch.data(), end})) weigh(listing);
    }
  });
}

inline Boruvka::Listing* Boruvka::read_list(int32_t node, std::span<const int32_t> neighbors,
                                            const float* distances, Listing* out) {
  if (inside_[node] == kWholeList) return out;
  const int32_t root = trees_.found_root(node);
  for (int32_t place = std::exchange(inside_[node], kWholeList); place < std::ssize(neighbors);
       ++place) {
    const int32_t other = neighbors[place];
    if (other < 0) continue;
    if (other >= nodes()) throw std::out_of_range("a list names a node that does not exist");
    trees_.prefetch(other);
    *out++ = {node, other, root, 0, place, distances[place]};
  }
  return out;
}

inline std::span<Boruvka::Listing> Boruvka::between_trees(std::span<Listing> listings) const {
  size_t kept = 0;
  for (Listing listing : listings) {
    listing.other_root = trees_.found_root(listing.other);
    __builtin_prefetch(&edges_[listing.other_root]);
    listings[kept] = listing;
    kept += listing.other_root != listing.root;  // without a branch to mispredict
  }
  return listings.first(kept);
}

inline void Boruvka::weigh(const Listing& listing) {
  const auto [node, other, root, other_root, place, distance] = listing;
  inside_[node] = uint8_t(std::min<int32_t>({inside_[node], place, kWholeList - 1}));
  if (distance > std::max(least_distance(root), least_distance(other_root))) return;
  const Edge edge{distance, std::min(node, other), std::max(node, other), place + 1};
  propose(root, edge);
  propose(other_root, edge);
}

bool Boruvka::merge(Workers& workers) {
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
  std::atomic<int> survivors = 0;  // Each set of trees that become one has one that gave up.
  for_roots([&](int32_t root, Edge& edge) {
    if (edge.rank == 0) {
      if (edge.a != kNoEdge.a && survivors.load(std::memory_order_relaxed) < 2) ++survivors;
      edge = kNoEdge;
      return;
    }
    trees_.link(root, edge.rank > 0 ? edge.b : edge.a);
    edge.rank = std::abs(edge.rank);
  });
  trees_.flatten(workers);
  return survivors > 1;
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
