#pragma once

#include <span>

#include "common/workers.h"
#include "search/split.h"

namespace mstknn {

struct Tightening {
  int run_size;  // whole groups, and at most a cell
  int partners;  // how many of its nearest runs each one trades with; at most 64
  int rounds;
};

// Makes equal runs of points rounder, by trading members between runs that lie close: k-means, with
// sizes held fixed. Top-down splits never undo an early cut, and this mends the worst of those.
// A last run that is not whole is left alone.
void tighten(Tightening tightening, CodeMatrix codes, std::span<Point> points, Workers& workers);

}  // namespace mstknn
