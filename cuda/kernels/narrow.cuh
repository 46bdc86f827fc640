#pragma once

// The sweep for narrow codes, where most pairs can be ruled out without being looked at. A warp
// owns a cell of queries, and puts each cell of references through three tests.
//
//  1. Balls: whether the cells come within a search radius. Each lane tries another cell.
//  2. Slabs (kernels/slabs.cuh): whether any query comes near enough, for eight cells at a time,
//     and then which. That leaves a shortlist of the queries.
//  3. Codes: the shortlist, eight at a time, against all the references, on tensor cores.
//
// Under an absolute distance the queries are also tried negated, with `sign` -1. The products of
// narrow codes are exact in float32, and a search radius has slack for the rounding of the rest.

#include "kernels/rescore.cuh"
#include "kernels/slabs.cuh"

namespace mstknn::gpu {

constexpr int kNarrowThreads = 4 * kWarp;

// For codes of 16 * kWords dimensions.
template <int kWords>
class NarrowSweeper {
 public:
  struct Shared {
    Selection<kCellNodes> selection;
    uint8_t shortlist[kCellNodes];
  };

  MSTKNN_DEVICE NarrowSweeper(const Sweep& sweep, int32_t own, Shared& shared)
      : sweep_(sweep),
        own_(own),
        first_(int64_t(own) * kCellNodes),
        shortlist_(shared.shortlist),
        selector_(sweep, first_, shared.selection) {}

  MSTKNN_DEVICE void run() {
    for (int32_t step = sweep_.begin; step < sweep_.end; step += kWarp) {
      const bool real = step + lane() < sweep_.end;
      const int32_t cell = real ? sweep_.cell_seen(own_, step + lane(), INT32_MAX) : -1;
      const Widths widths = test_balls(cell);
      const auto seen_by = [&](int source) {
        return Seen{max(from_lane(cell, source), 0),
                    {from_lane(widths.direct, source), from_lane(widths.mirrored, source)},
                    sweep_.faces_at(own_, min(step + source, sweep_.end - 1))};
      };
#pragma unroll 1
      for (int first = 0; first < kWarp; first += kMmaColumns) {
        if ((vote(widths.direct >= 0 || widths.mirrored >= 0) >> first & 0xFF) == 0) continue;
        const int column = first + 2 * mma_quarter();
        const int32_t centre = max(from_lane(cell, first + mma_node()), 0);
        for (uint32_t left = test_eight_slabs(centre, {seen_by(column), seen_by(column + 1)});
             left != 0;) {
          const int bit = pop_bit(left);
          search_cell(seen_by(first + bit / 2), bit % 2 ? -1 : 1);
        }
      }
    }
    selector_.rescore();
  }

 private:
  static constexpr int kPerLane = kCellNodes / kWarp;
  static constexpr int kTiles = 8;  // of references in registers, which give a lane 32 products
  static_assert(kCellNodes <= 256 && kCellNodes % (kTiles * kMmaRows) == 0);

  // |w| for each sign, or -1 if that sign is ruled out.
  struct Widths {
    float direct, mirrored;
  };

  // A cell of references.
  struct Seen {
    int32_t cell;
    Widths widths;
    Faces faces;

    // Whether a query may have a neighbour here. `product` is that of its code and this centre.
    MSTKNN_DEVICE bool is_near(int sign, int32_t along, int32_t product, float radius) const {
      const int32_t gap = along - sign * product - (sign > 0 ? faces.direct : faces.mirrored);
      return float(gap) <= width(sign) * radius;
    }

    MSTKNN_DEVICE float width(int sign) const { return sign > 0 ? widths.direct : widths.mirrored; }
  };

  static MSTKNN_DEVICE Words<4 * kWords> code(const int8_t* codes, int64_t index) {
    return load_words<4 * kWords>(codes, index);
  }

  MSTKNN_DEVICE Widths test_balls(int32_t cell) {
    const BlockView &queries = sweep_.queries, &references = sweep_.references;
    float longest = 0;
    for (int query = lane(); query < kCellNodes; query += kWarp) {
      longest = fmaxf(longest, selector_.search_radius(query, Cell{}));
    }
    longest = warp_max(longest);
    if (cell < 0) return {-1, -1};

    const Cell a = queries.cells[own_], b = references.cells[cell];
    const int32_t product = dot(code(queries.centres, own_), code(references.centres, cell));
    const float direct = sqrtf(float(a.centre_square + b.centre_square - 2 * product));
    const float mirrored = sqrtf(float(a.centre_square + b.centre_square + 2 * product));
    const float limit = a.radius + b.radius + longest + b.residual;
    return {direct <= limit ? direct : -1, sweep_.absolute && mirrored <= limit ? mirrored : -1};
  }

