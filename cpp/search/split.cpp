#include "search/split.h"

#include <algorithm>
#include <cmath>

#include "features/codes.h"

namespace mstknn {
namespace {

constexpr int kPowerSteps = 4;
constexpr float kDirectionLength = 4096;  // fine enough, and positions stay within int32

void normalise(const std::vector<float>& from, Direction& to) {
  float square = 0;
  for (const float value : from) square += value * value;
  const float stretch = square > 0 ? kDirectionLength / std::sqrt(square) : 0;
  for (size_t i = 0; i < from.size(); ++i) to[i] = int16_t(from[i] * stretch);
}

// The leading principal axis of a sample of the points, by power iteration from the farthest one.
MSTKNN_WITH_AVX2 Direction principal_axis(CodeMatrix codes, std::span<const Point> points,
                                          bool centred) {
  const int dims = codes.dims;
  const int64_t count =
      std::min(std::ssize(points), std::clamp<std::ptrdiff_t>(std::ssize(points) / 16, 128, 1024));
  const int64_t stride = std::ssize(points) / count;
  const auto sample = [&](int64_t i) { return codes[points[i * stride].row]; };

  std::vector<float> mean(dims), sum(dims);
  if (centred) {
    for (int64_t i = 0; i < count; ++i) {
      const int8_t* code = sample(i);
      for (int k = 0; k < dims; ++k) mean[k] += code[k];
    }
    for (float& value : mean) value /= float(count);
  }

  Direction axis(mean.begin(), mean.end());
  const int8_t* farthest = sample(0);
  int32_t longest = INT32_MIN;
  for (int64_t i = 0; i < count; ++i) {
    const int8_t* code = sample(i);
    const int32_t length = code_dot(code, code, dims) - 2 * code_dot(code, axis.data(), dims);
    if (length > longest) longest = length, farthest = code;
  }
  for (int k = 0; k < dims; ++k) sum[k] = float(farthest[k]) - mean[k];
  normalise(sum, axis);

  for (int step = 0; step < kPowerSteps; ++step) {
    float centre = 0;
    for (int k = 0; k < dims; ++k) centre += mean[k] * float(axis[k]);
    std::fill(sum.begin(), sum.end(), 0.0f);
    for (int64_t i = 0; i < count; ++i) {
      const int8_t* code = sample(i);
      const float weight = float(code_dot(code, axis.data(), dims)) - centre;
      for (int k = 0; k < dims; ++k) sum[k] += weight * float(code[k]);
    }
    normalise(sum, axis);
  }
  return axis;
}

MSTKNN_WITH_AVX2 void project_codes(const int8_t* __restrict codes, int dims, int64_t count,
                                    const int16_t* __restrict axis, int32_t* __restrict positions) {
  if (dims == kMinDims) {
    for (int64_t i = 0; i < count; ++i) {
      int32_t dot = 0;
#pragma GCC unroll 1
      for (int k = 0; k < kMinDims; ++k) dot += codes[i * kMinDims + k] * axis[k];
      positions[i] = dot;
    }
  } else {
    for (int64_t i = 0; i < count; ++i) positions[i] = code_dot(codes + i * dims, axis, dims);
  }
}

MSTKNN_WITH_AVX2 void place(CodeMatrix codes, std::span<Point> points, const int16_t* axis) {
  constexpr size_t kAhead = 8;
  for (size_t i = 0; i < points.size(); ++i) {
    const int8_t* later = codes[points[std::min(i + kAhead, points.size() - 1)].row];
    for (int byte = 0; byte < codes.dims; byte += 64) __builtin_prefetch(later + byte);
    const int8_t* code = codes[points[i].row];
    points[i].position =
        codes.dims == kMinDims ? code_dot(code, axis, kMinDims) : code_dot(code, axis, codes.dims);
  }
}

}  // namespace

void project(CodeMatrix codes, int64_t count, const Direction& axis, int32_t* positions) {
  project_codes(codes.codes, codes.dims, count, axis.data(), positions);
}

Direction split(CodeMatrix codes, std::span<Point> points, int64_t count, const Workers& workers) {
  Direction axis = principal_axis(codes, points, true);
  for (size_t first = 0; first < points.size(); first += 4096) {
    workers.checkpoint();
    place(codes, points.subspan(first, std::min<size_t>(points.size() - first, 4096)), axis.data());
  }
  std::nth_element(points.begin(), points.begin() + count, points.end(),
                   [](Point a, Point b) { return a.position < b.position; });
  return axis;
}

Direction folding_axis(CodeMatrix codes, std::span<const Point> points) {
  return principal_axis(codes, points, false);
}

void fold(int8_t* code, const Direction& axis) {
  const int dims = int(axis.size());
  const int sign = code_dot(code, axis.data(), dims) < 0 ? -1 : 1;
  for (int k = 0; k < dims; ++k) code[k] = int8_t(code[k] * sign);
}

}  // namespace mstknn
