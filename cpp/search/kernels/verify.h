// The products of codes for the pairs that a scan lets through. Part of body.h.
//
// Pairs wait here in batches, so that the nodes' codes can be fetched ahead of use.

struct alignas(sizeof(Ints)) Stored {
  int8_t bytes[sizeof(Ints)];
};

// The nodes of a strip that passed with one query.
struct Hit {
  uint32_t nodes;  // a bit for each lane of the band; once queued, for each fit from `first` on
  int32_t first, lane;
};

MSTKNN_INLINE void fetch(const void* first, int bytes) {
  const auto* begin = static_cast<const char*>(first);
  for (int byte = 0; byte < bytes; byte += 64) __builtin_prefetch(begin + byte);
  __builtin_prefetch(begin + bytes - 1);
}

class Verifier {
 public:
  explicit Verifier(Queries& queries)
      : queries_(queries),
        references_(queries.references),
        length_{queries.packed.quads},
        registers_(int(divide_up(length_.dims(), sizeof(Ints)))),
        codes_(new Stored[queries.packed.block.size * registers_]()) {
    for (int lane = 0; lane < queries.packed.block.size; ++lane) copy_code(lane);
  }

  // Queues a strip's hits, which come in the order of their queries.
  MSTKNN_NOINLINE void add(const Strip& strip, std::span<const Hit> hits) {
    Hit *const first = hits_ + hit_count_, *end = first;
    uint32_t wanted = 0;
    for (Hit hit : hits) {
      if (strip.present != UINT32_MAX) hit.nodes = among(strip.present, hit.nodes);
      wanted |= hit.nodes;
      *end++ = hit;
    }
    if (end - first >= kGroupSize / 2) end = find_crowds(first, end, wanted);
    hit_count_ = int(end - hits_);
    for (; wanted; wanted &= wanted - 1) {
      __builtin_prefetch(&references_.fitted[strip.first + std::countr_zero(wanted)]);
      wanted_[wanted_count_++] = strip.first + std::countr_zero(wanted);
    }
    if (hit_count_ >= kMostHits || crowd_count_ >= kMostCrowds) flush();
  }

  void flush() {
    verify_pairs();
    verify_crowds();
  }

 private:
  static constexpr int kRows = Isa::kRows;
  static constexpr int kMostHits = 256, kMostCrowds = 64, kPairsAtOnce = 4, kAhead = 64;
  static constexpr int kPairsPerGroup = 4;  // take as long as a node's products with a whole group
  static constexpr int kMostPairs = (kMostHits + kCellSize) * kGroupSize + kMaxLanes;

  // The hits of several queries of one group, which is then multiplied whole.
  struct Crowd {
    uint32_t nodes, lanes;
    int32_t first, group;
  };

  // Codes are multiplied a register at a time. The last one ends where the code does, and the
  // query has zeros where it overlaps the one before.
  void copy_code(int lane) {
    const int8_t* code = queries_.packed.row(lane).code;
    const int dims = length_.dims(), whole = (registers_ - 1) * int(sizeof(Ints));
    auto* copy = reinterpret_cast<int8_t*>(&codes_[lane * registers_]);
    std::copy_n(code, whole, copy);
    std::copy_backward(code + whole, code + dims, copy + registers_ * sizeof(Ints));
    biases_[lane] = references_.kernel.bias ? -128 * std::accumulate(code, code + dims, 0) : 0;
  }

  // Where many queries of a group want the same nodes, their hits become a crowd. Returns
  // the end of the hits that are left, and narrows `wanted` to their nodes.
  MSTKNN_NOINLINE Hit* find_crowds(Hit* hit, Hit* end, uint32_t& wanted) {
    Hit* left = hit;
    wanted = 0;
    while (hit < end) {
      Hit* const begin = hit;
      const int group = hit->lane / kGroupSize;
      uint32_t nodes = 0, lanes = 0;
      int pairs = 0;
      for (; hit < end && hit->lane / kGroupSize == group; ++hit) {
        nodes |= hit->nodes;
        lanes |= 1u << hit->lane % kGroupSize;
        pairs += std::popcount(hit->nodes);
      }
      if (pairs >= kPairsPerGroup * (std::popcount(nodes) + kRows / 2)) {
        crowds_[crowd_count_++] = {nodes, lanes, begin->first, group};
        fetch(&references_.fitted[begin->first], sizeof(RowIndex::Node[kGroupSize]));
      } else {
        for (const Hit& kept : std::span(begin, hit)) *left++ = kept;
        wanted |= nodes;
      }
    }
    return left;
  }

