#pragma once

#include <cstdint>

#include "common/workers.h"
#include "search/split.h"

namespace mstknn {

// Makes equal runs of codes rounder, by trading members between runs that lie close: k-means, with
// sizes held fixed. Top-down splits never undo an early cut, and this mends the worst of those.
// `rows` moves with the codes. A last run that is not whole is left alone.
struct Tightening {
  int run_size;
  int partners;  // how many of its nearest runs each one trades with
  int rounds;

  void apply(CodeMatrix codes, int32_t* rows, int64_t count, Workers& workers) const;
};

}  // namespace mstknn
