// mstknn._comparison. Its signatures are documented in python/mstknn/_comparison.pyi.

#include "analyses/comparison/centres.h"
#include "analyses/comparison/kernels.h"
#include "analyses/comparison/tree.h"
#include "bindings/support.h"

namespace mstknn::bindings {
namespace {

using Object = py::handle;
using namespace comparison;

std::pair<Weights, Vertices> to_graph(Object matrix, Object vertices) {
  const int64_t size = py::len(matrix);
  const Ids ids = to_ids(vertices, size);
  return {{checked<int16_t>(matrix, {size, size}).data(), size}, {ids.begin(), ids.end()}};
}

// Calls find(progress) without the interpreter lock, and gives its tree as two arrays.
template <class Find>
auto found_tree(Object update, const Find& find) {
  double done = 0;
  const py::cpp_function report([&](double) { update(done); });
  Tree tree = released(1, report, [&](Workers& workers) {
    return find([&](double share) {
      done = share;
      workers.poll();
    });
  });
  return std::pair(to_array(std::move(tree.ends)), to_array(std::move(tree.lengths)));
}

void bind(py::module_& module) {
  module.def("tree_of_vectors", [](Object value_array, Object squares, bool absolute,
                                   Object floor_array, Object update) {
    const auto values = checked<int32_t>(value_array, {kAny, kAny});
    const int64_t count = values.shape(0);
    const Vectors vectors{values.data(), checked<double>(squares, {count}).data(), count,
                          int32_t(values.shape(1)), absolute};
    const double* floors = checked<double>(floor_array, {count}).data();
    return found_tree(update, [&](const Progress& progress) {
      return tree_of_vectors(vectors, floors, progress);
    });
  });

  module.def("tree_of_distances", [](Object distances, Object update) {
    const int64_t count = py::len(distances);
    const double* matrix = checked<double>(distances, {count, count}).data();
    return found_tree(update, [&](const Progress& progress) {
      return tree_of_distances(matrix, count, progress);
    });
  });

  module.def("minimum_cut", [](Object matrix, Object vertices) {
    const auto graph = to_graph(matrix, vertices);
    if (graph.second.size() < 2) throw std::invalid_argument("a cut needs two vertices");
    const Cut cut = released(
        1, [&](Workers& workers) { return minimum_cut(graph.first, graph.second, workers); });
    return std::pair(cut.weight, cut.first);
  });

  module.def("kernels", [](Object matrix, Object mates, Object vertices, int32_t min_size,
                           int32_t screen_above) {
    const auto given = to_graph(matrix, vertices);
    Graph graph{given.first, nullptr};
    graph.mates = checked<uint64_t>(mates, {graph.weights.size, graph.words()}).data();
    if (std::min(min_size, screen_above) < 2) throw std::invalid_argument("a size is below two");
    return released(1, [&](Workers& workers) {
      return find_kernels(graph, given.second, min_size, screen_above, workers);
    });
  });

  module.def("add_rows", [](Object row_array, Object cluster_array, Object guides, Object out) {
    auto sums = checked<double>(out, {kAny, kAny});
    const int64_t count = sums.shape(0), width = sums.shape(1);
    const Ids clusters = to_ids(cluster_array, count);
    add_rows(checked<float>(row_array, {std::ssize(clusters), width}).data(), clusters, width,
             guides.is_none() ? nullptr : checked<double>(guides, {count, width}).data(),
             sums.mutable_data());
  });
}

}  // namespace
}  // namespace mstknn::bindings

PYBIND11_MODULE(_comparison, module) { mstknn::bindings::bind(module); }
