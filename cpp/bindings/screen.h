#pragma once

// The classes of mstknn.engine.nodes.scoring as views, for the CPU and CUDA modules.

#include <map>
#include <tuple>

#include "bindings/support.h"
#include "screen/sweep.h"

namespace mstknn::bindings {

inline Statistic to_statistic(py::handle object) {
  const auto rows = checked<double>(object.attr("rows"), {kAny, kAny});
  const auto columns = checked<int32_t>(object.attr("columns"), {kAny});
  const int64_t samples = columns.size(), width = rows.shape(1);
  const auto basis = checked<double>(object.attr("basis"), {kAny, samples});
  if (samples < 2 || width > kMaxSamples) {
    throw std::invalid_argument("the number of samples is out of range");
  }
  std::vector<Cohort> cohorts;
  int32_t covered = 0;
  for (const py::handle cohort : object.attr("cohorts")) {
    const auto [begin, end, weight] = cohort.cast<std::tuple<int32_t, int32_t, double>>();
    if (begin != covered || end <= begin) break;
    cohorts.push_back({begin, covered = end, weight});
  }
  if (covered != samples) throw std::invalid_argument("the cohorts do not cover the samples");
  return {{numbering_of(rows.shape(0), 0, object.attr("op_codes")), rows.data(), int32_t(width)},
          checked<float>(object.attr("magnitudes"), {rows.shape(0)}).data(),
          to_ids(columns, width),
          std::move(cohorts),
          checked<double>(object.attr("target"), {samples}).data(),
          {basis.data(), int32_t(basis.shape(0))},
          object.attr("discount_ties").cast<bool>(),
          object.attr("moderation").cast<std::optional<double>>()};
}

inline Sweep to_sweep(py::handle object) {
  Statistic statistic = to_statistic(object.attr("statistic"));
  const int64_t rows = statistic.nodes.numbering.base_rows, samples = statistic.samples();
  const auto fold_weights =
      checked<double>(object.attr("fold_weights"), {kAny, std::ssize(statistic.cohorts)});
  if (fold_weights.shape(0) > Folds::kMost) throw std::invalid_argument("too many folds");
  const Folds folds{int32_t(fold_weights.shape(0)),
                    checked<int32_t>(object.attr("fold_roles"), {samples}).data(),
                    fold_weights.data()};

  const auto values = checked<double>(object.attr("shuffles"), {kAny, samples});
  Shuffles shuffles(values.data(), int32_t(values.shape(0)), int32_t(samples));
  shuffles.weights = checked<int64_t>(object.attr("weights"), {shuffles.count}).data();
  shuffles.reach = object.attr("reach").cast<double>();
  for (const auto& [op, arrays] : object.attr("proxies").cast<std::map<size_t, py::tuple>>()) {
    shuffles.proxies.at(op) = {checked<float>(arrays[0], {rows, samples}).data(),
                               checked<int16_t>(arrays[1], {rows, shuffles.padded_count}).data()};
  }
  const double* parts = checked<double>(object.attr("parts"), {rows}).data();
  return {std::move(statistic), parts, folds, std::move(shuffles)};
}

inline Request to_request(py::handle object, int64_t nodes, int folds, int64_t shuffles) {
  const int64_t bins = shuffles > 0 ? Tail::kBinsToOne + 1 : kAny;
  return {to_run(object.attr("ids"), nodes),
          checked<double>(object.attr("floors"), {kByFold + folds}).data(),
          object.attr("is_counting").cast<bool>(),
          {object.attr("tail_floor").cast<double>(),
           checked<int64_t>(object.attr("counts"), {bins}).mutable_data(),
           checked<double>(object.attr("maxima"), {shuffles}).mutable_data()},
          nullptr};
}

}  // namespace mstknn::bindings
