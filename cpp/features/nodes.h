#pragma once

#include <cmath>
#include <cstdint>

#include "common/shared.h"

namespace mstknn {

enum class Operator : int32_t { kNone = -1, kRatio, kSum, kDifference, kProduct };
constexpr int kOperatorCount = 4;
constexpr int64_t kMaxPairedRows = 1'000'000;

// How a node is made: row `left` as it stands, or `left op right`.
struct Recipe {
  int32_t left, right;
  Operator op;
};

// The numbering of nodes: base rows, then markers, then for each operator every pair i < j of
// base rows in row-major order.
struct Numbering {
  int64_t base_rows, markers;
  int32_t op_count;
  Operator ops[kOperatorCount];

  MSTKNN_SHARED int64_t pairs_before(int64_t row) const {
    return row * (2 * base_rows - row - 1) / 2;
  }
  MSTKNN_SHARED int64_t pairs() const { return pairs_before(base_rows); }
  MSTKNN_SHARED int64_t size() const { return base_rows + markers + op_count * pairs(); }

  MSTKNN_SHARED Recipe recipe(int64_t id) const {
    if (id < base_rows + markers) return {int32_t(id), int32_t(id), Operator::kNone};
    int64_t pair = id - base_rows - markers;
    int op = 0;
    for (; pair >= pairs(); pair -= pairs()) ++op;
    // The root of pairs_before(row) = pair. With at most kMaxPairedRows rows, it is either exact
    // or at least 1e-6 from a whole number, so truncating it is safe.
    const int64_t span = 2 * base_rows - 1;
    const auto row = int64_t((double(span) - sqrt(double(span * span - 8 * pair))) / 2);
    return {int32_t(row), int32_t(row + 1 + pair - pairs_before(row)), ops[op]};
  }
};

// Relative to their size, values this close may differ by nothing but the rounding of float64.
constexpr double kRoundingSlack = 0x1p-44;

// All the nodes of a run, none of them stored but the base rows and markers.
struct Nodes {
  Numbering numbering;
  const double* rows;  // (base_rows + markers, samples - lifted), row-major
  int32_t samples;
  // Whether nodes get one more sample, and are turned so that they sum to 0 with no angle changed.
  // Their Pearson correlations are then the cosines of their own values.
  bool lifted = false;

  // `Values` is anything indexable, here and in the other shared headers: GPU threads interleave
  // their rows.
  template <class Values>
  MSTKNN_SHARED void generate(int64_t id, Values values) const {
    generate(numbering.recipe(id), values);
    if (!lifted) return;
    double sum = 0;
    for (int i = 0; i < samples - 1; ++i) sum += values[i];
    const double last = sum / sqrt(double(samples)), shift = (sum - last) / (samples - 1);
    for (int i = 0; i < samples - 1; ++i) values[i] -= shift;
    values[samples - 1] = -last;
  }

  // The node's own values, which are never lifted.
  template <class Values>
  MSTKNN_SHARED __attribute__((always_inline)) void generate(Recipe recipe, Values values) const {
    const int count = samples - lifted;
    const double* left = rows + int64_t(recipe.left) * count;
    const double* right = rows + int64_t(recipe.right) * count;
    const auto fill = [=](auto operation) {
      for (int i = 0; i < count; ++i) values[i] = operation(left[i], right[i]);
    };
    // The ratio of two proportional rows, or the difference of their logs, varies only by rounding.
    // It is made the constant that it is. Other pairs leave the test at their second value.
    const auto fill_unless_constant = [=](auto operation, auto size) {
      const double first = operation(left[0], right[0]), first_size = size(left[0], right[0]);
      for (int i = 1; i < count; ++i) {
        const double slack = kRoundingSlack * (first_size + size(left[i], right[i]));
        if (!(fabs(operation(left[i], right[i]) - first) <= slack)) return fill(operation);
      }
      for (int i = 0; i < count; ++i) values[i] = first;
    };
    switch (recipe.op) {
      case Operator::kRatio:
        return fill_unless_constant([](double a, double b) { return a / b; },
                                    [](double a, double b) { return fabs(a / b); });
      case Operator::kSum:
        return fill([](double a, double b) { return a + b; });
      case Operator::kDifference:
        return fill_unless_constant([](double a, double b) { return a - b; },
                                    [](double a, double b) { return fabs(a) + fabs(b); });
      case Operator::kProduct:
        return fill([](double a, double b) { return a * b; });
      case Operator::kNone:
        return fill([](double a, double) { return a; });
    }
  }
};

// A node that is constant or not finite is left out; the others are live.
template <class Values>
MSTKNN_SHARED bool is_live(Values values, int samples) {
  bool finite = true, varies = false;
  for (int i = 0; i < samples; ++i) {
    finite &= values[i] - values[i] == 0;
    varies |= values[i] != values[0];
  }
  return finite && varies;
}

}  // namespace mstknn
