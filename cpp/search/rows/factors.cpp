#include "search/rows/factors.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "features/vectoriser.h"
#include "search/arrange.h"
#include "search/kernel.h"

namespace mstknn {
namespace {

constexpr int kRounds = 12, kExamples = 96;  // of least squares, and the pairs that fit a factor
constexpr float kDamping = 0.8f;             // All factors move at once.
constexpr double kShortest = 1e-9;           // Lengths stay far from the limits of float32.

MSTKNN_WITH_AVX2 void add_scaled(const int8_t* __restrict code, float weight, int dims,
                                 float* __restrict sum) {
  for (int i = 0; i < dims; ++i) sum[i] += weight * float(code[i]);
}

MSTKNN_WITH_AVX2 void subtract_two(const int8_t* __restrict code, const int8_t* __restrict left,
                                   double a, const int8_t* __restrict right, double b, int dims,
                                   float* __restrict rest) {
  for (int i = 0; i < dims; ++i) rest[i] = float(code[i] - a * left[i] - b * right[i]);
}

}  // namespace

RowMembers::RowMembers(const Block& block, const Numbering& numbering, const Workers& workers)
    : starts_(numbering.base_rows + 1) {
  const auto for_each_row = [&](auto visit) {
    for (int32_t node = 0; node < block.size; ++node) {
      workers.poll_at(node);
      const Recipe recipe = numbering.recipe(block.ids[node]);
      if (recipe.left < numbering.base_rows) visit(recipe.left, node);
      if (recipe.right != recipe.left) visit(recipe.right, node);
    }
  };
  for_each_row([&](int32_t row, int32_t) { ++starts_[row + 1]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  members_.resize(starts_.back());
  std::vector<int64_t> ends = starts_;
  for_each_row([&](int32_t row, int32_t node) { members_[ends[row]++] = node; });
}

Factors::Factors(const Block& block, const RowMembers& members, const Nodes& nodes, Metric metric,
                 Operator op, const Kernel& kernel, Workers& workers)
    : count(int32_t(nodes.numbering.base_rows + nodes.numbering.markers)),
      sign(op == Operator::kSum || op == Operator::kProduct ? 1 : -1),
      dims_(block.shape.dims),
      slices_(int(divide_up(dims_, kSliceDims))),
      codes_((count + int64_t{1}) * dims_),
      weights_(count + 1),
      squares_(count + 1),
      biases_((count + int64_t{1}) * slices_),
      numbers_(count) {
  start(nodes, metric, workers);
  for (int round = 0; round < kRounds; ++round) {
    improve(block, members, nodes.numbering, op, workers);
  }
  renumber(block.shape.scale, workers);
  for (int64_t factor = 0; factor < count; ++factor) {
    kernel.write_biases(code(factor).code, dims_, &biases_[factor * slices_]);
  }
}

Factors::Products Factors::products(int32_t first, int32_t second, const int8_t* node_code) const {
  const int8_t *left = code(first).code, *right = code(second).code;
  const double a = weights_[first], b = sign * weights_[second];
  return {a * long_code_dot(node_code, left, dims_) + b * long_code_dot(node_code, right, dims_),
          a * a * squares_[first] + 2 * a * b * long_code_dot(left, right, dims_) +
              b * b * squares_[second]};
}

void Factors::write_rest(int32_t first, int32_t second, const int8_t* node_code, double stretch,
                         float* rest) const {
  subtract_two(node_code, code(first).code, stretch * weights_[first], code(second).code,
               stretch * sign * weights_[second], dims_, rest);
}

// A factor starts as its row's code, which is zeros for a row that is left out. Lengths start
// equal, since the spreads of values say little of how sparse rows move their pairs' ranks.
void Factors::start(const Nodes& nodes, Metric metric, Workers& workers) {
  const CodeShape shape(nodes.samples);
  workers.for_ranges(count, rows_per_task(shape.samples), [&](Range range) {
    EncodedArrays rows(range.size(), shape);
    Vectoriser(nodes.samples, {metric})
        .write(nodes, Range{0, count}, range, rows.vectors.data(), rows.squares.data());
    write_codes(rows.view(), {0, range.size()}, shape);
    std::ranges::copy(rows.codes, &codes_[range.begin * dims_]);
  });
  std::fill_n(weights_.begin(), count, 1 / shape.scale);
  measure();
}

// Moves each factor towards what some of its row's pairs have beyond their other factor.
void Factors::improve(const Block& block, const RowMembers& members, const Numbering& numbering,
                      Operator op, Workers& workers) {
  std::vector<int8_t> codes = codes_;
  std::vector<float> weights = weights_;
  const float scale = block.shape.scale;
  workers.for_ranges(numbering.base_rows, 16, [&](Range range) {
    for (auto row = int32_t(range.begin); row < range.end; ++row) {
      const Ids nodes = members.of(row);
      const int64_t examples = std::min<int64_t>(kExamples * numbering.op_count, std::ssize(nodes));
      std::vector<float> sum(dims_);  // in units of the factor's present weight
      double total = 0;
      for (int64_t i = 0; i < examples; ++i) {
        const int64_t node = nodes[i * std::ssize(nodes) / examples];
        const Recipe recipe = numbering.recipe(block.ids[node]);
        if (recipe.op != op) continue;
        const int32_t other = recipe.left + recipe.right - row;
        const int8_t* node_code = block.codes + node * dims_;
        const Products fit = products(row, other, node_code);
        if (!(fit.with_itself > 0)) continue;
        const double stretch = fit.with_code / fit.with_itself, share = stretch * weights_[row];
        add_scaled(node_code, float(share), dims_, sum.data());
        add_scaled(code(other).code, float(-share * stretch * sign * weights_[other]), dims_,
                   sum.data());
        total += share * share;
      }
      add_scaled(code(row).code, float(total * (1 / kDamping - 1)), dims_, sum.data());
      const float square = std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.0f);
      if (!std::isnormal(square)) continue;
      const double length = weights_[row] * std::sqrt(square) * kDamping / total;
      weights[row] = float(std::clamp(length, kShortest, 1 / kShortest) / scale);
      for (float& value : sum) value *= scale / std::sqrt(square);
      quantise(sum.data(), dims_, &codes[int64_t(row) * dims_]);
    }
  });
  codes_ = std::move(codes);
  weights_ = std::move(weights);
  measure();
}

void Factors::measure() {
  for (int32_t factor = 0; factor < count; ++factor) {
    squares_[factor] = long_code_dot(code(factor).code, code(factor).code, dims_);
  }
}

// Sorts the factors in a space of their directions and the logs of their lengths.
void Factors::renumber(float scale, Workers& workers) {
  constexpr int kLengthDims = 16, kShrink = 4;  // so that lengths a thousandfold apart fit int8
  std::vector<float> sorted(weights_.begin(), weights_.begin() + count);
  std::ranges::sort(sorted);
  const int width = dims_ + kLengthDims;
  std::vector<int8_t> points(int64_t(count) * width);
  for (int64_t row = 0; row < count; ++row) {
    for (int k = 0; k < dims_; ++k) points[row * width + k] = int8_t(code(row).code[k] / kShrink);
    const double height =
        std::log(weights_[row] / sorted[count / 2]) * scale / kShrink / std::sqrt(kLengthDims);
    std::fill_n(&points[row * width + dims_], kLengthDims, int8_t(std::clamp(height, -127., 127.)));
  }
  const std::vector<int32_t> order = spatial_order({points.data(), width}, count, false, workers);
  const std::vector<int8_t> codes = codes_;
  const std::vector<float> weights = weights_;
  take_rows(codes.data(), dims_, order, codes_.data(), workers);
  take_rows(weights.data(), sizeof(float), order, weights_.data(), workers);
  for (int32_t factor = 0; factor < count; ++factor) numbers_[order[factor]] = factor;
  measure();
}

}  // namespace mstknn
