#include "search/rows/index.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "features/vectoriser.h"
#include "search/kernel.h"

namespace mstknn {
namespace {

constexpr int kRounds = 6, kExamples = 96;  // of least squares, and the pairs that fit a factor
constexpr float kDamping = 0.8f;            // All factors move at once.
constexpr int kCachedFactors = 48;          // Their products with a cell's nodes take 30 KiB.
constexpr uint32_t kTableSize = sizeof(ScanTable) / sizeof(int16_t);

Doubled doubled(double value) { return Doubled(uint16_t(int16_t(value)) * 0x10001u); }

MSTKNN_WITH_AVX2 double dot(const int8_t* left, const int8_t* right, int dims) {
  return code_dot(left, right, dims);
}

MSTKNN_WITH_AVX2 void add_scaled(const int8_t* __restrict code, float weight, int dims,
                                 float* __restrict sum) {
  for (int i = 0; i < dims; ++i) sum[i] += weight * float(code[i]);
}

}  // namespace

double code_angle(float residual, const CodeShape& shape) {
  return std::asin(std::min(double(residual + shape.rounding_slack()) / shape.scale, 1.0));
}

// A node's code beside the factors of its two rows. A plain row has the same one twice, and a
// marker any.
struct RowIndex::Plane {
  int32_t factors[2];
  double products[2], squares[2], between;

