#pragma once

// A block in the form that the CPU kernels read: cells of groups of nodes.

#include <cstdint>
#include <memory>

#include "common/workers.h"
#include "search/block.h"

namespace mstknn {

struct Kernel;

constexpr int kMaxLanes = 16;  // int32 lanes in the widest register
constexpr int kCentreLanes = divide_up(kCellGroups, kMaxLanes) * kMaxLanes;

// code_dot, in wide registers.
int32_t long_code_dot(const int8_t* left, const int8_t* right, int dims);

// A code as the left side of a product: broadcast to every lane, a quad at a time.
struct Row {
  const int8_t* code;
  const int32_t* biases;  // for each slice, what cancels the kernel's offset on the lanes
};

// The right side of a product is a *panel*: codes transposed to (quads, lanes), one int32 a quad,
// with the kernel's offset added to each byte.
using Quad = int32_t;

// The last cell of a block is filled up with copies of its last node.
struct alignas(64) Cell {
  int32_t along_cell[kCellSize];       // each code's dot product with the cell's centre
  int32_t along_group[kCellSize];      // ... with its group's centre
  int32_t half_square[kCellSize];      // ... with itself, halved and rounded down
  int32_t group_square[kCentreLanes];  // each group centre's dot product with itself
  int32_t centre_square;
  float radius;  // no code is farther from the centre
  int32_t size;
  int64_t first;  // its first node's place in the block
  Row centre;
  const Quad* panels;        // one for each group
  const Quad* centre_panel;  // the groups' centres
};

class PackedBlock {
 public:
  // The block's arrays must outlive this.
  PackedBlock(const Block& block, const Kernel& kernel, Workers& workers);

  const Block block;
  const Kernel& kernel;
  const int quads, slices;
  const int64_t cell_count;

  const Cell& cell(int64_t index) const { return cells_[index]; }
  float largest_residual() const { return largest_residual_; }
  Row row(int64_t node) const {
    return {block.codes + node * block.shape.dims, &biases_[node * slices]};
  }

  // Copies the vectors as int16, if their products fit int32, as those of ranks do. With half as
  // many bytes, distances take less than half as long.
  void shorten_vectors();
  int64_t short_width() const {
    return divide_up(block.shape.samples, 2 * kMaxLanes) * 2 * kMaxLanes;
  }
  // (size, short_width()), filled up with zeros; or null.
  const int16_t* short_vectors() const { return reinterpret_cast<int16_t*>(short_vectors_.get()); }

 private:
  struct alignas(64) Line {
    Quad quads[kMaxLanes];
  };

  void pack(int64_t index);

  float largest_residual_ = 0;
  std::unique_ptr<Cell[]> cells_;
  std::unique_ptr<Line[]> panels_, short_vectors_;
  std::unique_ptr<int8_t[]> centres_;
  std::unique_ptr<int32_t[]> biases_;  // the nodes', then the cell centres'
};

}  // namespace mstknn
