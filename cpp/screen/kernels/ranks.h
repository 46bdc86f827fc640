// The ranks of a batch of nodes: one left row with a right row in each lane. Part of body.h.
//
// A key holds a value, cut short, above the sample's place. Cutting never reverses an order, so the
// ranks are right but for values that it makes equal. Those get their mean rank, as ties do. How
// far that may be from the truth is known, and a lane where it is too far is mended from the true
// values.

class Ranks {
 public:
  explicit Ranks(const Statistic& statistic)
      : vectors(statistic.samples() + 3),
        statistic_(statistic),
        samples_(statistic.samples()),
        place_mask_(int(std::bit_ceil(unsigned(samples_))) - 1),
        // An error of a tenth of the standard error of a correlation lets few more nodes through.
        most_doubt_(float(0.01 * statistic.untied() / samples_)),
        rights_(int64_t(samples_) * kLanes),
        keys_(samples_ + room_to_sort(samples_)),
        starts_(samples_),
        spare_(samples_),
        values_(statistic.nodes.samples),
        sorted_(samples_ + 1),
        places_(samples_),
        rises_(samples_),
        exact_(samples_) {}

  // For each sample: weighted, centred ranks, or the linear values. Zeros fill the last quad.
  Aligned<Floats> vectors;
  Floats doubt{};  // at least the square of their distance from the true ones

  MSTKNN_NOINLINE void load_rights(Ids rights) {
    for (int lane = 0; lane < kLanes; ++lane) {
      right_rows_[lane] = rights[std::min<size_t>(lane, rights.size() - 1)];
      const double* right = row(right_rows_[lane]);
      for (int i = 0; i < samples_; ++i) rights_[i * kLanes + lane] = right[statistic_.columns[i]];
    }
  }

  // Generates the nodes. Returns the lanes that may be constant or not finite.
  Lanes generate(int64_t left, Operator op) {
    left_ = int32_t(left);
    op_ = op;
    switch (op) {
      case Operator::kRatio:
        return generate<Operator::kRatio>();
      case Operator::kSum:
        return generate<Operator::kSum>();
      case Operator::kDifference:
        return generate<Operator::kDifference>();
      case Operator::kProduct:
        return generate<Operator::kProduct>();
      default:
        return generate<Operator::kNone>();
    }
  }

  // Writes `vectors` and `doubt`, which mean nothing in lanes that are not live.
  void rank(Lanes live) {
    if (statistic_.moderation) return;
    find_ties();
    if (const Lanes doubtful = live & lanes_where(doubt > most_doubt_)) {
      for (Lanes rest = doubtful; rest;) mend(pop_lowest(rest));
      find_ties();
      for (Lanes rest = doubtful; rest;) doubt[pop_lowest(rest)] = 0;
    }
    write_ranks();
  }

  // Each fold's strength, and the most that it can be off by.
  MSTKNN_NOINLINE void score_folds(const Folds& folds, Floats* strengths, Floats* errors) {
    const auto* keys = reinterpret_cast<const int32_t*>(keys_.data());
    auto* roles = reinterpret_cast<int32_t*>(spare_.data());
    const int32_t mask = place_mask_;
    const int32_t* of_samples = folds.roles;
    MSTKNN_UNROLL for (int64_t i = 0, end = int64_t(samples_) * kLanes; i < end; ++i) {
      roles[i] = of_samples[unvectorised(keys[i] & mask)];
    }
    const double* weights = folds.weights;
    for (int fold = 0; fold < folds.count; ++fold) {
      strengths[fold] = errors[fold] = Floats{};
      for (const Cohort& cohort : statistic_.cohorts) {
        const double weight = *weights++;
        strengths[fold] += float(weight) * to_floats(surplus_of_cases(cohort, fold));
        // A run of m equal keys has m (m - 1) / 2 pairs, and adds at least twice that to the doubt.
        errors[fold] += float(std::abs(weight) / (2 * cohort.weight * cohort.weight)) * doubt;
      }
    }
  }

