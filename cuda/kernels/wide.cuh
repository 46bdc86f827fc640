#pragma once

// The sweep for wide codes, which slabs no longer separate: a tiled product of all the pairs.
//
// A thread block owns a cell of queries, 32 to each warp, and multiplies it by 128 references at a
// time, a slice of dimensions after another. The references, which every warp needs, pass through
// two stages of shared memory. The next slice is loaded while the tensor cores work on this one,
// and the products never leave registers.

#include "kernels/rescore.cuh"

namespace mstknn::gpu {

constexpr int kWideThreads = kCellNodes;

class WideSweeper {
  static constexpr int kReferences = 128, kTiles = kReferences / kMmaColumns;
  static constexpr int kNearCells = 16;  // Those of one run of 4096 nodes.
  static constexpr int kRows = 4;        // A lane sees queries g, g + 8, g + 16 and g + 24.
  static constexpr int kStageQuarters = 4 * kReferences, kCopies = kStageQuarters / kWideThreads;
  using Quarter = Words<kNarrowDims / 16>;  // of a slice

 public:
  struct Shared {
    // A warp reads and writes 32 consecutive quarters at a time, so banks never conflict.
    Quarter stages[2][kStageQuarters];
    Selection<kWarp> selections[kWideThreads / kWarp];
  };

  MSTKNN_DEVICE WideSweeper(const Sweep& sweep, Shared& shared)
      : sweep_(sweep),
        shared_(shared),
        first_(thread_in_grid() - lane()),
        selector_(sweep, first_, shared.selections[warp_in_block()]) {}

  MSTKNN_DEVICE void run() {
    for (int32_t step = sweep_.begin; step < sweep_.end; ++step) {
      const int32_t cell = sweep_.cell_seen(int32_t(blockIdx.x), step, kNearCells);
#pragma unroll 1
      for (int part = 0; part < kCellNodes; part += kReferences) {
        const int64_t first_reference = int64_t(cell) * kCellNodes + part;
        if (first_reference >= sweep_.references.size) break;
        Products products[kRows / 2][kTiles] = {};
        multiply_all(first_reference, products);
        select(first_reference, sweep_.references.cells[cell], products);
        // A warp that rescores keeps the others waiting, so they all do it together, and before
        // any is forced to. This barrier also frees the stages for the next references.
        if (__syncthreads_or(selector_.waiting() >= kWarp / 2)) selector_.rescore();
      }
    }
    selector_.rescore();
  }

 private:
  // A thread's part in loading one slice.
  struct Slice {
    Quarter queries[kRows], references[kCopies];
  };

  MSTKNN_DEVICE Slice load_slice(int64_t first_reference, int slice) const {
    const int quarters = sweep_.queries.dims / 16, quarter = 4 * slice + mma_quarter();
    Slice loaded;
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const int64_t node = first_ + mma_node() + 8 * i;
      loaded.queries[i] = load_words<4>(sweep_.queries.codes, node * quarters + quarter);
    }
#pragma unroll
    for (int i = 0; i < kCopies; ++i) {
      const int64_t node = first_reference + (i * kWideThreads + threadIdx.x) / 4;
      loaded.references[i] = load_words<4>(sweep_.references.codes, node * quarters + quarter);
    }
    return loaded;
  }

  MSTKNN_DEVICE void multiply_all(int64_t first_reference, Products (&sums)[kRows / 2][kTiles]) {
    const int slices = sweep_.queries.dims / kNarrowDims;
    Slice next = load_slice(first_reference, 0);
#pragma unroll 1
    for (int slice = 0; slice < slices; ++slice) {
      // This stage was last read two slices ago, and every warp has passed a barrier since.
      Quarter* stage = shared_.stages[slice % 2];
      const Slice now = next;
#pragma unroll
      for (int i = 0; i < kCopies; ++i) stage[i * kWideThreads + threadIdx.x] = now.references[i];
      if (slice + 1 < slices) next = load_slice(first_reference, slice + 1);
      __syncthreads();
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) {
        const Quarter column = stage[tile * kWarp + lane()];
#pragma unroll
        for (int i = 0; i < kRows / 2; ++i) {
          multiply(sums[i][tile], now.queries[2 * i], now.queries[2 * i + 1], column);
        }
      }
    }
  }

  MSTKNN_DEVICE void select(int64_t first_reference, const Cell& seen,
                            const Products (&products)[kRows / 2][kTiles]) {
    const auto reference = [first = int32_t(first_reference) + 2 * mma_quarter()](int i) {
      return first + i / 2 * kMmaColumns + i % 2;
    };
    int32_t bars[kRows];
    uint32_t misses[kRows] = {};
#pragma unroll
    for (int row = 0; row < kRows; ++row) bars[row] = selector_.bar(mma_node() + 8 * row, seen);
#pragma unroll
    for (int i = 0; i < 2 * kTiles; ++i) {
      const int32_t half_square = sweep_.references.half_squares[reference(i)];
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        const int32_t product = products[row / 2][i / 2][row % 2][i % 2];
        const int32_t best = sweep_.absolute ? abs(product) : product;
        misses[row] = note_miss(misses[row], best - half_square - bars[row]);
      }
    }
    // One copy of `take` serves all the rows. Indexing by `row` would move them out of registers.
#pragma unroll 1
    for (int row = 0; row < kRows; ++row) {
      selector_.take(misses[0], [&](int i) { return Pair{mma_node() + 8 * row, reference(i)}; });
#pragma unroll
      for (int i = 0; i + 1 < kRows; ++i) misses[i] = misses[i + 1];
    }
  }

  const Sweep& sweep_;
  Shared& shared_;
  const int64_t first_;
  Selector<kWarp, 8> selector_;  // Eight lanes read a whole cache line of a vector.
};

static_assert(sizeof(WideSweeper::Shared) <= 48 << 10, "more would need an opt-in at launch");

// A thread block for each cell of queries.
__global__ void __launch_bounds__(kWideThreads, 1) sweep_wide(const __grid_constant__ Sweep sweep) {
  __shared__ WideSweeper::Shared shared;
  WideSweeper(sweep, shared).run();
}

}  // namespace mstknn::gpu