  // The least-squares weights. A factor that is zero, or parallel to the first, gets none.
  std::array<double, 2> weights() const {
    const double area = squares[0] * squares[1] - between * between;
    if (area > 1e-6 * squares[0] * squares[1]) {
      return {(products[0] * squares[1] - products[1] * between) / area,
              (products[1] * squares[0] - products[0] * between) / area};
    }
    if (squares[0] > 0) return {products[0] / squares[0], 0};
    return {0, products[1] / std::max(squares[1], 1.0)};
  }
};

RowIndex::RowIndex(const PackedBlock& block, const Nodes& all, Metric chosen, Workers& workers)
    : packed(block),
      nodes(all),
      metric(chosen),
      numbering(all.numbering),
      factor_count(numbering.op_count * numbering.base_rows) {
  const int64_t size = packed.block.size, dims = packed.block.shape.dims;
  list_members(workers);
  start_factors(workers);
  measure_factors();
  for (int round = 0; round < kRounds; ++round) improve_factors(workers);

  const Fit nothing{0, kCellSize, kCellSize, 0, 0, 0, 0, doubled(kWeightUnit * kProductUnit * 3)};
  fits.assign(divide_up(size, kFitChunk) * kFitChunk, nothing);
  workers.for_ranges(size, rows_per_task(dims), [&](Range range) {
    for (int64_t node = range.begin; node < range.end; ++node) fits[node] = fit(int32_t(node));
  });
  const auto before = [](const Fit& a, const Fit& b) {
    return std::pair(a.second / (kCachedFactors * kTableSize), a.first) <
           std::pair(b.second / (kCachedFactors * kTableSize), b.first);
  };
  workers.divide({0, size}, [&](Range range) {
    const auto begin = fits.begin() + range.begin, end = fits.begin() + range.end;
    if (range.size() < 1 << 14) return std::sort(begin, end, before), range.end;
    std::nth_element(begin, begin + range.size() / 2, end, before);
    return range.begin + range.size() / 2;
  });
}

void RowIndex::write_vectors(const Block& block, Ids places, int32_t* vectors) const {
  const int64_t samples = block.shape.samples;
  if (block.vectors) {
    for (const int32_t place : places) {
      vectors = std::copy_n(block.vectors + place * samples, samples, vectors);
    }
    return;
  }
  std::vector<int32_t> ids(places.size());
  std::vector<double> squares(places.size());
  std::ranges::transform(places, ids.begin(), [&](int32_t place) { return block.ids[place]; });
  Vectoriser(nodes.samples, {metric})
      .write(nodes, Ids(ids), {0, std::ssize(ids)}, vectors, squares.data());
}

// A factor starts as its row's own code, which is zeros for a row that is left out.
void RowIndex::start_factors(Workers& workers) {
  const CodeShape shape = packed.block.shape;
  const Range all{0, numbering.base_rows};
  factors_.resize(factor_count * shape.dims);
  workers.for_ranges(all.size(), rows_per_task(shape.samples), [&](Range range) {
    EncodedArrays rows(range.size(), shape);
    Vectoriser(nodes.samples, {metric})
        .write(nodes, all, range, rows.vectors.data(), rows.squares.data());
    write_codes(rows.view(), {0, range.size()}, shape);
    for (int op = 0; op < numbering.op_count; ++op) {
      std::ranges::copy(rows.codes, &factors_[(op * all.size() + range.begin) * shape.dims]);
    }
  });
}

void RowIndex::list_members(Workers& workers) {
  const auto for_each_row = [&](auto visit) {
    for (int32_t node = 0; node < packed.block.size; ++node) {
      workers.poll_at(node);
      const Recipe made = recipe(node);
      if (made.left < numbering.base_rows) visit(made.left, node);
      if (made.right != made.left) visit(made.right, node);
    }
  };
  starts_.assign(numbering.base_rows + 1, 0);
  for_each_row([&](int32_t row, int32_t) { ++starts_[row + 1]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  members_.resize(starts_.back());
  std::vector<int64_t> ends = starts_;
  for_each_row([&](int32_t row, int32_t node) { members_[ends[row]++] = node; });
}

RowIndex::Plane RowIndex::plane_of(int32_t node) const {
  const Recipe made = recipe(node);
  const int64_t rows = numbering.base_rows;
  const Operator* op = std::find(numbering.ops, numbering.ops + numbering.op_count, made.op);
  const int64_t first = made.op == Operator::kNone ? 0 : (op - numbering.ops) * rows;
  const int dims = packed.block.shape.dims;
  const auto k = int32_t(first + made.left % rows), l = int32_t(first + made.right % rows);
  const int8_t *code = packed.row(node).code, *left = factor(k).code, *right = factor(l).code;
  return {{k, l},
          {dot(code, left, dims), dot(code, right, dims)},
          {double(squares_[k]), double(squares_[l])},
          dot(left, right, dims)};
}

// Moves each factor towards what some of its row's pairs have beyond their other factor.
void RowIndex::improve_factors(Workers& workers) {
  const CodeShape shape = packed.block.shape;
  const int dims = shape.dims;
  std::vector<int8_t> improved = factors_;
  workers.for_ranges(numbering.base_rows, 16, [&](Range range) {
    std::vector<float> sums(numbering.op_count * dims), totals(numbering.op_count);
    for (int64_t row = range.begin; row < range.end; ++row) {
      std::ranges::fill(sums, 0.0f), std::ranges::fill(totals, 0.0f);
      const Ids members = nodes_with(row);
      const int64_t count = std::min<int64_t>(kExamples * numbering.op_count, std::ssize(members));
      for (int64_t i = 0; i < count; ++i) {
        const int32_t node = members[i * std::ssize(members) / count];
        const Plane plane = plane_of(node);
        const auto weights = plane.weights();
        const int own = plane.factors[0] % numbering.base_rows != row;
        const int64_t op = plane.factors[own] / numbering.base_rows;
        add_scaled(packed.row(node).code, float(weights[own]), dims, &sums[op * dims]);
        add_scaled(factor(plane.factors[!own]).code, float(-weights[own] * weights[!own]), dims,
                   &sums[op * dims]);
        totals[op] += float(weights[own] * weights[own]);
      }
      for (int op = 0; op < numbering.op_count; ++op) {
        int8_t* code = &improved[(op * numbering.base_rows + row) * dims];
        const std::span sum(&sums[op * dims], dims);
        add_scaled(code, totals[op] * (1 / kDamping - 1), dims, sum.data());
        const float square = std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.0f);
        if (!std::isnormal(square)) continue;
        for (float& value : sum) value *= shape.scale / std::sqrt(square);
        quantise(sum.data(), dims, code);
      }
    }
  });
  factors_ = std::move(improved);
  measure_factors();
}

void RowIndex::measure_factors() {
  const int dims = packed.block.shape.dims;
  squares_.resize(factor_count);
  biases_.resize(factor_count * packed.slices);
  for (int64_t i = 0; i < factor_count; ++i) {
    squares_[i] = int32_t(dot(factor(i).code, factor(i).code, dims));
    packed.kernel.write_biases(factor(i).code, dims, &biases_[i * packed.slices]);
  }
  longest_factor = std::sqrt(std::max(double(*std::ranges::max_element(squares_)), 1.0));
}

Fit RowIndex::fit(int32_t node) const {
  const Plane plane = plane_of(node);
  const auto weights = plane.weights();
  const int major = std::abs(weights[1]) > std::abs(weights[0]), minor = !major;
  const double weight =
      weights[major] == 0 ? 0 : round_even(kWeightUnit * weights[minor] / weights[major]);
  const uint32_t first = plane.factors[major] * kTableSize,
                 second = plane.factors[minor] * kTableSize;
  const uint32_t extremes = second + kCellSize + (weight < 0 ? ScanTable::kExtremes : 0);
  Fit fit{node, first + kCellSize, extremes, second, doubled(std::abs(weight)), doubled(weight), 0,
          0};

  const Block& block = packed.block;
  const double length =
      std::sqrt(kWeightUnit * kWeightUnit * plane.squares[major] +
                2 * kWeightUnit * weight * plane.between + weight * weight * plane.squares[minor]);
  const double product = kWeightUnit * plane.products[major] + weight * plane.products[minor];
  const int8_t* code = packed.row(node).code;
  const double cosine = std::abs(product) / length / std::sqrt(dot(code, code, block.shape.dims));
  const double angle =
      std::acos(cosine > 1 ? 1 : cosine) + code_angle(block.residuals[node], block.shape);
  const bool is_marker = recipe(node).left >= numbering.base_rows;
  if (is_marker || !(angle <= std::numbers::pi / 4)) return fit;

  const double scaled = kProductUnit * length / longest_factor;
  const double rounding = (kWeightUnit + std::abs(weight)) / 2 + 1;  // of the two products
  fit.slope = doubled(std::ceil(scaled * std::sin(angle) / kTangentUnit));
  fit.bar = doubled(std::max(scaled * std::cos(angle) - rounding, 0.0));
  return fit;
}

}  // namespace mstknn
