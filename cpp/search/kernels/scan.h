// Kernel::scan: a cell of queries against all the strips of a block. Part of body.h.
//
// With s a query's scaled products with the factors, rows/search.h's bound is
//
//     |s[first] + sign * s[second]| > bar - slope * tangent.
//
// Each strip is first tried with the greatest and the least s of its band, a query in each lane.
// The queries that pass try its nodes, one in each lane, and the pairs that pass go on to the
// bound of rows/heads.h, and then to the product of their codes.

class Scanner {
 public:
  explicit Scanner(Queries& queries)
      : queries_(queries),
        references_(queries.references),
        length_{queries.packed.quads},
        size_(int(queries.packed.block.size)),
        registers_(int(divide_up(length_.dims(), sizeof(Ints)))),
        products_(new Stored[(references_.factors[0].count + 1) * int64_t(kCellSize / kLanes)]),
        codes_(new Stored[size_ * registers_]()) {
    for (int lane = 0; lane < size_; ++lane) {
      copy_code(lane);
      losses_[lane] = queries.gains[lane] > 0 ? 1 / queries.gains[lane] : 0;
    }
  }

  void start(const Factors& factors) {
    project(factors);
    queries_.hide_own_rows(factors, products(0));
    open_band_ = -1;
  }

  void scan(const Factors& factors, const Patch& patch) {
    if (patch.band != open_band_) open_band(factors, open_band_ = patch.band);
    find_reach(factors, patch);
    try_strips(std::span(references_.strips).subspan(patch.strips.begin, patch.strips.size()));
  }

  void finish() {
    verify_pairs();
    verify_crowds();
    queries_.flush();
  }

 private:
  static constexpr int kRows = Isa::kRows, kWords = kCellSize / 64;
  static constexpr int kMostHits = 256, kMostCrowds = 64, kPairsAtOnce = 4, kAhead = 64;
  static constexpr int kPairsPerGroup = 4;  // take as long as a node's products with a whole group
  static constexpr int kMostPairs = (kMostHits + kCellSize) * kGroupSize + kMaxLanes;

  struct alignas(sizeof(Ints)) Stored {
    int8_t bytes[sizeof(Ints)];
  };

  // The nodes of a strip that passed with one query.
  struct Hit {
    uint32_t nodes;  // a bit for each, counted from the fit `first`
    int32_t first, lane;
  };

  // The same for several queries of one group, which is then multiplied whole.
  struct Crowd {
    uint32_t nodes, lanes;
    int32_t first, group;
  };

  MSTKNN_INLINE float* products(int64_t factor) const {
    return reinterpret_cast<float*>(products_.get()) + factor * kCellSize;
  }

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

