#pragma once

// A node's code: its integer vector at a fixed length, rotated and rounded to int8.
//
// Let x be the vector at length `scale`, so that nodes at distance d lie scale * sqrt(2 d) apart.
// If x' is its code, |x - x'| is its *residual*, and by the triangle inequality two codes lie no
// farther apart than their nodes plus both residuals. The search discards pairs on that bound
// alone, so a code decides how fast the answer comes, never what it is.

#include <cmath>
#include <cstdint>

#include "common/shared.h"

namespace mstknn {

// Codes are multiplied four dimensions (a quad) at a time, and by some processors in 16-bit
// arithmetic, one slice at a time. Two limits keep that from overflowing:
//  - each half of a quad has a squared length of at most kMaxPairSquare, so that its product with
//    another, offset by 128 to make it unsigned, is at most 111 * (111 + 128 * sqrt(2)) < 2^15;
//  - the first halves of a slice's quads, and likewise the second halves, have a squared length
//    of at most kMaxHalfSliceSquare.
constexpr int kQuadDims = 4;
constexpr int kSliceDims = 64;
constexpr int kMinDims = 16;
constexpr int32_t kMaxPairSquare = 111 * 111;
constexpr int32_t kMaxHalfSliceSquare = 32767;

struct CodeShape {
  int32_t samples;
  int32_t dims;  // samples - 1, since vectors are centred, padded to whole quads
  float scale;
  float zoom = 1;  // how much the codes magnify distances: see search/clumps.h

  MSTKNN_SHARED explicit CodeShape(int32_t sample_count) : samples(sample_count) {
    dims = samples <= kMinDims ? kMinDims : (samples - 1 + kQuadDims - 1) / kQuadDims * kQuadDims;
    // Two coordinates of a random unit vector hold more than 37 / (dims + 22) of its squared
    // length about once in 1e8 draws, so at this scale the limits above hardly ever bind.
    scale = dims == kMinDims ? 110.0f : floorf(110.0f * sqrtf(float(dims + 22) / 37.0f));
  }

  // Enough rounds of `mix` to make coordinates look Gaussian, even if one sample holds everything.
  MSTKNN_SHARED int mixing_rounds() const {
    int rounds = 0;
    for (int reached = 1; dims > kMinDims && reached < dims; reached *= 2) rounds += 2;
    return rounds;
  }

  // Covers all float32 rounding between a distance and the test of two codes. The largest part
  // is the rotation: at most 40 rounds, each off by under 2e-7 of the length.
  MSTKNN_SHARED float rounding_slack() const { return 1e-4f * scale; }
};

// One round of a fixed pseudo-random rotation: turns pairs of coordinates by 45 degrees, either
// way, and shuffles them.
template <class Floats>
MSTKNN_SHARED void mix(Floats from, Floats to, int dims, int round) {
  const int half = dims / 2;
  for (int i = 0; i < half; ++i) {
    const uint32_t seed = uint32_t(i + round * half + 1) * 0x9E3779B1u;
    const bool flip = ((seed ^ (seed >> 15)) * 0x85EBCA6Bu) >> 31;
    const float left = from[i] * 0.70710678f;
    const float right = from[i + half] * (flip ? -0.70710678f : 0.70710678f);
    to[2 * i] = left + right;
    to[2 * i + 1] = left - right;
  }
}

// Rounds a point to a code within the limits, shrinking any slice that breaks them. Returns how
// far the code is from the point.
template <class Floats, class Code>
MSTKNN_SHARED float quantise(Floats point, int dims, Code code) {
  float square = 0;
  for (int begin = 0; begin < dims; begin += kSliceDims) {
    const int end = begin + kSliceDims < dims ? begin + kSliceDims : dims;
    for (float shrink = 1;; shrink *= 0.98f) {
      // A quad at a time, which compilers make one register. Squares near a limit are exact.
      float squares[kQuadDims] = {}, errors[kQuadDims] = {}, largest_pair = 0;
      for (int quad = begin; quad < end; quad += kQuadDims) {
        float rounded[kQuadDims], square_of[kQuadDims];
        for (int k = 0; k < kQuadDims; ++k) {
          const float value = point[quad + k];
          rounded[k] = (value * shrink + 0x1.8p23f) - 0x1.8p23f;
          squares[k] += square_of[k] = rounded[k] * rounded[k];
          errors[k] += (rounded[k] - value) * (rounded[k] - value);
        }
        for (int k = 0; k < kQuadDims; ++k) code[quad + k] = int8_t(int32_t(rounded[k]));
        for (int k = 0; k < kQuadDims; k += 2) {
          const float pair = square_of[k] + square_of[k + 1];
          largest_pair = pair > largest_pair ? pair : largest_pair;
        }
      }
      if (largest_pair <= kMaxPairSquare && squares[0] + squares[1] <= kMaxHalfSliceSquare &&
          squares[2] + squares[3] <= kMaxHalfSliceSquare) {
        square += (errors[0] + errors[1]) + (errors[2] + errors[3]);
        break;
      }
    }
  }
  return sqrtf(square) * 1.001f;  // rounded up, past the error of summing 16,000 slices
}

// Writes the code of a vector and returns its residual. `point` and `spare` are working space of
// shape.dims floats each.
template <class Vector, class Floats, class Code>
MSTKNN_SHARED float make_code(const CodeShape& shape, Vector vector, double square, Floats point,
                              Floats spare, Code code) {
  // A Householder reflection takes the all-ones direction to the last axis, which is dropped.
  const int last = shape.samples - 1;
  int64_t sum = 0;
  for (int i = 0; i <= last; ++i) sum += vector[i];
  const double root = sqrt(double(shape.samples));
  const double shift = (double(sum) / root - vector[last]) / (root - 1);
  const double stretch = shape.scale / sqrt(square);
  for (int i = 0; i < last; ++i) point[i] = float((vector[i] - shift) * stretch);
  for (int i = last; i < shape.dims; ++i) point[i] = 0;

  const int rounds = shape.mixing_rounds();
  for (int round = 0; round < rounds; round += 2) {
    mix(point, spare, shape.dims, round);
    mix(spare, point, shape.dims, round + 1);
  }
  return quantise(point, shape.dims, code);
}

template <class Left, class Right>
MSTKNN_SHARED int32_t code_dot(Left left, Right right, int dims) {
  int32_t dot = 0;
  for (int i = 0; i < dims; ++i) dot += int32_t(left[i]) * right[i];
  return dot;
}

}  // namespace mstknn
