// Kernel::scan: up to four cells of queries against all the strips of a block. Part of body.h.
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
        products_(new Stored[(references_.factors[0].count + 1) * int64_t(kCellSize / kLanes)]),
        verifier_(queries) {
    for (int lane = 0; lane < kCellSize; ++lane) {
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
    verifier_.flush();
    queries_.flush();
  }

 private:
  static constexpr int kRows = Isa::kRows, kWords = kCellSize / 64;
  MSTKNN_INLINE float* products(int64_t factor) const {
    return reinterpret_cast<float*>(products_.get()) + factor * kCellSize;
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

  // How far a patch's products reach up and down, beyond their columns' shares.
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
      const float* firsts = products(strip.factor);
      uint64_t passed[kWords] = {}, any = 0;
      MSTKNN_UNROLL for (int group = 0; group < kCellGroups; ++group) {
        Ints lacking[kGroupRegisters];  // floats, of which only the sign is wanted
        MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
          const int lane = group * kGroupSize + k * kLanes;
          const auto here = load<Floats>(firsts + lane);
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
    for (int i = 0; i < end - all; ++i) {
      ends[i + 1] = try_nodes(*all[i].strip, all[i].queries, ends[i]);
    }
    for (int i = 0; i < end - all; ++i) {
      const Strip& strip = *all[i].strip;
      std::span hits(ends[i], ends[i + 1]);
      if (strip.heads >= 0 && !hits.empty()) hits = try_heads(strip, hits);
      if (!hits.empty()) verifier_.add(strip, hits);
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

  // Writes a strip's hits, and returns their end.
  MSTKNN_NOINLINE Hit* try_nodes(const Strip strip, const uint64_t (&passed)[kWords],
                                 Hit* const first) {
    Floats bars[kGroupRegisters], slopes[kGroupRegisters];
    spread(strip, references_.bars.data(), bars);
    spread(strip, references_.slopes.data(), slopes);
    const float* firsts = products(strip.factor);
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
        const Ints reach = Ints(load<Floats>(band_[lane] + k * kLanes) - firsts[lane]) & INT32_MAX;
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
  MSTKNN_INLINE uint32_t passing_heads(const StripHeads& heads, Hit hit, float first) const {
    constexpr int kQuads = kHeadDims / kQuadDims;
    const QueryHead& head = queries_.heads[hit.lane];
    Ints margins[1][kGroupRegisters];
    Length<kQuads>{kQuads}.multiply<kGroupSize>({Row{head.code, &head.bias}}, heads.panel[0],
                                                margins);
    MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
      const int i = k * kLanes;
      const Floats with_fit = (first - load<Floats>(band_[hit.lane] + i)) * losses_[hit.lane];
      const Floats product = with_fit * load<Floats>(heads.stretches + i) +
                             to_floats(margins[0][k]) * references_.basis.unit();
      const Floats spare = head.tail * load<Floats>(heads.tails + i) -
                           load<Floats>(heads.bars + i) + float(queries_.allowances[hit.lane]);
      margins[0][k] = Ints(Floats(Ints(product) & INT32_MAX) + spare);
    }
    return hit.nodes & not_negative(margins[0]);
  }

  MSTKNN_NOINLINE std::span<Hit> try_heads(const Strip& strip, std::span<Hit> hits) const {
    const StripHeads& heads = references_.heads[strip.heads];
    const float* firsts = products(strip.factor);
    Hit* end = hits.data();
    for (const Hit hit : hits) {
      const uint32_t nodes = passing_heads(heads, hit, firsts[hit.lane]);
      *end = {nodes, hit.first, hit.lane};
      end += nodes != 0;
    }
    return {hits.data(), end};
  }

  Queries& queries_;
  const RowIndex& references_;
  const Length<0> length_;
  const std::unique_ptr<Stored[]> products_;  // (factors, queries) floats, of one operator
  Verifier verifier_;
  int open_band_ = -1;
  float losses_[kCellSize];  // undo the queries' gains
  alignas(64) float band_[kCellSize][kGroupSize] = {};
  alignas(64) float up_[kCellSize], down_[kCellSize];
  Hit patch_hits_[kGroupSize * kCellSize + 1];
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
