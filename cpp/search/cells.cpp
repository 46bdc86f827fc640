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

MSTKNN_WITH_AVX2 void shorten(const int32_t* __restrict from, int64_t count,
                              int16_t* __restrict to) {
  for (int64_t i = 0; i < count; ++i) to[i] = int16_t(from[i]);
}

MSTKNN_WITH_AVX2 void add_code(const int8_t* __restrict code, int dims, int16_t* __restrict sum) {
  for (int k = 0; k < dims; ++k) sum[k] = int16_t(sum[k] + code[k]);
}

int32_t dot(const int8_t* left, const int8_t* right, int dims) {
  return dims == kMinDims ? code_dot(left, right, kMinDims) : long_code_dot(left, right, dims);
}

}  // namespace

MSTKNN_WITH_AVX2 int32_t long_code_dot(const int8_t* left, const int8_t* right, int dims) {
  return code_dot(left, right, dims);
}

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

void PackedBlock::shorten_vectors() {
  const auto is_short = [](double square) { return square <= double(INT16_MAX) * INT16_MAX; };
  if (!std::all_of(block.squares, block.squares + block.size, is_short)) return;
  const int64_t samples = block.shape.samples, width = short_width();
  short_vectors_.reset(new Line[block.size * width * sizeof(int16_t) / sizeof(Line)]);
  auto* vector = reinterpret_cast<int16_t*>(short_vectors_.get());
  for (int64_t node = 0; node < block.size; ++node, vector += width) {
    shorten(block.vectors + node * samples, samples, vector);
    std::fill(vector + samples, vector + width, 0);
  }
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
  std::vector<int16_t> sum(dims);
  std::vector<int8_t> group_centre(dims);
  for (int group = 0; group < kCellGroups; ++group) {
    const int begin = group * kGroupSize, end = begin + kGroupSize;
    std::ranges::fill(sum, 0);
    for (int i = begin; i < end; ++i) {
      const int8_t* code = code_of(i);
      add_code(code, dims, sum.data());
      write_lane(code, quads, offset, panels + int64_t(begin) * quads + (i - begin), kGroupSize);
    }
    for (int k = 0; k < dims; ++k) mean[k] = float(sum[k]) / kGroupSize;
    for (int k = 0; k < dims; ++k) cell_mean[k] += mean[k] / kCellGroups;
    const int8_t* centre = group_centre.data();
    quantise(mean.data(), dims, group_centre.data());
    write_lane(centre, quads, offset, centre_panel + group, kCentreLanes);
    cell.group_square[group] = dot(centre, centre, dims);
    for (int i = begin; i < end; ++i) cell.along_group[i] = dot(code_of(i), centre, dims);
  }

  int8_t* centre = &centres_[index * dims];
  int32_t* centre_biases = &biases_[(block.size + index) * slices];
  quantise(cell_mean.data(), dims, centre);
  kernel.write_biases(centre, dims, centre_biases);
  cell.centre = {centre, centre_biases};
  cell.centre_square = dot(centre, centre, dims);

  int32_t farthest = 0;
  for (int i = 0; i < kCellSize; ++i) {
    const int32_t square = dot(code_of(i), code_of(i), dims);
    cell.half_square[i] = square / 2;
    cell.along_cell[i] = dot(code_of(i), centre, dims);
    farthest = std::max(farthest, square - 2 * cell.along_cell[i] + cell.centre_square);
    if (i < cell.size) kernel.write_biases(code_of(i), dims, &biases_[(cell.first + i) * slices]);
  }
  cell.radius = std::sqrt(float(farthest));
}

}  // namespace mstknn