  MSTKNN_NOINLINE void verify_crowds() {
    constexpr int kCrowdsAhead = 2;
    const int count = std::exchange(crowd_count_, 0);
    for (int i = -kCrowdsAhead; i < count; ++i) {
      const Crowd later = i + kCrowdsAhead < count ? crowds_[i + kCrowdsAhead] : Crowd{};
      for (uint32_t bits = later.nodes; bits; bits &= bits - 1) {
        const int64_t fit = later.first + std::countr_zero(bits);
        fetch(code_of(references_.fitted[fit]), length_.dims());
        __builtin_prefetch(&references_.biases[fit * length_.slices()]);
      }
      if (i >= 0) verify_crowd(crowds_[i]);
    }
  }

  // The test of filter.h, but by the queries' search radii alone.
  MSTKNN_INLINE void verify_crowd(Crowd crowd) {
    auto [nodes, lanes, first, group] = crowd;
    int32_t fits[kGroupSize + kRows];
    int count = 0;
    for (; nodes; nodes &= nodes - 1) fits[count++] = first + std::countr_zero(nodes);
    std::fill_n(fits + count, kRows, fits[0]);
    const RowIndex::Node* fitted = references_.fitted.data();
    const int32_t* allowances = queries_.allowances + group * kGroupSize;
    for (int i = 0; i < count; i += kRows) {
      Row rows[kRows];
      MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
        const int64_t fit = fits[i + r];
        rows[r] = {code_of(fitted[fit]), &references_.biases[fit * length_.slices()]};
      }
      Ints margins[kRows][kGroupRegisters];
      length_.multiply<kGroupSize>(rows, length_.panel(queries_.packed.cell(0), group), margins);
      uint32_t masks[kRows];
      MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
        MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
          Ints& margin = margins[r][k];
          margin = (queries_.absolute ? magnitude(margin) : margin) -
                   fitted[fits[i + r]].half_square + load<Ints>(allowances + k * kLanes);
        }
        masks[r] = not_negative(margins[r]) & lanes;
      }
      for (int r = 0; r < std::min(kRows, count - i); ++r) {
        for (; masks[r]; masks[r] &= masks[r] - 1) {
          queries_.add(group * kGroupSize + std::countr_zero(masks[r]), fitted[fits[i + r]].place);
        }
      }
    }
  }

  // Some of the bits of `all`, each at its place among those.
  static MSTKNN_INLINE uint32_t among(uint32_t all, uint32_t bits) {
    uint32_t places = 0;
    for (; bits; bits &= bits - 1) places |= 1u << std::popcount(all & ~bits & (bits - 1));
    return places;
  }

  MSTKNN_INLINE const int8_t* code_of(RowIndex::Node node) const {
    return references_.block.codes + int64_t(node.place) * length_.dims();
  }

  // Tests the codes of the hits that are left, pair by pair.
  MSTKNN_NOINLINE void verify_pairs() {
    int count = 0;
    for (const Hit& hit : std::span(hits_, std::exchange(hit_count_, 0))) {
      const int end = count + std::popcount(hit.nodes);
      uint32_t bits = hit.nodes;
      do {  // in fours, as append_bits does
        MSTKNN_UNROLL for (int i = 0; i < 4; ++i, ++count, bits &= bits - 1) {
          pair_fits_[count] = hit.first + std::countr_zero(bits | 1u << 31);
          pair_lanes_[count] = hit.lane;
        }
      } while (bits);
      count = end;
    }
    if (count == 0) return;
    std::fill_n(pair_fits_ + count, kLanes, pair_fits_[0]);
    std::fill_n(pair_lanes_ + count, kLanes, 0);

    const RowIndex::Node* fitted = references_.fitted.data();
    for (int first = 0, fetched = 0; first < count; first += kLanes) {
      const int32_t soon = pair_fits_[std::min(first + kAhead, count - 1)] + kGroupSize;
      const int most = std::min(fetched + (first == 0 ? kAhead : kLanes), wanted_count_);
      for (; fetched < most && wanted_[fetched] < soon; ++fetched) {
        fetch(code_of(fitted[wanted_[fetched]]), length_.dims());
      }
      Ints sums[kLanes];
      int32_t biases[kLanes], room[kLanes];
      MSTKNN_UNROLL for (int i = 0; i < kLanes; i += kPairsAtOnce) {
        const int32_t* lanes = pair_lanes_ + first + i;
        const int8_t* codes[kPairsAtOnce];
        MSTKNN_UNROLL for (int k = 0; k < kPairsAtOnce; ++k) {
          const RowIndex::Node node = fitted[pair_fits_[first + i + k]];
          codes[k] = code_of(node);
          biases[i + k] = biases_[lanes[k]];
          room[i + k] = queries_.allowances[lanes[k]] - node.half_square;
        }
        multiply(lanes, codes, sums + i);
      }
      const Ints dots = sum_each(sums) + load<Ints>(biases);
      Ints margins[kGroupRegisters] = {(queries_.absolute ? magnitude(dots) : dots) +
                                       load<Ints>(room)};
      const uint32_t real = (1u << std::min(kLanes, count - first)) - 1;
      for (uint32_t bits = not_negative(margins) & real; bits; bits &= bits - 1) {
        const int pair = first + std::countr_zero(bits);
        queries_.add(pair_lanes_[pair], fitted[pair_fits_[pair]].place);
      }
    }
    wanted_count_ = 0;
  }

  // For each pair, lanes whose sum, with the query's bias, is the product of the two codes.
  MSTKNN_INLINE void multiply(const int32_t* lanes, const int8_t* const (&codes)[kPairsAtOnce],
                              Ints* sums) const {
    const int64_t last = length_.dims() - int64_t(sizeof(Ints));
    if (last < 0) {
      for (int k = 0; k < kPairsAtOnce; ++k) {
        const int8_t* query = queries_.packed.row(lanes[k]).code;
        sums[k] = Ints{long_code_dot(query, codes[k], length_.dims()) - biases_[lanes[k]]};
      }
      return;
    }
    const Ints offset = splat(references_.kernel.bias ? int32_t(0x80808080) : 0);
    const Stored* queries[kPairsAtOnce];
    MSTKNN_UNROLL for (int k = 0; k < kPairsAtOnce; ++k) {
      queries[k] = &codes_[lanes[k] * registers_];
      sums[k] = Ints{};
    }
    for (int64_t i = 0; i < registers_; ++i) {
      const int64_t byte = std::min<int64_t>(i * sizeof(Ints), last);
      MSTKNN_UNROLL for (int k = 0; k < kPairsAtOnce; ++k) {
        sums[k] = add_products<Isa>(sums[k], load<Ints>(codes[k] + byte) ^ offset,
                                    load<Ints>(queries[k] + i));
      }
    }
  }

  // Narrow sums are widened at once, since these lanes do not follow the slices.
  template <class Set>
  static MSTKNN_INLINE Ints add_products(Ints sum, Ints left, Ints right) {
    if constexpr (std::is_same_v<typename Set::Sum, Ints>) {
      return Set::multiply_add(sum, left, right);
    } else {
      return sum + Set::widen(Set::multiply_add(typename Set::Sum{}, left, right));
    }
  }

  Queries& queries_;
  const RowIndex& references_;
  const Length<0> length_;
  const int registers_;
  const std::unique_ptr<Stored[]> codes_;  // (queries, registers)
  int32_t biases_[kCellSize];
  Hit hits_[kMostHits + kCellSize];
  Crowd crowds_[kMostCrowds + kCellGroups];
  int32_t wanted_[kMostPairs];  // the fits of the hits, once each, whose codes are fetched ahead
  int hit_count_ = 0, crowd_count_ = 0, wanted_count_ = 0;
  int32_t pair_fits_[kMostPairs], pair_lanes_[kMostPairs];
};
