#pragma once

// The slab test of narrow codes, on tensor cores.
//
// With centres a and b, and w = b - a, a query x is at least (min y.w - x.w) / |w| from every
// reference y. Both terms are products of a cell's codes with centres, and the tensor cores take
// eight centres at a time: the references' term is found for a whole tile of queries at once, and
// the queries' term for eight cells of references.

#include "kernels.h"
#include "kernels/mma.cuh"

namespace mstknn::gpu {

static_assert(kTileCells == kMmaColumns);

// Multiplies a cell's codes by the centre that each group of four lanes names, and calls
// visit(place in the cell, j, product) for the lane's share: that of the centres 2 t + j.
template <int kWords, class Visit>
MSTKNN_DEVICE void multiply_by_centres(const BlockView& block, int32_t cell, const int8_t* centres,
                                       int32_t centre, Visit visit) {
  const auto column = load_words<kWords>(centres, 4 * int64_t(centre) + mma_quarter());
#pragma unroll 4
  for (int row = mma_node(); row < kCellNodes; row += kMmaRows) {
    const int64_t quarter = 4 * (int64_t(cell) * kCellNodes + row) + mma_quarter();
    Products products = {};
    multiply(products, load_words<kWords>(block.codes, quarter),
             load_words<kWords>(block.codes, quarter + 4 * 8), column);
#pragma unroll
    for (int i = 0; i < 4; ++i) visit(row + 8 * (i / 2), i % 2, products[i / 2][i % 2]);
  }
}

// Fills the sweep's faces. A warp for each tile of queries and each step.
template <int kWords>
__global__ void find_faces(const __grid_constant__ Sweep sweep) {
  const int64_t warp = thread_in_grid() / kWarp, steps = sweep.end - sweep.begin;
  const int32_t cells = sweep.queries.cell_count;
  if (warp / steps * kTileCells >= cells) return;
  const auto first = int32_t(warp / steps * kTileCells), step = int32_t(sweep.begin + warp % steps);
  const int32_t seen = sweep.cell_seen(first, step, INT32_MAX);
  const int32_t* alongs = sweep.references.alongs + int64_t(seen) * kCellNodes;

  Faces faces[2] = {{INT32_MIN, INT32_MIN}, {INT32_MIN, INT32_MIN}};
  multiply_by_centres<kWords>(sweep.references, seen, sweep.queries.centres,
                              min(first + mma_node(), cells - 1),
                              [&](int y, int j, int32_t product) {
                                faces[j].direct = max(faces[j].direct, product - alongs[y]);
                                faces[j].mirrored = max(faces[j].mirrored, -product - alongs[y]);
                              });
#pragma unroll
  for (int j = 0; j < 2; ++j) {
    const Faces whole{max_by_shuffles(faces[j].direct, 4), max_by_shuffles(faces[j].mirrored, 4)};
    const int32_t cell = first + 2 * mma_quarter() + j;
    if (mma_node() == 0 && cell < cells) sweep.faces_at(cell, step) = whole;
  }
}

}  // namespace mstknn::gpu
