// A batch of nodes against all shuffles. Part of body.h.
//
// Three steps leave ever fewer pairs of a node and a shuffle:
// 1. Let a node's ranks u and its proxy v, both at length 1, lie at an angle t. A shuffle y has a
//    projection of at most R on their plane (Shuffles::reach). So |u.y| can reach f only if
//    |v.y| >= f cos t - sqrt(R^2 - f^2) sin t, and v.y takes one addition.
// 2. The product of their 8-bit codes, whose error is known, must be large enough. Where step 1
//    would leave many shuffles, several nodes are multiplied with them all instead.
// 3. What is left is scored exactly.

class Tally {
 public:
  Tally(const Sweep& sweep, const Tail& tail, Ranks& ranks, Scorer& scorer)
      : shuffles_(sweep.shuffles),
        tail_(tail),
        ranks_(ranks),
        scorer_(scorer),
        samples_(sweep.statistic.samples()),
        quads_(int(divide_up(samples_, 4))),
        denominator_(sweep.statistic.denominator()),
        right_proxies_(samples_),
        codes_(quads_),
        code_(shuffles_.dims / 4),
        heights_(shuffles_.padded_count),
        words_(shuffles_.padded_count / 64),
        passed_(shuffles_.padded_count + kAtOnce) {}

  MSTKNN_NOINLINE void load_rights(Ids rights, Operator op) {
    proxies_ = op == Operator::kNone ? Proxies{} : shuffles_.proxies[int(op)];
    sign_ = op == Operator::kSum || op == Operator::kProduct ? 1.0f : -1.0f;
    for (int lane = 0; proxies_.rows && lane < std::ssize(rights); ++lane) {
      const float* row = proxies_.rows + int64_t(rights[lane]) * samples_;
      for (int i = 0; i < samples_; ++i) right_proxies_[i][lane] = sign_ * row[i];
    }
  }

  // `peak` is the largest magnitude in each vector.
  void add(Lanes live, const Bounds& bounds, Floats peak) {
    if (std::exchange(has_new_maxima_, false)) find_floors();
    encode(bounds, peak);
    Lanes crowded = live;
    if (proxies_.rows) {
      const auto [bars, steps] = bars_for_proxies(bounds);
      for (Lanes rest = live & lanes_where(bars > 0); rest;) {
        const int lane = pop_lowest(rest);
        const int passed = pass_by_proxy(lane, int16_t(bars[lane]), int16_t(steps[lane]));
        if (passed > shuffles_.count / kSparseCost) continue;
        if (passed > 0) multiply_passed(lane, passed);
        crowded &= ~(1u << lane);
      }
    }
    while (std::popcount(crowded) > 1) multiply_all<kTogether>(crowded);
    if (crowded) multiply_all<1>(crowded);
    while (suspected_) score_suspects(pop_lowest(suspected_));
  }

 private:
  static constexpr int kTogether = kLanes == 16 ? 4 : 2;  // nodes whose sums fit the registers
  static constexpr int kWide = 4;                         // registers of shuffles, for each
  static constexpr int kAtOnce = kLanes == 4 ? 4 : 8;     // shuffles that passed, for one node
  static constexpr int kSparseCost = 4;  // of one product alone, in products of multiply_all

  static constexpr int kMostHeight = 127;

  // A step between floors is a small part of the standard error of a correlation.
  float floor_step() const { return 1 / (32 * std::sqrt(float(samples_))); }

  // A shuffle's floor is its maximum so far, or the tail's floor if that is lower.
  MSTKNN_NOINLINE void find_floors() {
    const double least = *std::min_element(tail_.maxima, tail_.maxima + shuffles_.count);
    lowest_floor_ = float(std::min(tail_.floor, least));
    const double steps_to_one = 1 / floor_step();
    for (int s = 0; s < shuffles_.count; ++s) {
      const double height = (std::min(tail_.floor, tail_.maxima[s]) - lowest_floor_) * steps_to_one;
      heights_[s] = int16_t(std::min<double>(height, kMostHeight));
    }
    mean_height_ = float(std::accumulate(heights_.begin(), heights_.end(), 0.0) / shuffles_.count);
  }

