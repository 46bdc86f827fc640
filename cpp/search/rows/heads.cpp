#include "search/rows/heads.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "search/kernel.h"

namespace mstknn {
namespace {

constexpr int kExamples = 512, kPowerSteps = 3;
constexpr double kLeastShare = 0.72;  // of the codes' squares. With 0.65, heads saved no time.
// A head of this length is rounded without shrinking, by about 1.6 and hardly ever by 2.4.
constexpr float kHeadLength = 108, kWorstRounding = 2.4f;
constexpr float kUsualRest = 0.35f;  // of a code's length. Longer heads of e are rounded coarsely.

using Vector = std::vector<double>;

double dot(const Vector& left, const Vector& right) {
  return std::transform_reduce(left.begin(), left.end(), right.begin(), 0.0);
}

void add_scaled(const Vector& from, double weight, Vector& sum) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += weight * from[i];
}

// Gram-Schmidt. A vector that the earlier ones nearly span becomes 0.
void orthonormalise(std::vector<Vector>& vectors) {
  for (size_t i = 0; i < vectors.size(); ++i) {
    Vector& vector = vectors[i];
    const double before = dot(vector, vector);
    for (size_t j = 0; j < i; ++j) add_scaled(vectors[j], -dot(vectors[j], vector), vector);
    const double after = dot(vector, vector);
    for (double& value : vector) value = after > 1e-6 * before ? value / std::sqrt(after) : 0;
  }
}

// Returns the vector's square.
MSTKNN_WITH_AVX2 float project(const float* __restrict vector, int dims,
                               const float* __restrict directions, float* __restrict head) {
  float sums[kHeadDims] = {}, square = 0;
  for (int64_t i = 0; i < dims; ++i) {
    MSTKNN_UNROLL_BY(4)
    for (int k = 0; k < kHeadDims; ++k) sums[k] += vector[i] * directions[i * kHeadDims + k];
    square += vector[i] * vector[i];
  }
  std::copy_n(sums, kHeadDims, head);
  return square;
}

}  // namespace

// The directions come from power iteration on a sample of the codes.
HeadBasis::HeadBasis(const Block& block, const Kernel& kernel)
    : kernel_(kernel),
      dims_(block.shape.dims),
      longest_code_(1.001f * block.shape.scale + std::sqrt(float(dims_)) / 2),
      query_step_(longest_code_ / kHeadLength),
      node_step_(kUsualRest * query_step_) {
  if (dims_ <= 2 * kHeadDims || block.size < kExamples) return;
  const auto example = [&](int64_t i) {
    const int8_t* code = block.codes + i * block.size / kExamples * dims_;
    return Vector(code, code + dims_);
  };
  std::vector<Vector> basis;
  for (int k = 0; k < kHeadDims; ++k) basis.push_back(example(k * kExamples / kHeadDims));
  for (int step = 0; step < kPowerSteps; ++step) {
    orthonormalise(basis);
    std::vector<Vector> next(kHeadDims, Vector(dims_));
    for (int i = 0; i < kExamples; ++i) {
      const Vector code = example(i);
      for (int k = 0; k < kHeadDims; ++k) add_scaled(code, dot(code, basis[k]), next[k]);
    }
    basis = std::move(next);
  }
  orthonormalise(basis);
  orthonormalise(basis);  // The second time leaves only the rounding of float64.

  double in_heads = 0, in_all = 0;
  for (int i = 0; i < kExamples; ++i) {
    const Vector code = example(i);
    in_all += dot(code, code);
    for (const Vector& direction : basis) in_heads += std::pow(dot(code, direction), 2);
  }
  if (in_heads < kLeastShare * in_all) return;
  for (int i = 0; i < dims_; ++i) {
    for (const Vector& direction : basis) directions_.push_back(float(direction[i]));
  }
}

HeadBasis::Parts HeadBasis::split(std::span<const float> vector, float step, int8_t* code) const {
  float head[kHeadDims];
  const float square = project(vector.data(), dims_, directions_.data(), head);
  const float in_head = std::inner_product(head, head + kHeadDims, head, 0.0f);
  // Each of the 32 sums is off by under dims / 2^24 of the length, and the head by six times that.
  const float slack = 6 * float(dims_ + kHeadDims) * 0x1p-24f;
  for (float& value : head) value /= step;
  return {std::sqrt(std::max(square - in_head, 0.0f) + 3 * slack * square),
          step * quantise(head, kHeadDims, code) + slack * std::sqrt(square)};
}

QueryHead HeadBasis::of_query(const int8_t* code) const {
  QueryHead head;
  const Parts parts = split(std::vector<float>(code, code + dims_), query_step_, head.code);
  kernel_.write_biases(head.code, kHeadDims, &head.bias);
  // The nodes' bars allow for no larger error.
  head.tail = parts.error <= kWorstRounding * query_step_ ? parts.tail : INFINITY;
  return head;
}

void HeadBasis::write_node(std::span<const float> rest, float stretch, double bar,
                           StripHeads& heads, int lane) const {
  int8_t code[kHeadDims];
  const Parts parts = split(rest, node_step_, code);
  for (int quad = 0; quad < kHeadDims / kQuadDims; ++quad) {
    std::memcpy(&heads.panel[quad][lane], code + quad * kQuadDims, sizeof(Quad));
    if (kernel_.bias) heads.panel[quad][lane] ^= Quad(0x80808080);
  }
  const double length = node_step_ * std::sqrt(code_dot(code, code, kHeadDims));
  const double rounding = longest_code_ * parts.error + kWorstRounding * query_step_ * length +
                          1e-5 * longest_code_ * longest_code_;
  heads.stretches[lane] = stretch;
  heads.tails[lane] = parts.tail + 1e-9f;  // never 0, which an infinite tail would make NaN
  heads.bars[lane] = float(bar - rounding);
}

}  // namespace mstknn
