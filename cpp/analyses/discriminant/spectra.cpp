#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "analyses/discriminant/eigenvalues.h"
#include "analyses/discriminant/networks.h"

namespace mstknn::discriminant {
namespace {

constexpr double kNoEdge = -std::numeric_limits<double>::infinity();

// A network with its nodes in the order in which Prim's algorithm adds them to a maximum spanning
// tree. At any threshold, a component is then a run of nodes, which ends before a weak link.
struct Ordered {
  int64_t stride;               // Room for a quad to start at any node.
  std::vector<double> weights;  // kNoEdge on the diagonal.
  std::vector<double> links;    // Each node's strongest edge to an earlier one.

  explicit Ordered(Network network)
      : stride(network.nodes + 3),
        weights(network.nodes * stride, kNoEdge),
        links(network.nodes, kNoEdge) {
    std::vector<int64_t> order(network.nodes);
    std::iota(order.begin(), order.end(), 0);
    for (int64_t next = 1; next < network.nodes; ++next) {
      const double* added = network.row(order[next - 1]);
      int64_t best = next;
      for (int64_t i = next; i < network.nodes; ++i) {
        links[i] = std::max(links[i], added[order[i]]);
        if (links[i] > links[best]) best = i;
      }
      std::swap(order[next], order[best]);
      std::swap(links[next], links[best]);
    }
    for (int64_t i = 0; i < network.nodes; ++i) {
      const double* row = network.row(order[i]);
      for (int64_t j = 0; j < network.nodes; ++j) weights[i * stride + j] = row[order[j]];
      weights[i * stride + i] = kNoEdge;
    }
  }
};

MSTKNN_WITH_AVX2 void fill_laplacian(const Ordered& network, Range component, double threshold,
                                     Symmetric& matrix) {
  const int64_t quads = divide_up(component.size(), 4);
  const Quad zero = {}, edge = zero - 1;
  for (int64_t row = 0; row < component.size(); ++row) {
    const double* weights = &network.weights[(component.begin + row) * network.stride];
    Quad total = {};
    for (int64_t q = 0; q < quads; ++q) {  // Nodes past the component's end have no edge to it.
      const double* four = weights + component.begin + 4 * q;
      const Quad entries = Quad{four[0], four[1], four[2], four[3]} > threshold ? edge : zero;
      total += entries;
      if (q <= row / 4) matrix.at(row, q) = entries;
    }
    matrix.at(row, row / 4)[row % 4] = -sum(total);
  }
  for (int64_t row = component.size(); row < 4 * quads; ++row) {
    for (int64_t q = 0; q < quads; ++q) matrix.at(row, q) = zero;
  }
}

}  // namespace

std::vector<double> frequencies(Network network, std::span<const double> thresholds) {
  const int64_t nodes = network.nodes;
  const double negligible = std::pow(std::numeric_limits<double>::epsilon() * nodes, 2);
  const Ordered ordered(network);
  Symmetric laplacian(nodes);
  std::vector<Tridiagonal> reduced(thresholds.size());
  std::vector<int64_t> components(thresholds.size());
  for (size_t t = 0; t < thresholds.size(); ++t) {
    for (int64_t begin = 0, end = 1; end <= nodes; ++end) {
      if (end < nodes && ordered.links[end] > thresholds[t]) continue;
      if (end - begin > 1) {
        fill_laplacian(ordered, {begin, end}, thresholds[t], laplacian);
        append_reduced(laplacian, end - begin, negligible, reduced[t]);
      }
      ++components[t];
      begin = end;
    }
  }
  diagonalise(reduced, negligible);

  std::vector<double> result(thresholds.size() * (nodes - 1));
  for (size_t t = 0; t < thresholds.size(); ++t) {
    const int64_t positive = nodes - components[t];
    const std::vector<double>& values = reduced[t].diagonal;
    std::transform(values.end() - positive, values.end(),
                   result.begin() + (t + 1) * (nodes - 1) - positive,
                   [](double value) { return std::sqrt(value); });
  }
  return result;
}

}  // namespace mstknn::discriminant