  MSTKNN_NOINLINE void encode(const Bounds& bounds, Floats peak) {
    const float largest = std::min<float>(Isa::kLargestCode, shuffles_.coding.largest);
    const Floats scale = largest / larger(peak, splat(1e-20f));
    const Floats* vectors = ranks_.vectors.data();
    Floats missed{};
    for (int quad = 0; quad < quads_; ++quad) {
      Ints packed{};
      Floats missed_here{};
      MSTKNN_UNROLL for (int byte = 0; byte < 4; ++byte) {
        // Adding this leaves the nearest whole number in the low bits.
        constexpr float kShift = 0x1.8p23f + Isa::kCodeOffset;
        const Floats value = vectors[4 * quad + byte] * scale, shifted = value + kShift;
        const Floats error = shifted - kShift - value;
        missed_here += error * error;
        packed |= (Ints(shifted) & 0xFF) << 8 * byte;
      }
      codes_[quad] = packed;
      missed += missed_here;
    }
    bar_ = CodeBar(bounds, denominator_, shuffles_.coding, scale, missed);
    // Less 1, so that a product on the limit's negative side lies beyond it.
    const Floats limits = lowest_floor_ * bar_.slope - bar_.offset - 1;
    limits_ = to_ints(((limits > 0) & (limits < 0x1p30f)) ? limits : Floats{});
  }

  // What the size of a proxy's product with a shuffle must reach.
  struct Bars {
    Ints lowest;  // for the lowest floor; 0 where step 1 is of no use
    Ints step;    // at least what each step to a higher floor adds
  };

  MSTKNN_NOINLINE Bars bars_for_proxies(const Bounds& bounds) const {
    const float* left = proxies_.rows + int64_t(ranks_.recipe(0).left) * samples_;
    Floats square{}, product{};
    for (int i = 0; i < samples_; ++i) {
      const Floats proxy = left[i] + right_proxies_[i];
      square += proxy * proxy;
      product += proxy * ranks_.vectors[i];
    }
    const float rounding = denominator_.rounding;
    const Floats length = root(square), tiny = splat(1e-30f);
    const Floats cosine = product / larger(length * bounds.length, tiny) - 2 * rounding;
    const Floats f = bounds.least_product(splat(lowest_floor_)) / larger(bounds.length, tiny);
    const auto reach = float(shuffles_.reach) + rounding;
    const Floats bar = f * cosine - root(reach * reach - f * f) * root(1 - cosine * cosine);
    const Floats least = (bar - rounding) * length - 1.1f;  // Both rows' products are rounded.
    const Floats bars = least < INT16_MAX ? least : splat(float(INT16_MAX));
    const Floats rise =
        floor_step() * bounds.shortest / larger(bounds.length, tiny) * cosine * length;
    const Floats room = (float(INT16_MAX) - bars) / float(kMostHeight);
    const Floats step = rise < room ? rise : room;
    // A third of all shuffles would pass a bar of one standard error.
    const Floats usual = (least + mean_height_ * step) * std::sqrt(float(samples_));
    const Ints is_useful = (f > 0) & (cosine > 0) & (least > 0) & (usual > length);
    return {to_ints(is_useful ? bars : Floats{}), to_ints(is_useful ? step : Floats{})};
  }

