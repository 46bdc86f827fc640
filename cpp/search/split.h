#pragma once

// Cutting a set of codes in two across its widest direction. Cuts affect speed, never results.

#include <cstdint>
#include <span>
#include <vector>

#include "common/workers.h"

namespace mstknn {

using Direction = std::vector<int16_t>;

// A row of a code matrix, with its position along the latest direction.
struct Point {
  int32_t position, row;
};

struct CodeMatrix {
  int8_t* codes;
  int dims;

  int8_t* operator[](int64_t row) const { return codes + row * dims; }
};

// Reorders the points so that the first `count` are the lowest along their principal axis, and
// returns that axis. The position of points[count] is then the boundary.
Direction split(CodeMatrix codes, std::span<Point> points, int64_t count, const Workers& workers);

// Under an absolute distance x and -x are one node, so codes can be folded into a half space,
// where they lie twice as densely. This is the axis whose equator passes fewest of them.
Direction folding_axis(CodeMatrix codes, std::span<const Point> points);

// Negates a code if it points away from the axis.
void fold(int8_t* code, const Direction& axis);

}  // namespace mstknn
