#include "search/cells.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "search/kernel.h"

namespace mstknn {
namespace {

constexpr int kLanesPerCell = kCellSize + kCentreLanes;
static_assert(kLanesPerCell % kMaxLanes == 0, "every panel starts on a cache line");

void write_lane(const int8_t* code, int quads, bool offset, Quad* lane, int panel_width) {
  for (int64_t k = 0; k < quads; ++k) {
    uint32_t quad;
    std::memcpy(&quad, code + k * kQuadDims, sizeof quad);
    lane[k * panel_width] = Quad(offset ? quad ^ 0x80808080 : quad);
  }
}

}  // namespace

PackedBlock::PackedBlock(const Block& source, const Kernel& chosen, Workers& workers)
    : block(source),
      kernel(chosen),
      quads(block.shape.dims / kQuadDims),
      slices(int(divide_up(block.shape.dims, kSliceDims))),
      cell_count(divide_up(block.size, kCellSize)),
      cells_(new Cell[cell_count]),
      panels_(new Line[cell_count * quads * (kLanesPerCell / kMaxLanes)]),
      centres_(new int8_t[cell_count * block.shape.dims]),
      biases_(new int32_t[(block.size + cell_count) * slices]) {
  for (int64_t node = 0; node < block.size; ++node) {
    largest_residual_ = std::max(largest_residual_, block.residuals[node]);
  }
  workers.for_ranges(cell_count, rows_per_task(kGroupSize * quads), [&](Range range) {
    for (int64_t index = range.begin; index < range.end; ++index) pack(index);
  });
}

void PackedBlock::pack(int64_t index) {
  const int dims = block.shape.dims;
  const bool offset = kernel.bias != nullptr;
  Cell& cell = cells_[index];
  cell.first = index * kCellSize;
  cell.size = int32_t(std::min<int64_t>(kCellSize, block.size - cell.first));
  const auto code_of = [&](int i) { return row(cell.first + std::min(i, cell.size - 1)).code; };

  Quad* panels = reinterpret_cast<Quad*>(panels_.get()) + index * quads * kLanesPerCell;
  Quad* centre_panel = panels + int64_t(quads) * kCellSize;
  cell.panels = panels;
  cell.centre_panel = centre_panel;
  std::fill_n(centre_panel, int64_t(quads) * kCentreLanes, 0);
  std::fill_n(cell.group_square, kCentreLanes, 0);

  // Centres are rounded to codes. Any point would be correct; the mean prunes best.
  std::vector<float> cell_mean(dims), mean(dims);
  std::vector<int8_t> group_centre(dims);
  for (int group = 0; group < kCellGroups; ++group) {
    const int begin = group * kGroupSize, end = begin + kGroupSize;
    std::fill(mean.begin(), mean.end(), 0.0f);
    for (int i = begin; i < end; ++i) {
      const int8_t* code = code_of(i);
      for (int k = 0; k < dims; ++k) mean[k] += float(code[k]) / kGroupSize;
      write_lane(code, quads, offset, panels + int64_t(begin) * quads + (i - begin), kGroupSize);
    }
    for (int k = 0; k < dims; ++k) cell_mean[k] += mean[k] / kCellGroups;
    const int8_t* centre = group_centre.data();
    quantise(mean.data(), dims, group_centre.data());
    write_lane(centre, quads, offset, centre_panel + group, kCentreLanes);
    cell.group_square[group] = code_dot(centre, centre, dims);
    for (int i = begin; i < end; ++i) cell.along_group[i] = code_dot(code_of(i), centre, dims);
  }

  int8_t* centre = &centres_[index * dims];
  int32_t* centre_biases = &biases_[(block.size + index) * slices];
  quantise(cell_mean.data(), dims, centre);
  kernel.write_biases(centre, dims, centre_biases);
  cell.centre = {centre, centre_biases};
  cell.centre_square = code_dot(centre, centre, dims);

  int32_t farthest = 0;
  for (int i = 0; i < kCellSize; ++i) {
    const int32_t square = code_dot(code_of(i), code_of(i), dims);
    cell.half_square[i] = square / 2;
    cell.along_cell[i] = code_dot(code_of(i), centre, dims);
    farthest = std::max(farthest, square - 2 * cell.along_cell[i] + cell.centre_square);
    if (i < cell.size) kernel.write_biases(code_of(i), dims, &biases_[(cell.first + i) * slices]);
  }
  cell.radius = std::sqrt(float(farthest));
}

}  // namespace mstknn