  // Lists the shuffles that reach the bar, and returns how many do.
  MSTKNN_NOINLINE int pass_by_proxy(int lane, int16_t bar, int16_t step) {
    const Recipe recipe = ranks_.recipe(lane);
    const int count = shuffles_.padded_count;
    const int16_t* left = proxies_.products + int64_t(recipe.left) * count;
    const int16_t* right = proxies_.products + int64_t(recipe.right) * count;
    const auto sign = int16_t(sign_), below = int16_t(bar - 1);
    const int16_t* heights = heights_.data();
    uint64_t* words = words_.data();
    for (int first = 0; first < count; first += 64) {
      uint64_t bits = 0;
      MSTKNN_UNROLL for (int bit = 0; bit < 64; bit += 2 * kLanes) {
        const Shorts sum =
            load<Shorts>(left + first + bit) + sign * load<Shorts>(right + first + bit);
        const Shorts own = below + step * load<Shorts>(heights + first + bit);
        bits |= uint64_t(Isa::signs(Shorts(own - (sum < 0 ? -sum : sum)))) << bit;
      }
      *words++ = bits;
    }
    int32_t* end = passed_.data();
    for (int word = 0; word < count / 64; ++word) end = append_bits(words_[word], 64 * word, end);
    return int(end - passed_.data());
  }

  // Step 2, for the shuffles that passed step 1.
  MSTKNN_NOINLINE void multiply_passed(int lane, int count) {
    const auto* quads = reinterpret_cast<const int32_t*>(codes_.data()) + lane;
    int32_t *code = code_.data(), *passed = passed_.data();
    const int64_t length = quads_;
    for (int64_t quad = 0; quad < length; ++quad) code[quad] = quads[quad * kLanes];
    std::fill_n(passed + count, kAtOnce, 0);
    for (; count > 0; count -= kAtOnce, passed += kAtOnce) {
      const int8_t* others[kAtOnce];
      Ints sums[kAtOnce];
      MSTKNN_UNROLL for (int k = 0; k < kAtOnce; ++k) {
        others[k] = &shuffles_.codes[int64_t(passed[k]) * shuffles_.dims];
        sums[k] = Ints{-Isa::kCodeOffset * shuffles_.totals[passed[k]]};
      }
      for (int64_t quad = 0; quad < length; quad += kLanes) {
        MSTKNN_UNROLL for (int k = 0; k < kAtOnce; ++k) {
          sums[k] =
              Isa::multiply_add(sums[k], load<Ints>(code + quad), load<Ints>(others[k] + 4 * quad));
        }
      }
      const Ints sizes = magnitude(sums_of_lanes(sums));
      const Lanes wanted = (1u << std::min(count, kAtOnce)) - 1;
      for (Lanes rest = wanted & Isa::signs(limits_[lane] - 1 - sizes); rest;) {
        const int k = pop_lowest(rest);
        consider(lane, passed[k], sizes[k]);
      }
    }
  }

  // Step 2 for all shuffles, and up to kNodes of the lanes, which are removed.
  template <int kNodes>
  MSTKNN_NOINLINE void multiply_all(Lanes& lanes) {
    int chosen[kNodes], count = 0;
    const int32_t* quads[kNodes];
    int32_t limit = INT32_MAX / 2;
    MSTKNN_UNROLL for (int n = 0, lane = 0; n < kNodes; ++n) {
      if (lanes) lane = chosen[count++] = pop_lowest(lanes);
      quads[n] = reinterpret_cast<const int32_t*>(codes_.data()) + lane;
      limit = std::min(limit, limits_[lane]);
    }
    constexpr int kPanel = Shuffles::kPanel;
    const int64_t length = quads_, dims = shuffles_.dims;
    const int8_t* panels = shuffles_.panels.data();
    const int32_t* totals = shuffles_.totals.data();
    for (uint64_t first = 0, end = shuffles_.count; first < end; first += kWide * kLanes) {
      // With the limit added, products that are within it are those below twice it as unsigned.
      Ints sums[kNodes][kWide];
      MSTKNN_UNROLL for (int k = 0; k < kWide; ++k) {
        const Ints start = limit - load<Ints>(totals + first + k * kLanes) * Isa::kCodeOffset;
        MSTKNN_UNROLL for (int n = 0; n < kNodes; ++n) sums[n][k] = start;
      }
      const int8_t* panel = panels + first / kPanel * kPanel * dims + first % kPanel * 4;
      for (int64_t quad = 0; quad < length; ++quad, panel += 4 * kPanel) {
        MSTKNN_UNROLL for (int n = 0; n < kNodes; ++n) {
          const Ints node = splat(quads[n][quad * kLanes]);
          MSTKNN_UNROLL for (int k = 0; k < kWide; ++k) {
            sums[n][k] = Isa::multiply_add(sums[n][k], node, load<Ints>(panel + 4 * k * kLanes));
          }
        }
      }
      Words top{};
      MSTKNN_UNROLL for (int n = 0; n < kNodes; ++n) {
        MSTKNN_UNROLL for (Ints sum : sums[n]) top = top > Words(sum) ? top : Words(sum);
      }
      if (!lanes_where(top >= 2u * limit)) [[likely]] {
        continue;
      }
      Ints sizes[kNodes][kWide];
      MSTKNN_UNROLL for (int n = 0; n < kNodes; ++n) {
        MSTKNN_UNROLL for (int k = 0; k < kWide; ++k) sizes[n][k] = magnitude(sums[n][k] - limit);
      }
      for (int n = 0; n < count; ++n) consider_all(chosen[n], first, sizes[n]);
    }
  }

