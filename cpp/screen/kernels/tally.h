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
  Tally(const Sweep& sweep, const NullTail& tail, const Ranks& ranks, Scorer& scorer)
      : shuffles_(sweep.shuffles),
        tail_(tail),
        ranks_(ranks),
        scorer_(scorer),
        samples_(sweep.statistic.samples()),
        quads_(int(divide_up(samples_, 4))),
        rounding_(Denominator(sweep.statistic).rounding),
        right_proxies_(samples_),
        codes_(quads_),
        code_(shuffles_.dims / 4),
        passed_(shuffles_.padded_count / 64) {}

  void load_rights(Range rights, Operator op) {
    proxies_ = op == Operator::kNone ? Proxies{} : shuffles_.proxies[int(op)];
    sign_ = op == Operator::kSum || op == Operator::kProduct ? 1.0f : -1.0f;
    for (int lane = 0; proxies_.rows && lane < rights.size(); ++lane) {
      const float* row = proxies_.rows + (rights.begin + lane) * samples_;
      for (int i = 0; i < samples_; ++i) right_proxies_[i][lane] = sign_ * row[i];
    }
  }

  // `peak` is the largest magnitude in each vector.
  void add(Lanes live, const Bounds& bounds, Floats peak) {
    if (has_new_maxima_) {
      const double least = *std::min_element(tail_.maxima, tail_.maxima + shuffles_.count);
      lowest_floor_ = float(std::min(tail_.floor, least));
      has_new_maxima_ = false;
    }
    encode(bounds, peak);
    Lanes crowded = live;
    if (proxies_.rows) {
      const Floats bars = bars_for_proxies(bounds);
      for (Lanes rest = live & lanes_where(bars > 0); rest;) {
        const int lane = pop_lowest(rest);
        if (pass_by_proxy(lane, bars[lane]) > shuffles_.count / kSparseCost) continue;
        multiply_passed(lane);
        crowded &= ~(1u << lane);
      }
    }
    while (std::popcount(crowded) > kTogether / 2) multiply_all<kTogether>(crowded);
    while (crowded) multiply_all<1>(crowded);
    scored_lane_ = -1;
  }

 private:
  static constexpr int kTogether = kLanes == 16 ? 4 : 2;  // nodes whose sums fit the registers
  static constexpr int kWide = 4;                         // registers of shuffles, for each
  static constexpr int kSparseCost = 4;  // of one product alone, in products of multiply_all

  // If codes are within e and f of vectors u and y, their product is within e|y| + f|u| + ef.
  void encode(const Bounds& bounds, Floats peak) {
    const float largest = float(std::min(Isa::kLargestCode, shuffles_.largest_code));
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
    const Floats e = root(missed) / scale, to_codes = scale * float(shuffles_.scale);
    const auto f = float(shuffles_.residual);
    slope_ = bounds.shortest * to_codes;
    offset_ = (bounds.slack + (e + f * bounds.length + e * f) * (1 + rounding_)) * to_codes + 1;
    limits_ = to_ints(larger(lowest_floor_ * slope_ - offset_, Floats{}));
  }

  // Step 1: what the size of a proxy's product with a shuffle must reach.
  Floats bars_for_proxies(const Bounds& bounds) const {
    const float* left = proxies_.rows + int64_t(ranks_.recipe(0).left) * samples_;
    Floats square{}, product{};
    for (int i = 0; i < samples_; ++i) {
      const Floats proxy = left[i] + right_proxies_[i];
      square += proxy * proxy;
      product += proxy * ranks_.vectors[i];
    }
    const Floats length = root(square), tiny = splat(1e-30f);
    const Floats cosine = product / larger(length * bounds.length, tiny) - 2 * rounding_;
    const Floats f = bounds.least_product(splat(lowest_floor_)) / larger(bounds.length, tiny);
    const auto reach = float(shuffles_.reach) + rounding_;
    const Floats bar = f * cosine - root(reach * reach - f * f) * root(1 - cosine * cosine);
    // The rows' products are rounded, and no larger than 1.
    return (f > 0) & (cosine > 0) ? (bar - rounding_) * length - 0x1p-22f : Floats{};
  }

  // Sets a bit for each shuffle that reaches the bar, and returns how many do.
  int pass_by_proxy(int lane, float bar) {
    const Recipe recipe = ranks_.recipe(lane);
    const float* left = proxies_.products + int64_t(recipe.left) * shuffles_.padded_count;
    const float* right = proxies_.products + int64_t(recipe.right) * shuffles_.padded_count;
    const Floats sign = splat(sign_);
    int count = 0;
    for (uint64_t& word : passed_) {
      uint64_t bits = 0;
      MSTKNN_UNROLL for (int bit = 0; bit < 64; bit += kLanes, left += kLanes, right += kLanes) {
        const Floats size = magnitude(load<Floats>(left) + sign * load<Floats>(right));
        bits |= uint64_t(Isa::signs(Ints(bar - size))) << bit;
      }
      word = bits;
      count += std::popcount(bits);
    }
    return count;
  }

  // Step 2, for the shuffles that passed step 1.
  void multiply_passed(int lane) {
    const auto* quads = reinterpret_cast<const int32_t*>(codes_.data()) + lane;
    int32_t* code = code_.data();
    for (int64_t quad = 0; quad < quads_; ++quad) code[quad] = quads[quad * kLanes];
    const int32_t limit = limits_[lane];
    for (size_t word = 0; word < passed_.size(); ++word) {
      for (uint64_t bits = passed_[word]; bits;) {
        const int64_t shuffle = 64 * word + pop_lowest(bits);
        const int8_t* other = &shuffles_.codes[shuffle * shuffles_.dims];
        Ints sum{};
        for (int quad = 0; quad < quads_; quad += kLanes) {
          sum = Isa::multiply_add(sum, load<Ints>(code + quad), load<Ints>(other + 4 * quad));
        }
        const int32_t size =
            std::abs(sum_of_lanes(sum) - Isa::kCodeOffset * shuffles_.totals[shuffle]);
        if (size >= limit) consider(lane, shuffle, size);
      }
    }
  }

  // Step 2 for all shuffles, and up to kNodes of the lanes, which are removed.
  template <int kNodes>
  void multiply_all(Lanes& lanes) {
    int chosen[kNodes];
    const int32_t* quads[kNodes];
    Ints limits[kNodes];
    MSTKNN_UNROLL for (int n = 0; n < kNodes; ++n) {
      const bool is_spare = lanes == 0;
      chosen[n] = is_spare ? 0 : pop_lowest(lanes);
      quads[n] = reinterpret_cast<const int32_t*>(codes_.data()) + chosen[n];
      limits[n] = splat(is_spare ? INT32_MAX : limits_[chosen[n]]);
    }
    constexpr int kPanel = Shuffles::kPanel;
    for (int64_t first = 0; first < shuffles_.count; first += kWide * kLanes) {
      const int8_t* panel =
          &shuffles_.panels[first / kPanel * kPanel * shuffles_.dims + first % kPanel * 4];
      Ints sums[kNodes][kWide];
      MSTKNN_UNROLL for (int k = 0; k < kWide; ++k) {
        const Ints bias = load<Ints>(&shuffles_.totals[first + k * kLanes]) * -Isa::kCodeOffset;
        MSTKNN_UNROLL for (int n = 0; n < kNodes; ++n) sums[n][k] = bias;
      }
      for (int64_t quad = 0; quad < quads_; ++quad, panel += 4 * kPanel) {
        MSTKNN_UNROLL for (int n = 0; n < kNodes; ++n) {
          const Ints node = splat(quads[n][quad * kLanes]);
          MSTKNN_UNROLL for (int k = 0; k < kWide; ++k) {
            sums[n][k] = Isa::multiply_add(sums[n][k], node, load<Ints>(panel + 4 * k * kLanes));
          }
        }
      }
      MSTKNN_UNROLL for (int n = 0; n < kNodes; ++n) {
        Ints top = magnitude(sums[n][0]);
        MSTKNN_UNROLL for (int k = 1; k < kWide; ++k) top = larger(top, magnitude(sums[n][k]));
        if (!lanes_where(top >= limits[n])) [[likely]]
          continue;
        Ints sizes[kWide];
        MSTKNN_UNROLL for (int k = 0; k < kWide; ++k) sizes[k] = magnitude(sums[n][k]);
        consider_all(chosen[n], first, sizes);
      }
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

  // Step 3, unless the size of the codes' product falls short of this shuffle's own floor.
  MSTKNN_NOINLINE void consider(int lane, int64_t shuffle, int32_t size) {
    if (shuffle >= shuffles_.count) return;
    double& maximum = tail_.maxima[shuffle];
    if (size < std::min(tail_.floor, maximum) * slope_[lane] - offset_[lane]) return;
    if (std::exchange(scored_lane_, lane) != lane) scorer_.take(ranks_.recipe(lane));
    const double strength =
        std::abs(scorer_.strength(shuffles_.rows + shuffle * samples_, shuffles_.squares[shuffle]));
    if (strength > maximum) {
      has_new_maxima_ |= maximum < tail_.floor;
      maximum = strength;
    }
    if (strength >= tail_.floor) {
      const auto bin = int32_t(std::min(strength, 1.0) * NullTail::kBinsToOne);
      __atomic_fetch_add(tail_.counts + bin, shuffles_.weights[shuffle], __ATOMIC_RELAXED);
    }
  }

  const Shuffles& shuffles_;
  const NullTail tail_;
  const Ranks& ranks_;
  Scorer& scorer_;
  const int samples_, quads_;
  const float rounding_;

  Proxies proxies_;
  float sign_ = 0;                 // of the right row in a proxy
  Aligned<Floats> right_proxies_;  // for each sample, with that sign
  Aligned<Ints> codes_;            // four samples in each lane
  Aligned<int32_t> code_;          // those of one lane
  std::vector<uint64_t> passed_;

  float lowest_floor_ = 0;  // of any shuffle
  bool has_new_maxima_ = true;
  Floats slope_{}, offset_{};  // to reach a floor, a product of codes needs floor * slope - offset
  Ints limits_{};              // that, for the lowest floor
  int scored_lane_ = -1;       // the one that `scorer_` holds
};
