// Kernel::scan: a cell of queries against all the fits of a block. Part of body.h.
//
// In the units of rows/index.h, with s a query's scaled products, rows/search.h's bound is
//
//     |kWeightUnit * s[first] + weight * s[second]| + slope * tangent >= bar.

using Shorts = int16_t __attribute__((vector_size(sizeof(Ints))));
using Unsigned = uint16_t __attribute__((vector_size(sizeof(Ints))));
using HalfShorts = int16_t __attribute__((vector_size(sizeof(Ints) / 2)));

template <class Set>
MSTKNN_INLINE bool any_reaches(Unsigned values, uint16_t bar) {
  if constexpr (requires { Set::any_reaches(Ints{}, Ints{}); }) {
    return Set::any_reaches(Ints(values), Ints(bar - Unsigned{}));
  } else {
    const auto reached = values >= bar;
    uint64_t words[sizeof reached / 8], any = 0;
    std::memcpy(words, &reached, sizeof reached);
    for (const uint64_t word : words) any |= word;
    return any != 0;
  }
}

class Scanner {
 public:
  Scanner(Queries& queries, int16_t* products)
      : queries_(queries), references_(queries.references), length_{queries.packed.quads}, products_(products) {}

  void run(const Workers& workers) {
    project();
    queries_.hide_own_rows(products_);
    const int groups = int(divide_up(queries_.cell.size, kGroupSize));
    for (std::span<const Fit> left = references_.fits; !left.empty();) {
      workers.checkpoint();
      const std::span<const Fit> fits = left.first(std::min<size_t>(left.size(), kChunk));
      left = left.subspan(fits.size());
      for (int first = 0; first < groups; first += kBatchGroups) {
        const int hits = scan(fits, first);
        for (int group = first; group < std::min(first + kBatchGroups, groups); ++group) {
          shortlist(fits, hits, group);
          if (counts_[group] >= kChunk / 8) verify(group);
        }
      }
    }
    for (int group = 0; group < groups; ++group) verify(group);
  }

 private:
  static constexpr int kChunk = 1024, kRows = Isa::kRows;
  static constexpr int kShortLanes = 2 * kLanes, kPerGroup = kGroupSize / kShortLanes;
  // The groups that are scanned together, with two registers held for each of theirs.
  static constexpr int kBatchGroups = kLanes == 16 ? 8 : kLanes == 8 ? 2 : 1;
  static constexpr int kBatch = kBatchGroups * kPerGroup;

