// Kernel::scan: a cell of queries against all the fits of a block. Part of body.h.
//
// In the units of rows/index.h, with s a query's scaled products, rows/search.h's bound is
//
//     |kWeightUnit * s[first] + weight * s[second]| + slope * tangent >= bar.
//
// The queries of a cell are alike. So each fit is first tried with the greatest and the least s of
// each run of queries, which on real cohorts rules out 19 groups in 20, and then with the queries
// of the groups that are left.

using Shorts = int16_t __attribute__((vector_size(sizeof(Ints))));
using HalfShorts = int16_t __attribute__((vector_size(sizeof(Ints) / 2)));

class Scanner {
 public:
  Scanner(Queries& queries, ScanTable* tables)
      : queries_(queries),
        references_(queries.references),
        length_{queries.packed.quads},
        tables_(tables) {
    for (auto& vectors : vectors_) vectors.resize(int64_t(kWaiting) * references_.nodes.samples);
  }

  void run(const Workers& workers) {
    if (!queries_.sees_all) {
      project();
      queries_.hide_own_rows(tables_);
      find_extremes();
    }
    const int groups = int(divide_up(queries_.cell.size, kGroupSize));
    for (size_t first = 0; first < references_.fits.size(); first += kFitChunk) {
      workers.checkpoint();
      const Fit* fits = &references_.fits[first];
      if (!queries_.sees_all) try_runs(fits);
      for (int group = 0; group < groups; ++group) {
        queries_.sees_all ? take_all(int64_t(first), group) : try_group(fits, group);
        if (counts_[group] >= kFitChunk / 8) verify(group);
      }
    }
    for (int group = 0; group < groups; ++group) verify(group);
    rescore();
  }

 private:
  static constexpr int kRows = Isa::kRows, kShortLanes = 2 * kLanes;
  static constexpr int kRuns = std::max(kLanes, kCellGroups), kRunSize = kCellSize / kRuns;
  static constexpr int kWordFits = 32 / kRuns;      // whose runs make one word of bits
  static constexpr int kAhead = 16, kWaiting = 32;  // codes being fetched, and pairs' vectors
  static_assert(2 * kRuns <= ScanTable::kExtremes && kFitChunk % (kGroupSize * kWordFits) == 0);

  static MSTKNN_INLINE Shorts spread(Doubled value) { return Shorts(splat(value)); }

  MSTKNN_INLINE Shorts at(int64_t offset, int lane) const {
    return load<Shorts>(reinterpret_cast<const int16_t*>(tables_) + offset + lane);
  }

