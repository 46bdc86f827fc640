#pragma once

// A live node's integer vector. Dot products of these are exact in any order, which is what lets
// every back end return the same bits. Compile without fast-math and without contraction.

#include <cmath>
#include <cstdint>

#include "common/shared.h"

namespace mstknn {

enum class Metric : int32_t { kSpearman, kPearson };

// Keeps squared Spearman norms, about m^3 / 3, within int64, and squared code distances in int32.
constexpr int32_t kMaxSamples = 1'000'000;

// Rounds to the nearest integer, ties to even, for magnitudes below 2^51.
MSTKNN_SHARED double round_even(double value) { return (value + 0x1.8p52) - 0x1.8p52; }

// One entry of the Spearman vector: 2 * rank - (m + 1), with average ranks for ties. That is the
// number of smaller values less the number of larger ones.
template <class Values>
MSTKNN_SHARED int32_t centred_rank(Values values, int samples, double value) {
  int32_t rank = 0;
  for (int j = 0; j < samples; ++j) rank += int32_t(values[j] < value) - int32_t(values[j] > value);
  return rank;
}

// The Pearson vector: the centred values at length 2^26. Overwrites `values`.
template <class Values, class Vector>
MSTKNN_SHARED void pearson_vector(Values values, int samples, Vector vector) {
  double largest = 0;
  for (int i = 0; i < samples; ++i) largest = fabs(values[i]) > largest ? fabs(values[i]) : largest;
  // Subnormal rows need a power of two that no double holds, so they are lifted first.
  const double lift = largest < 0x1p-1000 ? 0x1p100 : 1.0;
  int exponent;
  frexp(largest * lift, &exponent);
  const double scale = ldexp(1.0, -exponent);

  const double first = values[0] * lift * scale;
  double sum = 0, square = 0;
  for (int i = 0; i < samples; ++i) sum += values[i] = values[i] * lift * scale - first;
  const double mean = sum / samples;
  for (int i = 0; i < samples; ++i) {
    values[i] -= mean;
    square += values[i] * values[i];
  }
  const double norm = sqrt(square);
  for (int i = 0; i < samples; ++i) vector[i] = int32_t(round_even(values[i] / norm * 0x1p26));
}

template <class Left, class Right>
MSTKNN_SHARED int64_t exact_dot(Left left, Right right, int samples) {
  int64_t dot = 0;
  for (int i = 0; i < samples; ++i) dot += int64_t(left[i]) * right[i];
  return dot;
}

// Covariates to take out of a correlation: orthonormal, centred rows.
struct Basis {
  const double* rows = nullptr;  // (count, samples)
  int32_t count = 0;
};

// The square that some centred ranks would have if none were tied.
MSTKNN_SHARED double untied_square(int64_t samples) {
  return double(samples * (samples * samples - 1) / 3);
}

// A `square` is a vector's dot product with itself.
MSTKNN_SHARED double correlation(double dot, double left_square, double right_square) {
  return dot / sqrt(left_square * right_square);
}

// A node that is left out has a square of 0.
MSTKNN_SHARED double correlation_or_nan(double dot, double left_square, double right_square) {
  return left_square > 0 && right_square > 0 ? correlation(dot, left_square, right_square) : NAN;
}

}  // namespace mstknn