  // As scorer.take(recipe(lane)) for a live node, but without sorting it again.
  MSTKNN_NOINLINE void hand_over(int lane, Scorer& scorer) {
    if (statistic_.moderation) return void(scorer.take(recipe(lane)));
    order_exactly(lane);
    const int32_t *places = places_.data(), *rises = rises_.data();
    int32_t* ranks = exact_.data();
    for (const auto [begin, end, weight] : statistic_.cohorts) {
      // Ties come at random, so a product stands in for each branch.
      for (int i = begin, below = 0; i < end; ++i) {
        ranks[places[i]] = below;
        below = std::max(below, rises[i] * (i + 1 - begin));
      }
      for (int i = end - 1, above = 0; i >= begin; --i) {
        above = std::max(above, rises[i] * (end - 1 - i));
        ranks[places[i]] -= above;
      }
    }
    scorer.take_ranks(ranks);
  }

  Recipe recipe(int lane) const {
    const int32_t right = right_rows_[lane];
    return {op_ == Operator::kNone ? right : left_, right, op_};
  }

 private:
  static constexpr int kMostMoves = 32;  // for each value, before a proper sort would be faster

  const double* row(int64_t index) const {
    return statistic_.nodes.rows + index * statistic_.nodes.samples;
  }

  // As Nodes::generate. Doubles are wider than a register, and so are not passed by value.
  template <Operator kOp>
  MSTKNN_INLINE void combine(double left, int sample, Doubles& values) const {
    std::memcpy(&values, &rights_[sample * kLanes], sizeof values);
    if constexpr (kOp == Operator::kRatio) values = left / values;
    if constexpr (kOp == Operator::kSum) values = left + values;
    if constexpr (kOp == Operator::kDifference) values = left - values;
    if constexpr (kOp == Operator::kProduct) values = left * values;
  }

  template <Operator kOp>
  MSTKNN_NOINLINE Lanes generate() {
    const double* left = row(left_);
    const int32_t* columns = statistic_.columns.data();
    const bool is_linear = statistic_.moderation.has_value();
    const int32_t mask = place_mask_;
    Ints* keys = keys_.data();
    Ints spread{};  // The bits of floats that are not negative order as they do, with NaN on top.
    Floats size{};
    for (const auto [begin, end, weight] : statistic_.cohorts) {
      Doubles first, values;
      combine<kOp>(left[columns[begin]], begin, first);
      size = larger(size, magnitude(__builtin_convertvector(first, Floats)));
      for (int i = begin; i < end; ++i) {
        combine<kOp>(left[columns[i]], i, values);
        if (is_linear) vectors[i] = __builtin_convertvector(values, Floats);
        // Less the first, so that the bits are spent on what varies. Adding 0 makes -0 equal 0.
        const auto bits = Ints(__builtin_convertvector(values - first, Floats) + 0.0f);
        spread = larger(spread, bits & INT32_MAX);
        keys[i] = ((bits ^ (bits >> 31 & INT32_MAX)) & ~mask) | i;
      }
      if (!is_linear) sort_lanes(keys + begin, end - begin);
    }
    // Well above what Nodes::generate takes for rounding: see kRoundingSlack.
    if (kOp == Operator::kDifference) size += statistic_.magnitudes[left_];
    const Floats noise = size * 0x1p-40f;
    return ~lanes_where((Floats(spread) > noise) & (Floats(spread) < INFINITY));
  }

  // Writes where each key's run of equal values starts. Over a run of m, k (k + 1) sums to
  // (m^3 - m) / 3, which is the square of the distance from its mean rank to any strict order.
  MSTKNN_NOINLINE void find_ties() {
    const Ints* keys = keys_.data();
    Ints* starts = starts_.data();
    const int32_t mask = place_mask_;
    doubt = Floats{};
    for (const auto [begin, end, weight] : statistic_.cohorts) {
      Ints start = starts[begin] = splat(begin);
      Floats square{};
      for (int i = begin + 1; i < end; ++i) {
        starts[i] = start = ((keys[i] ^ keys[i - 1]) & ~mask) == 0 ? start : splat(i);
        const Floats k = to_floats(i - start);
        square += k * k + k;
      }
      doubt += float(weight * weight) * square;
    }
  }