  MSTKNN_NOINLINE void consider_all(int lane, int64_t first, const Ints* sizes) {
    for (int k = 0; k < kWide; ++k) {
      for (Lanes rest = lanes_where(sizes[k] >= limits_[lane]); rest;) {
        const int place = pop_lowest(rest);
        consider(lane, first + k * kLanes + place, sizes[k][place]);
      }
    }
  }

  // Keeps a shuffle for step 3, unless the size of the codes' product is short of its own floor.
  MSTKNN_NOINLINE void consider(int lane, int64_t shuffle, int32_t size) {
    if (shuffle >= shuffles_.count) return;
    const double floor = std::min(tail_.floor, tail_.maxima[shuffle]);
    if (size < floor * bar_.slope[lane] - bar_.offset[lane]) return;
    suspects_[lane].push_back(shuffle);
    suspected_ |= 1u << lane;
  }

  // Step 3.
  MSTKNN_NOINLINE void score_suspects(int lane) {
    ranks_.hand_over(lane, scorer_);
    for (const int64_t shuffle : suspects_[lane]) {
      const double strength = std::abs(
          scorer_.strength(shuffles_.rows + shuffle * samples_, shuffles_.squares[shuffle]));
      if (double& maximum = tail_.maxima[shuffle]; strength > maximum) {
        has_new_maxima_ |= maximum < tail_.floor;
        maximum = strength;
      }
      if (strength >= tail_.floor) {
        const auto bin = int32_t(std::min(strength, 1.0) * Tail::kBinsToOne);
        __atomic_fetch_add(tail_.counts + bin, shuffles_.weights[shuffle], __ATOMIC_RELAXED);
      }
    }
    suspects_[lane].clear();
  }

  const Shuffles& shuffles_;
  const Tail tail_;
  Ranks& ranks_;
  Scorer& scorer_;
  const int samples_, quads_;
  const Denominator denominator_;

  Proxies proxies_;
  float sign_ = 0;                 // of the right row in a proxy
  Aligned<Floats> right_proxies_;  // for each sample, with that sign
  Aligned<Ints> codes_;            // four samples in each lane
  Aligned<int32_t> code_;          // those of one lane
  Aligned<int16_t> heights_;       // of each shuffle's floor above the lowest, in whole steps
  std::vector<uint64_t> words_;    // a bit for each shuffle that passed step 1
  std::vector<int32_t> passed_;    // those, as a list

  float lowest_floor_ = 0;  // of any shuffle
  float mean_height_ = 0;
  bool has_new_maxima_ = true;
  CodeBar bar_;
  Ints limits_{};                          // what it asks for the lowest floor
  std::vector<int64_t> suspects_[kLanes];  // the shuffles that passed step 2
  Lanes suspected_ = 0;                    // those that have any
};
