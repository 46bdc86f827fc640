#include "analyses/comparison/tree.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "common/workers.h"
#include "features/vectors.h"

namespace mstknn::comparison {
namespace {

constexpr double kFar = std::numeric_limits<double>::infinity();

// A node outside the tree, and its shortest edge into it.
struct Link {
  int32_t node, anchor;
  double length;

  auto order() const { return std::tuple(length, std::min(node, anchor), std::max(node, anchor)); }
};

// Prim's algorithm. distance(a, b, bound) may give kFar for any distance above the bound.
template <class Distance>
Tree prim(int64_t count, const Distance& distance, const Progress& progress) {
  std::vector<Link> outside;
  for (int32_t node = 1; node < count; ++node) outside.push_back({node, 0, kFar});
  Tree tree;
  for (int32_t newest = 0; !outside.empty();) {
    auto best = outside.begin();
    for (auto link = outside.begin(); link != outside.end(); ++link) {
      const double length = distance(newest, link->node, link->length);
      if (length < link->length || (length == link->length && newest < link->anchor)) {
        *link = {link->node, newest, length};
      }
      if (link->length <= best->length && link->order() < best->order()) best = link;
    }
    newest = best->node;
    tree.ends.insert(tree.ends.end(), {best->anchor, newest});
    tree.lengths.push_back(best->length);
    outside.erase(best);
    if (outside.size() % 64 == 0) progress(1 - std::pow(double(outside.size()) / count, 2));
  }
  return tree;
}

constexpr int64_t kLanes = 16;  // Rows are padded to whole registers.

MSTKNN_WITH_AVX2 int32_t product(const int16_t* left, const int16_t* right, int64_t registers) {
  int32_t dot = 0;
  for (int64_t k = 0; k < registers * kLanes; ++k) dot += left[k] * right[k];
  return dot;
}

// The vectors at length kLength, rounded to 16 bits. Their products rule most edges out.
class Rounded {
 public:
  explicit Rounded(const Vectors& vectors)
      : width_(divide_up(vectors.samples, kLanes) * kLanes),
        // Each vector moves by at most half a unit in each sample. The rest is for float32.
        error_(std::pow(1 + std::sqrt(vectors.samples) / (2 * kLength), 2) - 1 + 1e-6),
        values_(vectors.count * width_) {
    for (int64_t row = 0; row < vectors.count; ++row) {
      const int32_t* exact = vectors.values + row * vectors.samples;
      const double scale = kLength / std::sqrt(vectors.squares[row]);
      for (int32_t k = 0; k < vectors.samples; ++k) {
        values_[row * width_ + k] = int16_t(std::lround(exact[k] * scale));
      }
    }
  }

  // No more than the distance of two rows.
  double lower_bound(int64_t a, int64_t b, bool absolute) const {
    const int16_t *left = &values_[a * width_], *right = &values_[b * width_];
    const int32_t dot = product(left, right, width_ / kLanes);
    return 1 - error_ - (absolute ? std::abs(dot) : dot) * (1 / (kLength * kLength));
  }

 private:
  static constexpr double kLength = 1 << 14;

  int64_t width_;
  double error_;
  std::vector<int16_t> values_;
};

}  // namespace

Tree tree_of_vectors(const Vectors& vectors, const double* floors, const Progress& progress) {
  const Rounded rounded(vectors);
  const auto distance = [&](int64_t a, int64_t b, double bound) {
    const double floor = std::max(floors[a], floors[b]);
    if (floor > bound || rounded.lower_bound(a, b, vectors.absolute) > bound) return kFar;
    const int32_t samples = vectors.samples;
    const auto dot = exact_dot(vectors.values + a * samples, vectors.values + b * samples, samples);
    const double r = correlation(double(dot), vectors.squares[a], vectors.squares[b]);
    return std::max<double>(floor, float(1 - (vectors.absolute ? std::abs(r) : r)));
  };
  return prim(vectors.count, distance, progress);
}

Tree tree_of_distances(const double* matrix, int64_t count, const Progress& progress) {
  return prim(count, [&](int64_t a, int64_t b, double) { return matrix[a * count + b]; }, progress);
}

}  // namespace mstknn::comparison
