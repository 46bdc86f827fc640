#include "search/rows/index.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <compare>

#include "features/vectoriser.h"
#include "search/kernel.h"

namespace mstknn {
namespace {

constexpr double kSlack = 1e-5;  // of the factors' lengths: covers the scan's float32 rounding
constexpr double kUsualTangent = 0.8;  // of a query's angle w
constexpr float kPoorTangent = 0.5f;   // of a node's angle t, beyond which heads rule out little

float largest_residual_of(const Block& block) {
  return block.size ? *std::max_element(block.residuals, block.residuals + block.size) : 0;
}

}  // namespace

double code_angle(float residual, const CodeShape& shape) {
  return std::asin(std::min(double(residual + shape.rounding_slack()) / shape.scale, 1.0));
}

// Where a node belongs. Bands are counted through all operators.
struct RowIndex::Slot {
  int32_t band, factor, lane, place;

  auto operator<=>(const Slot&) const = default;
};

RowIndex::RowIndex(const Block& source, const Kernel& chosen, const Nodes& all, Metric scoring,
                   Workers& workers)
    : block(source),
      kernel(chosen),
      nodes(all),
      metric(scoring),
      numbering(all.numbering),
      members(block, numbering, workers),
      largest_residual(largest_residual_of(block)),
      basis(block, kernel),
      bands(divide_up(numbering.base_rows + numbering.markers, kGroupSize)),
      fitted(block.size),
      bars(block.size),
      slopes(block.size),
      biases(block.size * divide_up(block.shape.dims, kSliceDims)),
      patches(numbering.op_count) {
  for (const Operator op : std::span(numbering.ops, numbering.op_count)) {
    factors.emplace_back(block, members, nodes, metric, op, kernel, workers);
  }
  const std::vector<Slot> slots = sorted_slots(workers);
  for (int32_t i = 0; i < block.size; ++i) {
    const Slot &slot = slots[i], &before = slots[std::max(i - 1, 0)];
    const bool is_new_band = i == 0 || slot.band != before.band;
    std::vector<Patch>& of_op = patches[slot.band / bands];
    if (is_new_band || slot.factor / kGroupSize != before.factor / kGroupSize) {
      of_op.push_back({int32_t(slot.band % bands), {std::ssize(strips), 0}, {}});
    }
    if (is_new_band || slot.factor != before.factor)
      strips.push_back({slot.factor, 0, i, -1, 0, 0});
    strips.back().present |= 1u << slot.lane;
    of_op.back().strips.end = std::ssize(strips);
  }
  int32_t with_heads = 0;
  for (Strip& strip : strips) {
    if (basis.is_useful() && 2 * std::popcount(strip.present) >= kGroupSize)
      strip.heads = with_heads++;
  }
  heads.resize(with_heads);
  workers.for_ranges(std::ssize(strips), rows_per_task(block.shape.dims), [&](Range range) {
    std::vector<float> rest(block.shape.dims);
    for (Strip& strip : std::span(strips).subspan(range.begin, range.size())) {
      int poor_fits = 0;
      for (int32_t i = strip.first; i < strip.end(); ++i) {
        fit(strip, slots[i], i, rest);
        poor_fits += slopes[i] > kPoorTangent * bars[i];
      }
      if (2 * poor_fits > std::popcount(strip.present)) strip.heads = -1;
    }
  });
  for (std::vector<Patch>& of_op : patches) {
    workers.for_each(std::ssize(of_op), [&](int64_t i) { bound(of_op[i], slots.data()); });
  }
}

// Of a node's two bands, it goes to the one of shorter factors, whose products then spread less.
std::vector<RowIndex::Slot> RowIndex::sorted_slots(Workers& workers) const {
  std::vector<float> band_lengths(numbering.op_count * bands);
  for (int op = 0; op < numbering.op_count; ++op) {
    for (int32_t factor = 0; factor < factors[op].count; ++factor) {
      band_lengths[op * bands + factor / kGroupSize] += factors[op].length(factor);
    }
  }
  const auto slot_of = [&](int32_t place) {
    const Recipe recipe = numbering.recipe(block.ids[place]);
    const bool is_pair = recipe.op != Operator::kNone;
    const int64_t op = is_pair ? std::ranges::find(numbering.ops, recipe.op) - numbering.ops : 0;
    const auto band = [&](int32_t factor) { return int32_t(op * bands + factor / kGroupSize); };
    const auto rank = [&](int32_t factor) { return std::pair(band_lengths[band(factor)], factor); };
    int32_t shorter = factors[op].of_row(recipe.left);
    int32_t longer = is_pair ? factors[op].of_row(recipe.right) : factors[op].count;
    if (is_pair && rank(longer) < rank(shorter)) std::swap(shorter, longer);
    return Slot{band(shorter), longer, shorter % kGroupSize, place};
  };
  std::vector<Slot> slots(block.size);
  workers.for_ranges(block.size, rows_per_task(1), [&](Range range) {
    for (int64_t i = range.begin; i < range.end; ++i) slots[i] = slot_of(int32_t(i));
  });
  workers.divide({0, block.size}, [&](Range range) {
    const auto begin = slots.begin() + range.begin, end = slots.begin() + range.end;
    if (range.size() < 1 << 14) return std::sort(begin, end), range.end;
    std::nth_element(begin, begin + range.size() / 2, end);
    return range.begin + range.size() / 2;
  });
  return slots;
}

void RowIndex::fit(const Strip& strip, const Slot& slot, int32_t index, std::span<float> rest) {
  const Factors& of_op = factors[slot.band / bands];
  const auto other = int32_t(slot.band % bands * kGroupSize + slot.lane);
  const int8_t* code = block.codes + int64_t(slot.place) * block.shape.dims;
  const int32_t square = long_code_dot(code, code, block.shape.dims);
  const Factors::Products products = of_op.products(slot.factor, other, code);
  const double along = std::abs(products.with_code) / std::sqrt(std::max(square, 1));
  const double across = std::sqrt(std::max(products.with_itself - along * along, 0.0));
  const double angle = code_angle(block.residuals[slot.place], block.shape);
  const double rounding = kSlack * (of_op.length(slot.factor) + of_op.length(other)) + 1e-30;
  fitted[index] = {slot.place, square / 2};
  kernel.write_biases(code, block.shape.dims,
                      &biases[index * divide_up(block.shape.dims, kSliceDims)]);
  bars[index] = float(along * std::cos(angle) - across * std::sin(angle) - rounding);
  slopes[index] = float(across * std::cos(angle) + along * std::sin(angle));
  if (strip.heads < 0) return;

  const bool has_fit = products.with_itself > rounding * rounding;
  const auto stretch = float(has_fit ? products.with_code / products.with_itself : 0);
  of_op.write_rest(slot.factor, other, code, stretch, rest.data());
  const double bar = square / 2 - std::abs(stretch) * rounding * block.shape.scale;
  basis.write_node(rest, stretch, bar, heads[strip.heads], slot.lane);
}

void RowIndex::bound(Patch& patch, const Slot* slots) {
  const std::span of_patch(&strips[patch.strips.begin], patch.strips.size());
  const auto height = [&](int32_t i, double tangent) { return bars[i] - slopes[i] * tangent; };

  // A share is the mean of what a column's nodes have above their strips' means.
  double sums[kGroupSize] = {}, counts[kGroupSize] = {};
  for (const Strip& strip : of_patch) {
    double mean = 0;
    for (int32_t i = strip.first; i < strip.end(); ++i) mean += height(i, kUsualTangent);
    mean /= std::popcount(strip.present);
    for (int32_t i = strip.first; i < strip.end(); ++i) {
      sums[slots[i].lane] += height(i, kUsualTangent) - mean;
      ++counts[slots[i].lane];
    }
  }
  for (int lane = 0; lane < kGroupSize; ++lane) {
    patch.shares[lane] = counts[lane] > 0 ? float(sums[lane] / counts[lane]) : INFINITY;
  }

  // The lowest of some lines is concave, so it lies above its chord.
  for (Strip& strip : of_patch) {
    double narrowest = INFINITY, widest = INFINITY;
    for (int32_t i = strip.first; i < strip.end(); ++i) {
      const double share = patch.shares[slots[i].lane], lowering = share + kSlack * std::abs(share);
      narrowest = std::min(narrowest, height(i, 0) - lowering);
      widest = std::min(widest, height(i, kWidestTangent) - lowering);
    }
    strip.bar = float(narrowest - kSlack * (std::abs(narrowest) + std::abs(widest)));
    strip.slope = float((narrowest - widest) / kWidestTangent);
  }
}

void RowIndex::write_vectors(const Block& source, Ids places, int32_t* vectors) const {
  const int64_t samples = source.shape.samples;
  if (source.vectors) {
    for (const int32_t place : places) {
      vectors = std::copy_n(source.vectors + place * samples, samples, vectors);
    }
    return;
  }
  std::vector<int32_t> ids(places.size());
  std::vector<double> squares(places.size());
  std::ranges::transform(places, ids.begin(), [&](int32_t place) { return source.ids[place]; });
  Vectoriser(nodes.samples, {metric})
      .write(nodes, Ids(ids), {0, std::ssize(ids)}, vectors, squares.data());
}

}  // namespace mstknn
