#include <algorithm>

#include "analyses/signatures/canberra.h"
#include "analyses/signatures/elastic_net.h"
#include "analyses/signatures/pairs.h"
#include "bindings/support.h"

using namespace mstknn::bindings;
using namespace mstknn::signatures;

namespace {

ElasticNet make_elastic_net(py::handle matrix_object, py::handle y_object, py::handle train_object,
                            py::handle held_out_object) {
  const auto matrix = checked<double>(matrix_object, {kAny, kAny});
  const int64_t samples = matrix.shape(0), features = matrix.shape(1);
  const double *values = matrix.data(), *y = checked<double>(y_object, {samples}).data();
  const auto train = to_ids(train_object, samples), held_out = to_ids(held_out_object, samples);
  if (train.empty() || !features) throw std::invalid_argument("there is nothing to train on");
  return released(1, [&](auto&) { return ElasticNet({values, features, y, train, held_out}); });
}

void check_positive(const Penalties& penalties) {
  for (const auto& [tau, mu] : penalties) {
    if (!(tau > 0 && mu > 0)) throw std::invalid_argument("tau and mu must be positive");
  }
}

auto path_errors(ElasticNet& net, const Penalties& penalties, const std::vector<double>& lambdas) {
  check_positive(penalties);
  auto errors = released(1, [&](auto&) { return net.path_errors(penalties, lambdas); });
  return to_array(std::move(errors)).reshape({std::ssize(penalties), std::ssize(lambdas)});
}

py::list solve_path(ElasticNet& net, const Penalties& penalties) {
  check_positive(penalties);
  auto selections = released(1, [&](auto&) {
    std::vector<Selection> path;
    for (const auto& [tau, mu] : penalties) path.push_back(net.solve(tau, mu));
    return path;
  });
  py::list result;
  for (auto& [features, weights] : selections) {
    result.append(py::make_tuple(to_array(std::move(features)), to_array(std::move(weights))));
  }
  return result;
}

auto sum_canberra(const py::list& objects, int64_t features, const std::vector<int64_t>& sizes) {
  if (sizes.empty() || !std::ranges::is_sorted(sizes) || sizes[0] < 1 || sizes.back() > features) {
    throw std::invalid_argument("the sizes must ascend from 1 to at most the features");
  }
  std::vector<List> lists;
  for (const py::handle object : objects) lists.push_back(to_ids(object, features));
  return to_array(released(1, [&](auto&) { return canberra_sums(lists, features, sizes); }));
}

py::list search_pairs(py::handle values_object, py::handle order_object,
                      const std::vector<int64_t>& starts,
                      const std::vector<std::array<int64_t, 2>>& left_out, py::handle sums_object,
                      py::handle products_object, const std::vector<double>& ridges, int64_t wanted,
                      int threads, py::handle progress) {
  if (left_out.empty() || ridges.empty() || ridges.size() % left_out.size() || wanted < 1) {
    throw std::invalid_argument("every training set needs as many targets");
  }
  if (starts.empty() || starts[0] != 0 || !std::ranges::is_sorted(starts)) {
    throw std::invalid_argument("the folds' starts must ascend from 0");
  }
  for (const auto& [a, b] : left_out) {
    if (std::min(a, b) < 0 || std::max(a, b) + 1 >= std::ssize(starts)) {
      throw std::out_of_range("a fold is out of range");
    }
  }
  const int64_t rows = py::len(order_object);
  const PairProblem problem{rows,
                            to_ids(order_object, rows).data(),
                            starts,
                            left_out,
                            ridges,
                            checked<double>(values_object, {rows, starts.back()}).data(),
                            checked<double>(sums_object, {rows, std::ssize(left_out)}).data(),
                            checked<double>(products_object, {rows, std::ssize(ridges)}).data(),
                            wanted};
  py::list result;
  for (auto& list : released(threads, progress, [&](auto& w) { return best_pairs(problem, w); })) {
    result.append(to_array(std::move(list)));
  }
  return result;
}

}  // namespace

PYBIND11_MODULE(_signatures, module) {
  py::class_<ElasticNet>(module, "ElasticNet")
      .def(py::init(&make_elastic_net), py::keep_alive<1, 2>())
      .def_property_readonly("tau_max", &ElasticNet::tau_max)
      .def("path", &solve_path)
      .def("path_errors", &path_errors);
  module.def("canberra_sums", &sum_canberra);
  module.def("best_pairs", &search_pairs);
}