  MSTKNN_NOINLINE void project(const Factors& factors) {
    for (int group = 0; group < kCellGroups; ++group) {
      const Quad* panel = length_.panel(queries_.packed.cell(0), group);
      for (int first = 0; first <= factors.count; first += kRows) {
        Row rows[kRows];
        for (int r = 0; r < kRows; ++r) rows[r] = factors.code(std::min(first + r, factors.count));
        Ints dots[kRows][kGroupRegisters];
        length_.multiply<kGroupSize>(rows, panel, dots);
        MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
          const int factor = std::min(first + r, factors.count);
          MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
            const int lane = group * kGroupSize + k * kLanes;
            const Floats gains = load<Floats>(queries_.gains + lane) * factors.weight(factor);
            store(products(factor) + lane, to_floats(dots[r][k]) * gains);
          }
        }
      }
    }
  }

  // Transposes a band's products, times -sign so that every bound is on a difference.
  MSTKNN_NOINLINE void open_band(const Factors& factors, int band) {
    const float* first = products(band * kGroupSize);
    const int count = std::min(kGroupSize, factors.count - band * kGroupSize);
    const auto turn = float(-factors.sign);
    for (int lane = 0; lane < kCellSize; lane += kLanes) {
      for (int column = 0; column < count; column += kLanes) {
        Floats square[kLanes];
        MSTKNN_UNROLL for (int i = 0; i < kLanes; ++i) {
          square[i] =
              turn * load<Floats>(first + std::min(column + i, count - 1) * kCellSize + lane);
        }
        transpose(square);
        MSTKNN_UNROLL for (int i = 0; i < kLanes; ++i) store(&band_[lane + i][column], square[i]);
      }
    }
  }

  // How far those reach up and down, beyond their columns' shares.
  MSTKNN_NOINLINE void find_reach(const Factors& factors, const Patch& patch) {
    constexpr int kAtOnce = 4;
    const float* first = products(patch.band * kGroupSize);
    const int count = std::min(kGroupSize, factors.count - patch.band * kGroupSize);
    for (int lane = 0; lane < kCellSize; lane += kAtOnce * kLanes) {
      Floats most[kAtOnce], least[kAtOnce];
      MSTKNN_UNROLL for (int k = 0; k < kAtOnce; ++k) {
        const auto tangents = load<Floats>(queries_.tangents + lane + k * kLanes);
        most[k] = tangents > kWidestTangent ? splat(INFINITY) : splat(-INFINITY);
        least[k] = -most[k];
      }
      for (int i = 0; i < count; ++i) {
        MSTKNN_UNROLL for (int k = 0; k < kAtOnce; ++k) {
          const auto here = load<Floats>(first + i * kCellSize + lane + k * kLanes);
          const Floats low = here + patch.shares[i];
          most[k] = larger(here - patch.shares[i], most[k]);
          least[k] = low < least[k] ? low : least[k];
        }
      }
      MSTKNN_UNROLL for (int k = 0; k < kAtOnce; ++k) {
        store(up_ + lane + k * kLanes, factors.sign < 0 ? most[k] : -least[k]);
        store(down_ + lane + k * kLanes, factors.sign < 0 ? -least[k] : most[k]);
      }
    }
  }

  MSTKNN_NOINLINE void try_strips(std::span<const Strip> strips) {
    struct Passed {
      const Strip* strip;
      uint64_t queries[kWords];
    } all[kGroupSize], *end = all;
    for (const Strip& strip : strips) {
      const float* own = products(strip.factor);
      uint64_t passed[kWords] = {}, any = 0;
      MSTKNN_UNROLL for (int group = 0; group < kCellGroups; ++group) {
        Ints lacking[kGroupRegisters];  // floats, of which only the sign is wanted
        MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
          const int lane = group * kGroupSize + k * kLanes;
          const auto here = load<Floats>(own + lane);
          const Floats reach =
              larger(load<Floats>(up_ + lane) - here, load<Floats>(down_ + lane) + here);
          lacking[k] =
              Ints(strip.bar - strip.slope * load<Floats>(queries_.tangents + lane) - reach);
        }
        passed[group / 2] |= uint64_t(Isa::negative(lacking)) << group % 2 * kGroupSize;
      }
      MSTKNN_UNROLL for (int word = 0; word < kWords; ++word) {
        any |= end->queries[word] = passed[word] & queries_.scanning[word];
      }
      const int32_t first = any ? strip.first : 0;  // A branch here would be mispredicted.
      fetch(&references_.bars[first], sizeof(float[kGroupSize]));
      fetch(&references_.slopes[first], sizeof(float[kGroupSize]));
      end->strip = &strip;
      end += any != 0;
    }
    // Each step is taken for all strips, while what the next one needs is fetched.
    Hit* ends[kGroupSize + 1] = {patch_hits_};
    for (int i = 0; i < end - all; ++i)
      ends[i + 1] = try_nodes(*all[i].strip, all[i].queries, ends[i]);
    for (int i = 0; i < end - all; ++i) {
      if (ends[i + 1] > ends[i]) take_hits(*all[i].strip, {ends[i], ends[i + 1]});
    }
  }

  // A strip's numbers, each in the lane of its factor in the band.
  static MSTKNN_INLINE void spread(const Strip& strip, const float* numbers,
                                   Floats (&lanes)[kGroupRegisters]) {
    numbers += strip.first;
    float padded[kGroupSize];
    if (strip.present != UINT32_MAX) {
      std::fill_n(padded, kGroupSize, 0.0f);
      for (uint32_t bits = strip.present; bits; bits &= bits - 1) {
        padded[std::countr_zero(bits)] = *numbers++;
      }
      numbers = padded;
    }
    MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
      lanes[k] = load<Floats>(numbers + k * kLanes);
    }
  }

  MSTKNN_NOINLINE Hit* try_nodes(const Strip strip, const uint64_t (&passed)[kWords],
                                 Hit* const first) {
    Floats bars[kGroupRegisters], slopes[kGroupRegisters];
    spread(strip, references_.bars.data(), bars);
    spread(strip, references_.slopes.data(), slopes);
    const float* own = products(strip.factor);
    Hit* hit = first;
    const float* tangents = queries_.tangents;
    uint16_t lanes[kCellSize + kSpareNodes], *end = lanes;
    MSTKNN_UNROLL for (int group = 0; group < kCellGroups; ++group) {
      end = append_bits(uint32_t(passed[group / 2] >> group % 2 * kGroupSize),
                        &kCellPlaces[group * kGroupSize], end);
    }
    for (const int64_t lane : std::span(lanes, end)) {
      Ints lacking[kGroupRegisters];
      MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
        const Ints reach = Ints(load<Floats>(band_[lane] + k * kLanes) - own[lane]) & INT32_MAX;
        lacking[k] = Ints(bars[k] - slopes[k] * tangents[lane] - Floats(reach));
      }
      const uint32_t nodes = Isa::negative(lacking) & strip.present;
      *hit = {nodes, strip.first, int32_t(lane)};
      hit += nodes != 0;
    }
    if (hit > first && strip.heads >= 0) fetch(&references_.heads[strip.heads], sizeof(StripHeads));
    return hit;
  }

  // The nodes of a hit that pass the bound of rows/heads.h.
  MSTKNN_INLINE uint32_t try_heads(const StripHeads& heads, Hit hit, float own) const {
    constexpr int kQuads = kHeadDims / kQuadDims;
    const QueryHead& head = queries_.heads[hit.lane];
    Ints margins[1][kGroupRegisters];
    Length<kQuads>{kQuads}.multiply<kGroupSize>({Row{head.code, &head.bias}}, heads.panel[0],
                                                margins);
    MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
      const int i = k * kLanes;
      const Floats with_fit = (own - load<Floats>(band_[hit.lane] + i)) * losses_[hit.lane];
      const Floats product = with_fit * load<Floats>(heads.stretches + i) +
                             to_floats(margins[0][k]) * references_.basis.unit();
      const Floats spare = head.tail * load<Floats>(heads.tails + i) -
                           load<Floats>(heads.bars + i) + float(queries_.allowances[hit.lane]);
      margins[0][k] = Ints(Floats(Ints(product) & INT32_MAX) + spare);
    }
    return hit.nodes & not_negative(margins[0]);
  }

  // Queues a strip's hits for the product of codes.
  MSTKNN_NOINLINE void take_hits(const Strip strip, std::span<const Hit> hits) {
    Hit *const first = hits_ + hit_count_, *hit = first;
    uint32_t wanted = 0;
    for (Hit found : hits) {
      if (strip.heads >= 0) {
        const float own = products(strip.factor)[found.lane];
        found.nodes = try_heads(references_.heads[strip.heads], found, own);
      }
      *hit = found;
      hit += found.nodes != 0;
      wanted |= found.nodes;
    }
    if (strip.present != UINT32_MAX) {
      for (Hit& found : std::span(first, hit)) found.nodes = among(strip.present, found.nodes);
      wanted = among(strip.present, wanted);
    }
    if (hit - first >= kGroupSize / 2) hit = find_crowds(first, hit, wanted);
    hit_count_ = int(hit - hits_);
    for (; wanted; wanted &= wanted - 1) {
      __builtin_prefetch(&references_.fitted[strip.first + std::countr_zero(wanted)]);
      wanted_[wanted_count_++] = strip.first + std::countr_zero(wanted);
    }
    if (hit_count_ >= kMostHits || crowd_count_ >= kMostCrowds) {
      verify_pairs();
      verify_crowds();
    }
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

  // The same test for the other hits, pair by pair.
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

  static MSTKNN_INLINE void fetch(const void* first, int bytes) {
    const auto* begin = static_cast<const char*>(first);
    for (int byte = 0; byte < bytes; byte += 64) __builtin_prefetch(begin + byte);
    __builtin_prefetch(begin + bytes - 1);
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
  const int size_, registers_;
  const std::unique_ptr<Stored[]> products_;  // (factors, queries) floats, of one operator
  const std::unique_ptr<Stored[]> codes_;     // (queries, registers)
  int32_t biases_[kCellSize];
  float losses_[kCellSize];  // undo the queries' gains
  alignas(64) float band_[kCellSize][kGroupSize] = {};
  alignas(64) float up_[kCellSize], down_[kCellSize];
  Hit patch_hits_[kGroupSize * kCellSize + 1];
  Hit hits_[kMostHits + kCellSize];
  int32_t wanted_[kMostPairs];  // the fits of the hits, once each, whose codes are fetched ahead
  Crowd crowds_[kMostCrowds + kCellGroups];
  int open_band_ = -1, hit_count_ = 0, crowd_count_ = 0, wanted_count_ = 0;
  int32_t pair_fits_[kMostPairs], pair_lanes_[kMostPairs];
};

// The cells take turns at each patch, whose fits and codes are then fetched from memory once.
void scan(std::deque<Queries>& cells, const Workers& workers) {
  std::deque<Scanner> scanners(cells.begin(), cells.end());
  const RowIndex& references = cells[0].references;
  for (size_t op = 0; op < references.factors.size(); ++op) {
    for (Scanner& scanner : scanners) scanner.start(references.factors[op]);
    for (const Patch& patch : references.patches[op]) {
      workers.checkpoint();
      for (Scanner& scanner : scanners) scanner.scan(references.factors[op], patch);
    }
  }
  for (Scanner& scanner : scanners) scanner.finish();
}