  // Of eight cells, bit 2 i is set if any query is near the i-th, and bit 2 i + 1 if any is near
  // its mirror image. Lane 4 g + t gives the number of cell g, and describes cells 2 t and 2 t + 1.
  MSTKNN_DEVICE uint32_t test_eight_slabs(int32_t centre, const Seen (&seen)[2]) {
    const Cell cells[2] = {sweep_.references.cells[seen[0].cell],
                           sweep_.references.cells[seen[1].cell]};
    uint32_t near = 0;
    multiply_by_centres<kWords>(
        sweep_.queries, own_, sweep_.references.centres, centre,
        [&](int query, int j, int32_t product) {
          const int32_t along = sweep_.queries.alongs[first_ + query];
          const float radius = selector_.search_radius(query, cells[j]);
          near |= uint32_t(seen[j].is_near(1, along, product, radius)) << 2 * j;
          near |= uint32_t(seen[j].is_near(-1, along, product, radius)) << (2 * j + 1);
        });
#pragma unroll
    for (int bit = 0; bit < 4; ++bit) {
      if (seen[bit / 2].width(bit % 2 ? -1 : 1) < 0) near &= ~(1u << bit);
    }
    near <<= 4 * mma_quarter();
#pragma unroll
    for (int step = 1; step < kWarp; step *= 2) near |= __shfl_xor_sync(kAllLanes, near, step);
    return near;
  }

  MSTKNN_DEVICE void search_cell(const Seen& seen, int sign) {
    const Cell references = sweep_.references.cells[seen.cell];
    const int count = make_shortlist(near_queries(seen, references, sign));
#pragma unroll 1
    for (int part = 0; count > 0 && part < kCellNodes; part += kTiles * kMmaRows) {
      test_codes(int64_t(seen.cell) * kCellNodes + part, references, sign, count);
    }
  }

  // Bit i is set if query 32 i + lane is near.
  MSTKNN_DEVICE uint32_t near_queries(const Seen& seen, const Cell& references, int sign) {
    const auto b = code(sweep_.references.centres, seen.cell);
    uint32_t near = 0;
#pragma unroll kPerLane / kWords
    for (int i = 0; i < kPerLane; ++i) {
      const int query = i * kWarp + lane();
      const int64_t x = first_ + query;
      const int32_t product = dot(code(sweep_.queries.codes, x), b);
      const float radius = selector_.search_radius(query, references);
      near |= uint32_t(seen.is_near(sign, sweep_.queries.alongs[x], product, radius)) << i;
    }
    return near;
  }

  MSTKNN_DEVICE int make_shortlist(uint32_t survivors) {
    int count = 0;
    __syncwarp();  // The last shortlist has been read.
    while (const uint32_t givers = vote(survivors != 0)) {
      if (survivors != 0) {
        shortlist_[count + place_among(givers)] = uint8_t(pop_bit(survivors) * kWarp + lane());
      }
      count += __popc(givers);
    }
    __syncwarp();
    return count;
  }

  // References are the rows, and queries the columns, so a shortlist is only rounded up to eight.
  MSTKNN_DEVICE void test_codes(int64_t first_reference, const Cell& seen, int sign, int count) {
    const int64_t first_row = first_reference + mma_node();
    Words<kWords> rows[2 * kTiles];
    int32_t half_squares[2 * kTiles];
#pragma unroll
    for (int i = 0; i < 2 * kTiles; ++i) {
      const int64_t node = first_row + 8 * i;
      rows[i] = load_words<kWords>(sweep_.references.codes, 4 * node + mma_quarter());
      half_squares[i] = sweep_.references.half_squares[node];
    }

#pragma unroll 1
    for (int listed = 0; listed < count; listed += kMmaColumns) {
      const int query = shortlist_[min(listed + mma_node(), count - 1)];
      auto column = load_words<kWords>(sweep_.queries.codes, 4 * (first_ + query) + mma_quarter());
      if (sign < 0) negate(column);
      const int32_t bar = listed + mma_node() < count ? selector_.bar(query, seen) : kFarthest;
      const int first_column = 2 * mma_quarter();
      const int32_t bars[2] = {from_lane(bar, 4 * first_column),
                               from_lane(bar, 4 * first_column + 4)};

      uint32_t misses = 0;
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) {
        Products products = {};
        multiply(products, rows[2 * tile], rows[2 * tile + 1], column);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          misses = note_miss(misses,
                             products[i / 2][i % 2] - half_squares[2 * tile + i / 2] - bars[i % 2]);
        }
      }
      selector_.take(misses, [&](int i) {
        return Pair{shortlist_[listed + first_column + i % 2], int32_t(first_row + 8 * (i / 2))};
      });
    }
  }

  const Sweep& sweep_;
  const int32_t own_;
  const int64_t first_;
  uint8_t* const shortlist_;
  Selector<kCellNodes, kWords> selector_;
};

// A warp for each cell of queries. The bounds leave enough registers for nothing to spill.
template <int kWords>
__global__ void __launch_bounds__(kNarrowThreads, kWords == 1 ? 3 + is_ampere_or_later() : 2)
    sweep_narrow(const __grid_constant__ Sweep sweep) {
  __shared__ typename NarrowSweeper<kWords>::Shared shared[kNarrowThreads / kWarp];
  const auto cell = int32_t(thread_in_grid() / kWarp);
  if (cell >= sweep.queries.cell_count) return;
  NarrowSweeper<kWords>(sweep, cell, shared[warp_in_block()]).run();
}

}  // namespace mstknn::gpu