  MSTKNN_NOINLINE void project() {
    const int64_t count = references_.factor_count;
    for (int64_t first = 0; first < count; first += kRows) {
      Row rows[kRows];
      for (int r = 0; r < kRows; ++r) rows[r] = references_.factor(std::min(first + r, count - 1));
      for (int group = 0; group < kCellGroups; ++group) {
        Ints dots[kRows][kGroupRegisters];
        length_.multiply<kGroupSize>(rows, length_.panel(queries_.cell, group), dots);
        MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
          MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
            const int lane = group * kGroupSize + k * kLanes;
            const Floats scaled = to_floats(dots[r][k]) * load<Floats>(queries_.gains + lane);
            const Ints rounded = Ints(scaled + 0x1.8p23f);  // Its low bits are the nearest integer.
            store(products_ + std::min(first + r, count - 1) * kCellSize + lane,
                  __builtin_convertvector(rounded, HalfShorts));
          }
        }
      }
    }
  }

  MSTKNN_INLINE Shorts products(int64_t factor, int lane) const {
    return load<Shorts>(products_ + factor * kCellSize + lane);
  }

  static MSTKNN_INLINE Unsigned left_side(const Fit& fit, Shorts first, Shorts second, Unsigned tangents) {
    const Shorts sum = first + fit.weight * second;
    return Unsigned(sum < 0 ? -sum : sum) + fit.slope * tangents;
  }

  // Lists the fits that pass with any query of a batch, and returns how many there are.
  MSTKNN_NOINLINE int scan(std::span<const Fit> fits, int first_group) {
    const int lane = first_group * kGroupSize;
    Shorts first[kBatch];
    Unsigned tangents[kBatch];
    MSTKNN_UNROLL for (int k = 0; k < kBatch; ++k) {
      tangents[k] = load<Unsigned>(queries_.tangents + lane + k * kShortLanes);
    }
    int hits = 0;
    for (int i = 0, count = int(fits.size()); i < count;) {
      const int32_t factor = fits[i].first;
      MSTKNN_UNROLL for (int k = 0; k < kBatch; ++k) {
        first[k] = products(factor, lane + k * kShortLanes) * kWeightUnit;
      }
      do {
        const Fit& fit = fits[i];
        Unsigned top{};
        MSTKNN_UNROLL for (int k = 0; k < kBatch; ++k) {
          const Shorts second = products(fit.second, lane + k * kShortLanes);
          const Unsigned own = left_side(fit, first[k], second, tangents[k]);
          top = k == 0 ? own : larger(top, own);
        }
        hits_[hits] = i;
        hits += any_reaches<Isa>(top, fit.bar);
      } while (++i < count && fits[i].first == factor);
    }
    return hits;
  }

  // Adds the hits that pass with one group to the nodes that it has to see.
  MSTKNN_NOINLINE void shortlist(std::span<const Fit> fits, int hits, int group) {
    int32_t* nodes = nodes_[group];
    int count = counts_[group];
    if (queries_.sees_all[group]) {
      for (const Fit& fit : fits) nodes[count++] = fit.node;
      hits = 0;
    }
    for (int i = 0; i < hits; ++i) {
      const Fit& fit = fits[hits_[i]];
      Unsigned top{};
      MSTKNN_UNROLL for (int k = 0; k < kPerGroup; ++k) {
        const int lane = group * kGroupSize + k * kShortLanes;
        top = larger(top, left_side(fit, products(fit.first, lane) * kWeightUnit, products(fit.second, lane),
                                    load<Unsigned>(queries_.tangents + lane)));
      }
      nodes[count] = fit.node;
      count += any_reaches<Isa>(top, fit.bar);
    }
    counts_[group] = count;
  }

  // The test of filter.h, but by the queries' search radii alone, and then the true distance.
  MSTKNN_NOINLINE void verify(int group) {
    const int count = std::exchange(counts_[group], 0), lane = group * kGroupSize;
    const int32_t* nodes = nodes_[group];
    const PackedBlock& seen = references_.packed;
    const auto half_square = [&](int64_t node) {
      return &seen.cell(node / kCellSize).half_square[node % kCellSize];
    };
    const auto fetch = [&](int from, int to) {
      for (int i = from; i < std::min(to, count); ++i) {
        const Row row = seen.row(nodes[i]);
        for (int byte = 0; byte < length_.dims() + 63; byte += 64) __builtin_prefetch(row.code + byte);
        __builtin_prefetch(row.biases), __builtin_prefetch(half_square(nodes[i]));
      }
    };
    fetch(0, kAhead);
    for (int i = 0; i < count; i += kRows) {
      fetch(i + kAhead, i + kAhead + kRows);
      Row rows[kRows];
      MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = seen.row(nodes[std::min(i + r, count - 1)]);
      Ints margins[kRows][kGroupRegisters];
      length_.multiply<kGroupSize>(rows, length_.panel(queries_.cell, group), margins);
      uint32_t masks[kRows];
      MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) {
        const Ints square = splat(*half_square(nodes[std::min(i + r, count - 1)]));
        MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
          Ints& margin = margins[r][k];
          margin = (queries_.absolute ? magnitude(margin) : margin) - square +
                   load<Ints>(queries_.allowances + lane + k * kLanes);
        }
        masks[r] = not_negative(margins[r]);
      }
      for (int r = 0; r < std::min(kRows, count - i); ++r) {
        for (; masks[r]; masks[r] &= masks[r] - 1) rescore(lane + std::countr_zero(masks[r]), nodes[i + r]);
      }
    }
  }

  MSTKNN_INLINE void rescore(int lane, int64_t node) {
    const Block &ours = queries_.packed.block, &theirs = references_.packed.block;
    const int64_t query = queries_.cell.first + lane;
    if (ours.ids[query] == theirs.ids[node]) return;
    const int samples = ours.shape.samples;
    const auto dot = double(vector_dot<Isa>(ours.vectors + query * samples, theirs.vectors + node * samples, samples));
    const float gap = distance(dot, ours.squares[query], theirs.squares[node], queries_.absolute);
    if (offer(queries_.lists.of(query), queries_.lists.q, make_entry(gap, theirs.ids[node]))) {
      queries_.update_allowance(lane);
    }
  }

  static constexpr int kAhead = 12;  // nodes whose codes are being fetched

  Queries& queries_;
  const RowIndex& references_;
  const Length<0> length_;
  int16_t* const products_;  // (factors, kCellSize)
  int hits_[kChunk], counts_[kCellGroups] = {};
  int32_t nodes_[kCellGroups][kChunk + kChunk / 8];
};

void scan(Queries& queries, int16_t* products, const Workers& workers) {
  Scanner(queries, products).run(workers);
}
