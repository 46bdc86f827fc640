#pragma once

// What the sweeps need to know of each cell.

#include "kernels.h"
#include "kernels/mma.cuh"

namespace mstknn::gpu {

// A warp for each cell.
__global__ void describe_cells(const __grid_constant__ BlockView block) {
  const int64_t cell = thread_in_grid() / kWarp;
  if (cell >= block.cell_count) return;
  const int64_t first = cell * kCellNodes, last = block.size - 1;

  for (int dim = lane(); dim < block.dims; dim += kWarp) {
    int32_t sum = 0;
    for (int64_t node = first; node < first + kCellNodes; ++node) {
      if (node > last) block.codes[node * block.dims + dim] = block.codes[last * block.dims + dim];
      sum += block.codes[node * block.dims + dim];
    }
    block.centres[cell * block.dims + dim] = int8_t(rintf(float(sum) / kCellNodes));
  }
  __syncwarp();

  const int parts = block.dims / 16;
  int32_t centre_square = 0, farthest = 0;
  float residual = 0;
  for (int64_t node = first + lane(); node < first + kCellNodes; node += kWarp) {
    int32_t square = 0, along = 0;
    centre_square = 0;
    for (int part = 0; part < parts; ++part) {
      const auto code = load_words<4>(block.codes, node * parts + part);
      const auto centre = load_words<4>(block.centres, cell * parts + part);
      square += dot(code, code);
      along += dot(code, centre);
      centre_square += dot(centre, centre);
    }
    block.half_squares[node] = square / 2;
    block.alongs[node] = along;
    farthest = max(farthest, square + centre_square - 2 * along);
    if (node <= last) residual = fmaxf(residual, block.residuals[node]);
  }
  const Cell whole{centre_square, sqrtf(float(warp_max(farthest))), warp_max(residual)};
  if (lane() == 0) block.cells[cell] = whole;
}

}  // namespace mstknn::gpu