  // Of 64 margins, a bit for each two in a row, set if both are negative.
  static MSTKNN_INLINE uint32_t failing(const Shorts (&margins)[kGroupRegisters]) {
    Ints both[kGroupRegisters];
    MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
      both[k] = Ints(margins[k]) & Ints(margins[k]) << 16;
    }
    return Isa::negative(both);
  }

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
            store(tables_[std::min(first + r, count - 1)].products + lane,
                  __builtin_convertvector(rounded, HalfShorts));
          }
        }
      }
    }
  }

  MSTKNN_NOINLINE void find_extremes() {
    for (int64_t factor = 0; factor < references_.factor_count; ++factor) {
      ScanTable& table = tables_[factor];
      for (int run = 0; run < kRuns; ++run) {
        int16_t most = INT16_MIN, least = INT16_MAX;
        for (int i = 0; i < kRunSize; ++i) {
          const int16_t product = table.products[run * kRunSize + i];
          most = std::max(most, product), least = std::min(least, product);
        }
        table.extremes[2 * run] = table.swapped[2 * run + 1] = most;
        table.extremes[2 * run + 1] = table.swapped[2 * run] = int16_t(-least);
      }
    }
    for (int run = 0; run < kRuns; ++run) {
      const int16_t* own = queries_.tangents + run * kRunSize;
      run_tangents_[2 * run] = run_tangents_[2 * run + 1] = *std::max_element(own, own + kRunSize);
    }
  }

  MSTKNN_NOINLINE void try_runs(const Fit* fits) {
    constexpr int kPerFit = kRuns / kLanes;
    Shorts tangents[kPerFit];
    std::memcpy(tangents, run_tangents_, sizeof tangents);
    for (uint32_t& word : failed_runs_) {
      Shorts margins[kGroupRegisters];
      MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
        const Fit& fit = fits[k / kPerFit];
        const int lane = k % kPerFit * kShortLanes;
        margins[k] = at(fit.first, lane) * kWeightUnit + at(fit.second, lane) * spread(fit.weight) +
                     tangents[k % kPerFit] * spread(fit.slope) - spread(fit.bar);
      }
      word = failing(margins), fits += kWordFits;
    }
  }

  // Lists the places of the fits that passed with one of a group's runs, and returns their end.
  MSTKNN_INLINE uint16_t* list_places(int group, uint16_t* end) const {
    constexpr int kRunsEach = kRuns / kCellGroups;
    for (int word = 0; word < kFitChunk / kWordFits; word += kGroupSize) {
      MSTKNN_UNROLL for (int fit = 0; fit < kWordFits; ++fit) {
        Ints failed[kGroupRegisters];
        MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
          const Ints runs = load<Ints>(failed_runs_ + word + k * kLanes);
          failed[k] = (runs & runs << (kRunsEach - 1))
                      << (32 - fit * kRuns - (group + 1) * kRunsEach);
        }
        const uint32_t passed = ~Isa::negative(failed);
        end = append_places<kWordFits>(passed, word * kWordFits + fit, end);
      }
    }
    return end;
  }

  // Adds the fits that pass with a query of one group to the nodes that the group has to see.
  MSTKNN_NOINLINE void try_group(const Fit* fits, int group) {
    constexpr int kPerFit = kGroupSize / kShortLanes;
    uint16_t places[kFitChunk + 8];
    uint16_t* end = list_places(group, places);
    if ((end - places) % 2) end[0] = end[-1];  // It does no harm to see a node twice.
    Shorts tangents[kPerFit];
    std::memcpy(tangents, queries_.tangents + group * kGroupSize, sizeof tangents);
    int32_t* nodes = nodes_[group] + counts_[group];
    for (const uint16_t* place = places; place < end; place += 2) {
      Shorts margins[kGroupRegisters];
      MSTKNN_UNROLL for (int k = 0; k < kGroupRegisters; ++k) {
        const Fit& fit = fits[place[k / kPerFit]];
        const int lane = group * kGroupSize + k % kPerFit * kShortLanes;
        const Shorts sum = at(fit.first - kCellSize, lane) * kWeightUnit +
                           at(fit.second_products, lane) * spread(fit.signed_weight);
        margins[k] =
            (sum < 0 ? -sum : sum) + tangents[k % kPerFit] * spread(fit.slope) - spread(fit.bar);
      }
      const uint32_t passed = ~failing(margins);
      *nodes = fits[place[0]].node, nodes += (passed & 0xFFFF) != 0;
      *nodes = fits[place[1]].node, nodes += passed > 0xFFFF;
    }
    counts_[group] = int(nodes - nodes_[group]);
  }

  void take_all(int64_t first, int group) {
    const int64_t end = std::min(first + kFitChunk, references_.packed.block.size);
    for (int64_t node = first; node < end; ++node) nodes_[group][counts_[group]++] = int32_t(node);
  }

  // The test of filter.h, but by the queries' search radii alone.
  MSTKNN_NOINLINE void verify(int group) {
    const int count = std::exchange(counts_[group], 0), lane = group * kGroupSize;
    const int32_t* nodes = nodes_[group];
    const PackedBlock& seen = references_.packed;
    const auto half_square = [&](uint32_t node) {
      return &seen.cell(node / kCellSize).half_square[node % kCellSize];
    };
    for (int i = 0, fetched = 0; i < count; i += kRows) {
      for (; fetched < std::min(i + kAhead, count); ++fetched) {
        const Row row = seen.row(nodes[fetched]);
        fetch(row.code, length_.dims());
        __builtin_prefetch(row.biases), __builtin_prefetch(half_square(nodes[fetched]));
      }
      Row rows[kRows];
      MSTKNN_UNROLL for (int r = 0; r < kRows; ++r) rows[r] =
          seen.row(nodes[std::min(i + r, count - 1)]);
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
        for (; masks[r]; masks[r] &= masks[r] - 1)
          add(lane + std::countr_zero(masks[r]), nodes[i + r]);
      }
    }
  }

  static MSTKNN_INLINE void fetch(const void* first, int64_t bytes) {
    const auto* end = static_cast<const char*>(first) + bytes;
    for (const auto* at = static_cast<const char*>(first); at < end; at += 64)
      __builtin_prefetch(at);
    __builtin_prefetch(end - 1);
  }

  // A node that shares a row with the query was offered with that row.
  MSTKNN_NOINLINE void add(int lane, int32_t node) {
    const int64_t query = queries_.cell.first + lane;
    const int32_t id = queries_.packed.block.ids[query];
    if (id == references_.packed.block.ids[node]) return;
    if (!queries_.sees_all && references_.share_row(id, node)) return;
    waiting_queries_[waiting_count_] = int32_t(query);
    waiting_nodes_[waiting_count_++] = node;
    if (waiting_count_ == kWaiting) rescore();
  }

  MSTKNN_NOINLINE void rescore() {
    const Block &ours = queries_.packed.block, &theirs = references_.packed.block;
    const int samples = ours.shape.samples;
    const int count = std::exchange(waiting_count_, 0);
    references_.write_vectors(ours, Ids(waiting_queries_, count), vectors_[0].data());
    references_.write_vectors(theirs, Ids(waiting_nodes_, count), vectors_[1].data());
    for (int64_t i = 0; i < count; ++i) {
      const int64_t query = waiting_queries_[i], node = waiting_nodes_[i];
      const auto dot =
          double(vector_dot<Isa>(&vectors_[0][i * samples], &vectors_[1][i * samples], samples));
      const float gap = distance(dot, ours.squares[query], theirs.squares[node], queries_.absolute);
      if (offer(queries_.lists.of(query), queries_.lists.q, make_entry(gap, theirs.ids[node]))) {
        queries_.update_allowance(int(query - queries_.cell.first));
      }
    }
  }

  Queries& queries_;
  const RowIndex& references_;
  const Length<0> length_;
  ScanTable* const tables_;
  int16_t run_tangents_[2 * kRuns];
  uint32_t failed_runs_[kFitChunk / kWordFits];  // a bit for each fit of a chunk, and each run
  int32_t nodes_[kCellGroups][kFitChunk + kFitChunk / 8 + 1];
  int counts_[kCellGroups] = {}, waiting_count_ = 0;
  int32_t waiting_queries_[kWaiting], waiting_nodes_[kWaiting];
  std::vector<int32_t> vectors_[2];  // of the waiting queries and nodes
};

void scan(Queries& queries, ScanTable* tables, const Workers& workers) {
  Scanner(queries, tables).run(workers);
}