  // Writes a lane's `places_` in their true order, and `rises_`.
  MSTKNN_NOINLINE void order_exactly(int lane) {
    statistic_.nodes.generate(recipe(lane), values_.data());
    const auto* keys = reinterpret_cast<const int32_t*>(keys_.data()) + lane;
    const int32_t mask = place_mask_, *columns = statistic_.columns.data();
    const double* values = values_.data();
    double* sorted = sorted_.data();
    int32_t* places = places_.data();
    for (const auto [begin, end, weight] : statistic_.cohorts) {
      // An insertion sort, since only values with equal keys can be out of order.
      double largest = -INFINITY;
      int64_t moves = 0;
      for (int64_t i = begin; i < end; ++i) {
        const int32_t place = keys[i * kLanes] & mask;
        const double value = values[columns[place]];
        int64_t j = i;
        if (value < largest && moves < kMostMoves * int64_t{end - begin}) [[unlikely]] {
          for (; j > begin && value < sorted[j - 1]; --j, ++moves) {
            sorted[j] = sorted[j - 1];
            places[j] = places[j - 1];
          }
        }
        sorted[j] = value;
        places[j] = place;
        largest = std::max(largest, value);
      }
      if (moves >= kMostMoves * int64_t{end - begin}) {
        const auto value_at = [&](int32_t place) { return values[columns[place]]; };
        std::ranges::sort(places + begin, places + end, {}, value_at);
        std::transform(places + begin, places + end, sorted + begin, value_at);
      }
    }
    int32_t* rises = rises_.data();
    for (int64_t i = 0, end = samples_; i < end; ++i) rises[i] = sorted[i] < sorted[i + 1];
  }

  // Puts a lane in its true order, with keys that are equal to the next only if the values are.
  MSTKNN_NOINLINE void mend(int lane) {
    order_exactly(lane);
    auto* keys = reinterpret_cast<uint32_t*>(keys_.data()) + lane;
    const int32_t *places = places_.data(), *rises = rises_.data();
    const uint32_t step = place_mask_ + 1;
    uint32_t level = 0;  // It may wrap around.
    for (int64_t i = 0, end = samples_; i < end; ++i) {
      keys[i * kLanes] = level | places[i];
      level += step * rises[i];
    }
  }

  MSTKNN_NOINLINE void write_ranks() {
    const Ints *keys = keys_.data(), *starts = starts_.data();
    auto* to = reinterpret_cast<float*>(vectors.data());
    const int32_t mask = place_mask_;
    Ints lanes;
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = lane;
    constexpr int kBlock = 16;  // Samples, whose ranks wait in the nearest cache.
    alignas(64) uint32_t ranks[kBlock * kLanes], places[kBlock * kLanes];
    for (const auto [begin, end, weight] : statistic_.cohorts) {
      Ints last{}, next_start = splat(end);
      for (int i = end - 1; i >= begin;) {
        int count = 0;
        for (; count < kBlock * kLanes && i >= begin; count += kLanes, --i) {
          last = starts[i] == next_start ? last : splat(i);
          next_start = starts[i];
          store(ranks + count, to_floats(next_start + last - (begin + end - 1)) * float(weight));
          store(places + count, (keys[i] & mask) * kLanes + lanes);
        }
        for (int64_t first = 0; first < count; first += kLanes) {
          MSTKNN_UNROLL for (int64_t k = first; k < first + kLanes; ++k) {
            store(to + unvectorised(places[k]), ranks[k]);
          }
        }
      }
    }
  }

  // The pairs of a fold's cases and controls that have the case on top, less the opposite ones.
  MSTKNN_INLINE Ints surplus_of_cases(const Cohort& cohort, int fold) const {
    const Ints *roles = spare_.data(), *starts = starts_.data();
    const Ints case_bit = splat(int32_t(1u << 2 * fold)), control_bit = case_bit << 1;
    Ints cases{}, controls{}, cases_below{}, controls_below{}, above{}, below{};
    for (int i = cohort.begin; i < cohort.end; ++i) {
      const Ints is_new = starts[i] == i;
      cases_below = is_new ? cases : cases_below;
      controls_below = is_new ? controls : controls_below;
      const Ints is_case = (roles[i] & case_bit) != 0, is_control = (roles[i] & control_bit) != 0;
      above = is_case ? above + controls_below : above;
      below = is_control ? below + cases_below : below;
      cases = is_case ? cases + 1 : cases;
      controls = is_control ? controls + 1 : controls;
    }
    return above - below;
  }

  const Statistic& statistic_;
  const int samples_, place_mask_;
  const float most_doubt_;
  int32_t right_rows_[kLanes] = {};
  int32_t left_ = 0;
  Operator op_ = Operator::kNone;
  Aligned<double> rights_;  // (samples, lanes)
  Aligned<Ints> keys_, starts_, spare_;

  // Of one lane: its values by column and in order, the samples in that order, whether the next
  // value is larger, and its ranks.
  std::vector<double> values_, sorted_;
  std::vector<int32_t> places_, rises_, exact_;
};
