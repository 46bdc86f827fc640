#pragma once

// The pairs of rows whose difference best tracks a target, for many training sets in one pass.
//
// A pair's score is (y.d)^2 / (|d|^2 + ridge), where d is the difference of its rows, centred on a
// training set, and y a centred target of length 1. With no ridge that is Pearson's r squared.
// The numerator follows from each row's own product with y. Every training set is all samples less
// two folds, so the denominators all follow from one sum of squares for each fold.

#include <array>
#include <cstdint>
#include <vector>

#include "common/workers.h"

namespace mstknn::signatures {

struct PairProblem {
  int64_t rows;
  // Every row once. It changes only the time, which is least with the strongest rows first.
  const int32_t* order;
  // Fold f is the samples from starts[f] up to starts[f + 1]. A fold may be empty.
  std::vector<int64_t> starts;
  std::vector<std::array<int64_t, 2>> left_out;  // The two folds that each training set lacks.
  std::vector<double> ridges;                    // For each target, above 0.
  const double* values;                          // Rows by samples.
  const double* sums;      // Rows by sets: the sum over the set, divided by the root of its size.
  const double* products;  // Rows by targets. Each set has as many targets, side by side.
  int64_t wanted;          // How many pairs will be chosen.
};

// For each target, pairs of rows side by side: best first, and in order of their rows among equals.
// Whichever 2 * (wanted - 1) rows are taken already, the best pair of the others is in the list.
std::vector<std::vector<int32_t>> best_pairs(const PairProblem& problem, Workers& workers);

}  // namespace mstknn::signatures
