// One thread's share of a sweep. Compiled once for each `Isa`, so it has no guard.

#define MSTKNN_LANEWISE MSTKNN_INLINE
// clang-format off
#include "screen/kernels/lanes.h"
#include "screen/kernels/sort.h"
#include "screen/kernels/ranks.h"
#include "screen/kernels/bounds.h"
#include "screen/kernels/tally.h"
// clang-format on

class Sweeper {
 public:
  Sweeper(const Sweep& sweep, const Request& request, Findings& findings)
      : sweep_(sweep),
        statistic_(sweep.statistic),
        request_(request),
        findings_(findings),
        denominator_(statistic_.denominator()),
        axes_(statistic_.axes()),
        scorer_(statistic_),
        ranks_(statistic_),
        tally_(sweep, request.tail, ranks_, scorer_),
        fold_strengths_(sweep.folds.count),
        fold_errors_(sweep.folds.count) {}

  // A batch has consecutive right rows, which stay loaded for all the left ones.
  void add_all(const Task& task, const Workers& workers) {
    const Numbering& numbering = statistic_.nodes.numbering;
    for (int64_t first = task.rights.begin; first < task.rights.end; first += kLanes) {
      const Range rights{first, std::min(first + kLanes, task.rights.end)};
      rights_.resize(rights.size());
      std::iota(rights_.begin(), rights_.end(), int32_t(first));
      bool is_loaded = false;
      for (int64_t left = task.lefts.begin; left < task.lefts.end; ++left) {
        const Range partners = task.partners(numbering, request_.ids, left, rights);
        if (partners.size() <= 0) continue;
        if (!std::exchange(is_loaded, true)) load_rights(task.op);
        workers.checkpoint();
        add_batch(task, left, (1u << (partners.end - first)) - (1u << (partners.begin - first)));
      }
    }
  }

  // Marks are usually sparse, so a batch gathers the marked right rows of a left one.
  void add_marked(const Task& task, const Workers& workers) {
    const Numbering& numbering = statistic_.nodes.numbering;
    for (int64_t left = task.lefts.begin; left < task.lefts.end; ++left) {
      const Range partners = task.partners(numbering, request_.ids, left, task.rights);
      const int64_t first_mark = task.origin(numbering, left) - request_.ids.begin;
      for (int64_t right = partners.begin; right < partners.end;) {
        for (rights_.clear(); right < partners.end && rights_.size() < kLanes; ++right) {
          if (request_.marks[first_mark + right]) rights_.push_back(int32_t(right));
        }
        if (rights_.empty()) break;
        load_rights(task.op);
        workers.checkpoint();
        add_batch(task, left, (1u << rights_.size()) - 1);
      }
    }
  }

 private:
  void load_rights(Operator op) {
    ranks_.load_rights(rights_);
    tally_.load_rights(rights_, op);
    for (size_t lane = 0; lane < rights_.size(); ++lane) {
      right_parts_[lane] = float(sweep_.parts[rights_[lane]]);
    }
  }

  void add_batch(const Task& task, int64_t left, Lanes live) {
    const Operator op = task.op;
    origin_ = task.origin(statistic_.nodes.numbering, left);
    live &= ~dead_among(live & ranks_.generate(left, op));
    ranks_.rank(live);

    const auto [square, peak, product, explained] = measure();
    const Bounds bounds(denominator_, square, explained, ranks_.doubt);
    live &= ~dead_among(live & ~lanes_where(bounds.unexplained > 0));
    findings_.live += std::popcount(live);

    offer(kByStrength, live, bounds, magnitude(product), splat(floor_of(kByStrength)));
    if (op != Operator::kNone) {
      const Floats part = larger(splat(float(sweep_.parts[left])), right_parts_);
      offer(kByGain, live, bounds, magnitude(product), strength_for_gain(floor_of(kByGain), part));
    }
    if (sweep_.folds.count > 0) offer_to_folds(live);
    if (sweep_.shuffles.count > 0) tally_.add(live, bounds, peak);
  }

  struct Measures {
    Floats square, peak;  // of a vector, and its largest magnitude
    Floats product;       // with the target
    Floats explained;     // the sum of the squares of its products with the basis
  };

  MSTKNN_NOINLINE Measures measure() const {
    Floats square{}, product{}, explained{};
    Ints peak{};  // Floats that are not negative compare as their bits do, which is faster.
    const int samples = statistic_.samples();
    const Floats* vectors = ranks_.vectors.data();
    for (int i = 0; i < samples; ++i) {
      square += vectors[i] * vectors[i];
      product += vectors[i] * axes_[i];
      peak = larger(peak, Ints(magnitude(vectors[i])));
    }
    for (int64_t k = 1; k <= statistic_.basis.count; ++k) {
      Floats along{};
      for (int i = 0; i < samples; ++i) along += vectors[i] * axes_[k * samples + i];
      explained += along * along;
    }
    return {square, Floats(peak), product, explained};
  }

  Lanes dead_among(Lanes lanes) {
    Lanes dead = 0;
    while (lanes) {
      const int lane = pop_lowest(lanes);
      if (!scorer_.take(ranks_.recipe(lane))) dead |= 1u << lane;
    }
    return dead;
  }

  float floor_of(int list) const { return float(request_.floors[list]); }

  MSTKNN_INLINE void offer(int list, Lanes live, const Bounds& bounds, Floats size, Floats floor) {
    Lanes possible = live & lanes_where(size >= bounds.least_product(floor));
    if (request_.is_counting) {
      const Lanes sure = possible & lanes_where(size > bounds.sure_product(floor));
      findings_.counted[list] += std::popcount(sure);
      possible &= ~sure;
    }
    add_to(list, possible);
  }

  void offer_to_folds(Lanes live) {
    ranks_.score_folds(sweep_.folds, fold_strengths_.data(), fold_errors_.data());
    for (int fold = 0; fold < sweep_.folds.count; ++fold) {
      const Floats most = magnitude(fold_strengths_[fold]) + fold_errors_[fold];
      const float floor = floor_of(kByFold + fold) - denominator_.rounding;
      add_to(kByFold + fold, live & lanes_where(most >= floor));
    }
  }

  void add_to(int list, Lanes lanes) {
    while (lanes) findings_.listed[list].push_back(origin_ + rights_[pop_lowest(lanes)]);
  }

  const Sweep& sweep_;
  const Statistic& statistic_;
  const Request& request_;
  Findings& findings_;
  const Denominator denominator_;
  const std::vector<float> axes_;
  Scorer scorer_;
  Ranks ranks_;
  Tally tally_;
  Aligned<Floats> fold_strengths_, fold_errors_;
  Floats right_parts_{};
  std::vector<int32_t> rights_;  // the right row of each lane
  int64_t origin_ = 0;           // the id of a lane's node, less its right row
};

void sweep_tasks(const Sweep& sweep, const Request& request, Tasks& tasks, Findings& findings,
                 const Workers& workers) {
  Sweeper sweeper(sweep, request, findings);
  while (const Task* task = tasks.take()) {
    request.marks ? sweeper.add_marked(*task, workers) : sweeper.add_all(*task, workers);
  }
}
