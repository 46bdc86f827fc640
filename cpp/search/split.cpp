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

// Neither loop is unrolled, since GCC would then leave it scalar.
template <class Entry>
MSTKNN_INLINE int32_t product(const int8_t* code, const Entry* other, int dims) {
  int32_t dot = 0;
  MSTKNN_UNROLL_BY(1)
  for (int k = 0; k < dims; ++k) dot += code[k] * other[k];
  return dot;
}

MSTKNN_INLINE void add_multiple(float* __restrict sum, const int8_t* __restrict code, float weight,
                                int dims) {
  MSTKNN_UNROLL_BY(1)
  for (int k = 0; k < dims; ++k) sum[k] += weight * float(code[k]);
}

// The leading principal axis of a sample of the points, by power iteration from the farthest one.
MSTKNN_INLINE Direction iterate_axis(CodeMatrix codes, std::span<const Point> points,
                                     bool centred) {
  const int dims = codes.dims;
  const int64_t count =
      std::min(std::ssize(points), std::clamp<std::ptrdiff_t>(std::ssize(points) / 16, 128, 1024));
  const int64_t stride = std::ssize(points) / count;
  const auto sample = [&](int64_t i) { return codes[points[i * stride].row]; };

  std::vector<float> mean(dims), sum(dims);
  if (centred) {
    for (int64_t i = 0; i < count; ++i) add_multiple(mean.data(), sample(i), 1, dims);
    for (float& value : mean) value /= float(count);
  }

  Direction axis(mean.begin(), mean.end());
  const int8_t* farthest = sample(0);
  int32_t longest = INT32_MIN;
  for (int64_t i = 0; i < count; ++i) {
    const int8_t* code = sample(i);
    const int32_t length = product(code, code, dims) - 2 * product(code, axis.data(), dims);
    if (length > longest) longest = length, farthest = code;
  }
  for (int k = 0; k < dims; ++k) sum[k] = float(farthest[k]) - mean[k];
  normalise(sum, axis);

  for (int step = 0; step < kPowerSteps; ++step) {
    float centre = 0;
    for (int k = 0; k < dims; ++k) centre += mean[k] * float(axis[k]);
    std::fill(sum.begin(), sum.end(), 0.0f);
    for (int64_t i = 0; i < count; ++i) {
      const float weight = float(product(sample(i), axis.data(), dims)) - centre;
      add_multiple(sum.data(), sample(i), weight, dims);
    }
    normalise(sum, axis);
  }
  return axis;
}

// Loops over the shortest codes are much faster where the compiler knows their length.
MSTKNN_WITH_AVX2 Direction principal_axis(CodeMatrix codes, std::span<const Point> points,
                                          bool centred) {
  if (codes.dims == kMinDims) return iterate_axis({codes.codes, kMinDims}, points, centred);
  return iterate_axis(codes, points, centred);
}

MSTKNN_WITH_AVX2 void place(CodeMatrix codes, std::span<Point> points, const int16_t* axis) {
  constexpr size_t kAhead = 24;
  for (size_t i = 0; i < points.size(); ++i) {
    const int8_t* later = codes[points[std::min(i + kAhead, points.size() - 1)].row];
    for (int byte = 0; byte < codes.dims; byte += 64) __builtin_prefetch(later + byte);
    const int8_t* code = codes[points[i].row];
    points[i].position =
        codes.dims == kMinDims ? product(code, axis, kMinDims) : product(code, axis, codes.dims);
  }
}

// As std::nth_element by position, whose branches a processor cannot predict.
void select_lowest(std::span<Point> points, size_t count) {
  while (points.size() > 8) {
    int32_t sample[5];
    for (size_t i = 0; i < 5; ++i) sample[i] = points[points.size() / 5 * i].position;
    std::ranges::sort(sample);
    const int32_t pivot = sample[1 + 3 * count / points.size()];
    size_t below = 0;
    for (Point& point : points) {
      const bool is_below = point.position < pivot;
      std::swap(point, points[below]);
      below += is_below;
    }
    if (below == 0) break;  // Many are tied.
    if (count < below) {
      points = points.first(below);
    } else {
      points = points.subspan(below);
      count -= below;
    }
  }
  std::ranges::nth_element(points, points.begin() + count, {}, &Point::position);
}

}  // namespace

Direction split(CodeMatrix codes, std::span<Point> points, int64_t count, const Workers& workers) {
  Direction axis = principal_axis(codes, points, true);
  for (size_t first = 0; first < points.size(); first += 4096) {
    workers.checkpoint();
    place(codes, points.subspan(first, std::min<size_t>(points.size() - first, 4096)), axis.data());
  }
  select_lowest(points, count);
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
