#pragma once

// Selection: a warp's queries, their search radii, and pairs that wait for their true distance.

#include "kernels.h"
#include "kernels/mma.cuh"

namespace mstknn::gpu {

// Codes x and y are within a radius if  x.y - y.y / 2 - bar >= 0,  where the query's *bar* is
// (x.x - radius^2) / 2. Every term is rounded in the pair's favour. Half the squared distance of
// two codes is always below kFarthest, and sums of these terms stay within int32.
constexpr int32_t kFarthest = 1'000'000'000;

// Appends a margin's sign to a record of the pairs that missed. After 32 margins, the first is in
// the highest bit.
MSTKNN_DEVICE uint32_t note_miss(uint32_t misses, int32_t margin) {
  return __funnelshift_l(uint32_t(margin), misses, 1);
}

// A thread for each.
__global__ void clear_entries(const __grid_constant__ Entries entries) {
  if (thread_in_grid() < entries.count) entries.first[thread_in_grid()] = kEmptyEntry;
}

struct Pair {
  int32_t query;  // counted from the warp's first
  int32_t reference;
};

// A warp's share of shared memory.
template <int kQueries>
struct Selection {
  float search_radii[kQueries];  // without the reference's residual
  Pair waiting[2 * kWarp];  // under kWarp are left after any call, and one round adds at most kWarp
};

// Serves kQueries consecutive queries. kGroupLanes lanes share the product of each pair of vectors.
// Methods that are not const are for the whole warp to call.
template <int kQueries, int kGroupLanes>
class Selector {
 public:
  MSTKNN_DEVICE Selector(const Sweep& sweep, int64_t first, Selection<kQueries>& shared)
      : sweep_(sweep), first_(first), shared_(shared) {
    for (int query = lane(); query < kQueries; query += kWarp) {
      if (first + query < sweep.queries.size) {
        update_search_radius(query);
      } else {
        shared.search_radii[query] = -float(kFarthest);
      }
    }
    __syncwarp();
  }

  // Negative for the spare places of the last cell.
  MSTKNN_DEVICE float search_radius(int query, const Cell& references) const {
    return shared_.search_radii[query] + references.residual;
  }

  MSTKNN_DEVICE int32_t bar(int query, const Cell& references) const {
    const float length = search_radius(query, references);
    const auto allowance = int32_t(fminf(length * length * 0.5f + 1, float(kFarthest)));
    return length < 0 ? kFarthest : sweep_.queries.half_squares[first_ + query] - allowance;
  }

  MSTKNN_DEVICE int waiting() const { return waiting_; }

  // Takes pair_at(i) wherever margin i, of the 32 that the lane noted, was not a miss. Pairs are
  // rescored as soon as there is one for each lane, so no number of them can overflow.
  template <class PairAt>
  MSTKNN_DEVICE void take(uint32_t misses, PairAt pair_at) {
    uint32_t hits = __brev(~misses);
    while (const uint32_t givers = vote(hits != 0)) {
      if (hits != 0) shared_.waiting[waiting_ + place_among(givers)] = pair_at(pop_bit(hits));
      waiting_ += __popc(givers);
      if (waiting_ >= kWarp) rescore();
    }
  }

  // Rescores the last pairs to come, up to one for each lane.
  MSTKNN_DEVICE void rescore() {
    constexpr int kGroups = kWarp / kGroupLanes;
    const int count = min(waiting_, kWarp), group = lane() / kGroupLanes,
              member = lane() % kGroupLanes;
    waiting_ -= count;
    const Pair* pairs = shared_.waiting + waiting_;
    __syncwarp();

    // In turn i, each group of lanes works on the pair of its member i.
    Pair own{-1, -1};
    int64_t own_dot = 0;
    for (int turn = 0; turn * kGroups < count; ++turn) {
      const int index = turn * kGroups + group;
      const bool real = index < count && pairs[index].reference < sweep_.references.size;
      const int64_t dot = sum_over<kGroupLanes>(real ? share_of_dot(pairs[index], member) : 0);
      if (real && turn == member) own = pairs[index], own_dot = dot;
    }
    deliver(own.query, own.query < 0 ? kEmptyEntry : hopeful_entry(own, own_dot));
  }

 private:
  struct alignas(16) Four {
    int32_t entry[4];
  };

  MSTKNN_DEVICE void update_search_radius(int query) const {
    const int64_t node = first_ + query;
    shared_.search_radii[query] = search_radius_of(
        sweep_.lists.last(node), sweep_.queries.residuals[node], sweep_.queries.shape);
  }

  MSTKNN_DEVICE int64_t share_of_dot(Pair pair, int member) const {
    const int fours = sweep_.queries.samples / 4;
    const Four* left = reinterpret_cast<const Four*>(sweep_.queries.vectors);
    const Four* right = reinterpret_cast<const Four*>(sweep_.references.vectors);
    left += (first_ + pair.query) * fours;
    right += int64_t(pair.reference) * fours;
    int64_t dot = 0;
#pragma unroll 4
    for (int i = member; i < fours; i += kGroupLanes) {
      const Four a = left[i], b = right[i];
      dot += exact_dot(a.entry, b.entry, 4);
    }
    return dot;
  }

  // The pair's entry, or an empty one if the list has no use for it.
  MSTKNN_DEVICE Entry hopeful_entry(Pair pair, int64_t dot) const {
    const BlockView &queries = sweep_.queries, &references = sweep_.references;
    const int64_t node = first_ + pair.query;
    const int32_t id = references.ids[pair.reference];
    const Entry entry = make_entry(distance(double(dot), queries.squares[node],
                                            references.squares[pair.reference], sweep_.absolute),
                                   id);
    return id != queries.ids[node] && entry < sweep_.lists.last(node) ? entry : kEmptyEntry;
  }

  // Lanes with an entry for the same list take turns.
  MSTKNN_DEVICE void deliver(int query, Entry entry) {
    const bool hopeful = entry != kEmptyEntry;
    const int place = place_among(__match_any_sync(kAllLanes, hopeful ? query : -1));
    const int last_turn = warp_max(hopeful ? place : -1);
    __syncwarp();  // Votes and shuffles do not order memory: the reads above end here.
    for (int turn = 0; turn <= last_turn; ++turn) {
      if (hopeful && place == turn &&
          offer(sweep_.lists.of(first_ + query), sweep_.lists.q, entry)) {
        update_search_radius(query);
      }
      __syncwarp();
    }
  }

  const Sweep& sweep_;
  const int64_t first_;
  Selection<kQueries>& shared_;
  int waiting_ = 0;
};

}  // namespace mstknn::gpu
