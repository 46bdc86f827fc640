// mstknn._modules. Its signatures are documented in python/mstknn/_modules.pyi.

#include "bindings/support.h"
#include "modules/linkage.h"
#include "modules/units.h"

namespace mstknn::bindings {
namespace {

using Object = py::handle;
using namespace modules;

Units to_units(Object object, int64_t width = kAny) {
  const auto array = checked<int16_t>(object, {kAny, width});
  if (array.shape(1) == 0 || array.shape(1) % kLanes != 0) {
    throw std::invalid_argument("vectors are not padded");
  }
  return {array.data(), array.shape(0), int32_t(array.shape(1))};
}

Shortlists to_shortlists(Object object, int64_t rows, int64_t bound) {
  const auto array = checked<int32_t>(object, {rows, kAny});
  if (std::any_of(array.data(), array.data() + array.size(), [=](auto i) { return i >= bound; })) {
    throw std::out_of_range("a list is out of range");
  }
  return {array.data(), rows, int32_t(array.shape(1))};
}

template <class T>
Array<T> matrix(int64_t rows, int64_t columns) {
  return Array<T>({rows, columns});
}

const Products& kernel_at(size_t number) {
  if (number >= usable_products().size()) throw std::out_of_range("there is no such kernel");
  return usable_products()[number];
}

Array<int32_t> nearest(Object from, Object to, bool absolute, int32_t length, int threads,
                       size_t kernel) {
  const Units vectors = to_units(from), centres = to_units(to, vectors.width);
  if (length < 1 || length > centres.count) throw std::invalid_argument("too few centres");
  auto lists = matrix<int32_t>(vectors.count, length);
  int32_t* out = lists.mutable_data();
  released(threads, [&](Workers& workers) {
    find_nearest(vectors, centres, absolute, length, out, kernel_at(kernel), workers);
  });
  return lists;
}

Array<float> correlate(Object from, Object to, Object listed, int threads, size_t kernel) {
  const Units vectors = to_units(from), centres = to_units(to, vectors.width);
  const Shortlists lists = to_shortlists(listed, vectors.count, centres.count);
  auto correlations = matrix<float>(lists.rows, lists.length);
  float* out = correlations.mutable_data();
  released(threads, [&](Workers& workers) {
    correlate_listed(vectors, centres, lists, out, kernel_at(kernel), workers);
  });
  return correlations;
}

void bind(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Merge, a, b, sign, size, similarity, square);
  module.attr("LENGTH") = kLength;
  module.attr("LANES") = kLanes;
  module.attr("KERNELS") = usable_products().size();

  module.def("nearest", nearest, py::arg("vectors"), py::arg("centres"), py::arg("absolute"),
             py::arg("length"), py::arg("threads"), py::arg("kernel") = 0);
  module.def("correlate", correlate, py::arg("vectors"), py::arg("centres"), py::arg("lists"),
             py::arg("threads"), py::arg("kernel") = 0);

  module.def("add", [](Object from, Object listed, Object weight_array, Object to, int threads) {
    const Units vectors = to_units(from);
    auto sums = checked<double>(to, {kAny, vectors.width});
    const Shortlists lists = to_shortlists(listed, vectors.count, sums.shape(0));
    const float* weights = checked<float>(weight_array, {lists.rows, lists.length}).data();
    double* out = sums.mutable_data();
    released(threads, [&](Workers& workers) { add_listed(vectors, lists, weights, out, workers); });
  });

  module.def("link", [](Object from, Object listed, bool absolute, int64_t exact_below) {
    const Units vectors = to_units(from);
    const Shortlists neighbours = to_shortlists(listed, vectors.count, vectors.count);
    return to_array(released(1, [&](Workers& workers) {
      return link(vectors, neighbours, absolute, exact_below, workers);
    }));
  });

  module.def("best_groups", [](Object merge_array, Object gains) {
    const auto array = checked<Merge>(merge_array, {kAny});
    const std::span merges(array.data(), array.size());
    const int64_t leaves = std::ssize(merges) + 1;
    for (int64_t i = 0; i < leaves - 1; ++i) {
      const auto [low, high] = std::minmax(merges[i].a, merges[i].b);
      if (low < 0 || high >= leaves + i) throw std::out_of_range("the merges are not a tree");
    }
    Array<int32_t> labels(leaves);
    Array<float> signs(leaves);
    best_groups(merges, checked<double>(gains, {leaves - 1}).data(), labels.mutable_data(),
                signs.mutable_data());
    return std::pair(labels, signs);
  });
}

}  // namespace
}  // namespace mstknn::bindings

PYBIND11_MODULE(_modules, module) { mstknn::bindings::bind(module); }
