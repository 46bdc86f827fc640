#include "analyses/comparison/kernels.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

namespace mstknn::comparison {
namespace {

// A set of vertices with a bit for each, laid out as a row of `Graph::mates`.
class VertexSet {
 public:
  VertexSet(const Graph& graph, const Vertices& vertices) : words_(graph.words()) {
    for (const int32_t vertex : vertices) words_[vertex / 64] |= bit(vertex);
  }

  bool has(int32_t vertex) const { return words_[vertex / 64] & bit(vertex); }
  void remove(int32_t vertex) { words_[vertex / 64] &= ~bit(vertex); }

  // Visits the members that a vertex has a positive edge to. `visit` may remove the one it gets.
  template <class Visit>
  void each_mate(const Graph& graph, int32_t vertex, Visit visit) const {
    const uint64_t* mates = graph.mates + vertex * graph.words();
    for (int32_t word = 0; word < std::ssize(words_); ++word) {
      for (uint64_t bits = mates[word] & words_[word]; bits; bits &= bits - 1) {
        visit(64 * word + std::countr_zero(bits));
      }
    }
  }

 private:
  static uint64_t bit(int32_t vertex) { return uint64_t{1} << vertex % 64; }

  std::vector<uint64_t> words_;
};

// The parts that positive edges hold together, each in ascending order.
std::vector<Vertices> components(const Graph& graph, const Vertices& vertices) {
  std::vector<Vertices> parts;
  VertexSet unseen(graph, vertices);
  for (auto start = vertices.rbegin(); start != vertices.rend(); ++start) {
    if (!unseen.has(*start)) continue;
    Vertices part;
    const auto reach = [&](int32_t vertex) {
      unseen.remove(vertex);
      part.push_back(vertex);
    };
    reach(*start);
    for (size_t next = 0; next < part.size(); ++next) unseen.each_mate(graph, part[next], reach);
    std::ranges::sort(part);
    parts.push_back(std::move(part));
  }
  return parts;
}

// Each vertex's positive weight. The least of every run of them is kept, to find the weakest soon.
class Degrees {
 public:
  explicit Degrees(int64_t size)
      : least_(size / kRun + 1, kNone), all_(kRun * least_.size(), kNone) {}

  int64_t of(int32_t vertex) const { return all_[vertex]; }
  void lower(int32_t vertex, int64_t degree) {
    all_[vertex] = degree;
    least_[vertex / kRun] = std::min(least_[vertex / kRun], degree);
  }
  void remove(int32_t vertex) {
    all_[vertex] = kNone;
    least_[vertex / kRun] = all_[weakest_in(vertex / kRun)];
  }
  // Of equally weak vertices, the first.
  int32_t weakest() const { return weakest_in(std::ranges::min_element(least_) - least_.begin()); }

 private:
  static constexpr int64_t kRun = 128, kNone = std::numeric_limits<int64_t>::max();

  int32_t weakest_in(int64_t run) const {
    const auto first = all_.begin() + run * kRun;
    return int32_t(std::min_element(first, first + kRun) - all_.begin());
  }

  std::vector<int64_t> least_, all_;
};

// Removes the vertex of least positive weight for as long as its total weight is not positive and
// more than `size` are left. That vertex is usually the minimum cut, at a fraction of its cost.
Vertices screen(const Graph& graph, Vertices& members, int32_t size) {
  Vertices shed;
  if (std::ssize(members) <= size) return shed;
  VertexSet left(graph, members);
  Degrees degrees(graph.weights.size);
  for (const int32_t vertex : members) {
    int64_t sum = 0;
    left.each_mate(graph, vertex, [&](int32_t mate) { sum += graph.weights.row(vertex)[mate]; });
    degrees.lower(vertex, sum);
  }
  while (std::ssize(members) > size) {
    const int32_t weakest = degrees.weakest();
    const int16_t* row = graph.weights.row(weakest);
    int64_t total = degrees.of(weakest);  // A few negative edges usually outweigh it.
    for (auto other = members.begin(); total > 0 && other != members.end(); ++other) {
      total += std::min<int16_t>(row[*other], 0);
    }
    if (total > 0) break;
    shed.push_back(weakest);
    members.erase(std::ranges::lower_bound(members, weakest));
    left.remove(weakest);
    degrees.remove(weakest);
    left.each_mate(graph, weakest,
                   [&](int32_t mate) { degrees.lower(mate, degrees.of(mate) - row[mate]); });
  }
  std::ranges::sort(shed);
  return shed;
}

int64_t weight_across(const Weights& weights, const Cut& cut) {
  int64_t sum = 0;
  for (const int32_t a : cut.first) {
    for (const int32_t b : cut.second) sum += weights.row(a)[b];
  }
  return sum;
}

}  // namespace

std::vector<Vertices> find_kernels(const Graph& graph, const Vertices& vertices, int32_t min_size,
                                   int32_t screen_above, const Workers& workers) {
  const Weights& weights = graph.weights;
  std::vector<Vertices> kernels, waiting, postponed;
  const auto enqueue = [&](const Vertices& set) {
    for (Vertices& part : components(graph, set)) {
      if (std::ssize(part) >= min_size) waiting.push_back(std::move(part));
    }
  };
  enqueue(vertices);
  while (!waiting.empty() || (kernels.empty() && !postponed.empty())) {
    workers.poll();
    if (waiting.empty()) {
      for (const Vertices& set : std::exchange(postponed, {})) enqueue(set);
      continue;
    }
    Vertices members = std::move(waiting.back());
    waiting.pop_back();
    if (Vertices shed = screen(graph, members, screen_above); !shed.empty()) {
      postponed.push_back(std::move(shed));
      enqueue(members);
    } else if (Cut cut = minimum_cut(weights, members, workers); weight_across(weights, cut) > 0) {
      kernels.push_back(std::move(members));
    } else {
      enqueue(cut.first);
      enqueue(cut.second);
    }
  }
  return kernels;
}

}  // namespace mstknn::comparison
