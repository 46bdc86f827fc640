#pragma once

// As cpp/screen, for Spearman's correlation, on the ranks that kernels/encode.cuh leaves.
// Every product is exact: a screen has few targets, so the tensor cores' filter is not needed.

#include "kernels.h"
#include "kernels/encode.cuh"
#include "kernels/warp.cuh"

namespace mstknn::gpu {

// A thread for each node.
__global__ void finish_vectors(const __grid_constant__ Screening job) {
  const Encoding& batch = job.batch;
  const int64_t node = thread_in_grid();
  if (node >= batch.count) return;
  const int samples = batch.shape.samples;
  double* values = batch.values + node * samples;
  int32_t* vector = batch.vectors + node * samples;
  bool live = is_live(values, samples);
  const double rank_square = job.discount_ties ? double(exact_dot(vector, vector, samples)) : 0;
  double left = rank_square;
  if (live && job.basis.count > 0) {
    for (int i = 0; i < samples; ++i) values[i] = vector[i];
    left = adjusted_vector(values, samples, job.basis, vector);
    live = left > 0;
  }
  const double square = live ? double(exact_dot(vector, vector, samples)) : 0;
  batch.squares[node] =
      job.discount_ties ? discounted_square(square, left, rank_square, samples) : square;
}

MSTKNN_DEVICE double dot_with(const Screening& job, int64_t node, int64_t target) {
  const int samples = job.batch.shape.samples;
  const Interleaved<const int32_t> vector{job.target_vectors + target, job.targets};
  return double(exact_dot(job.batch.vectors + node * samples, vector, samples));
}

// A thread for each node and target.
__global__ void correlate_vectors(const __grid_constant__ Screening job) {
  const int64_t i = thread_in_grid(), node = i / job.targets, target = i % job.targets;
  if (node >= job.batch.count) return;
  job.correlations[i] = correlation_or_nan(dot_with(job, node, target), job.batch.squares[node],
                                           job.target_squares[target]);
}

// A thread for each run of kTallyNodes nodes and each target, so that a warp shares its nodes.
__global__ void tally_vectors(const __grid_constant__ Screening job) {
  const int64_t i = thread_in_grid(), first = i / job.targets * kTallyNodes,
                target = i % job.targets;
  const double target_square = job.target_squares[target];
  if (first >= job.batch.count || target_square == 0) return;
  // Doubles that are not negative are ordered as their bits are.
  auto* shared_maximum = reinterpret_cast<unsigned long long*>(job.tail.maxima + target);
  double maximum = __longlong_as_double((long long)atomicMax(shared_maximum, 0));

  for (int64_t node = first; node < first + kTallyNodes && node < job.batch.count; ++node) {
    const double dot = dot_with(job, node, target), square = job.batch.squares[node];
    const double floor = fmax(job.tail.floor(maximum), 0.0) * (1 - 1e-9);
    if (square == 0 || dot * dot < floor * floor * square * target_square) continue;
    const double strength = fabs(correlation(dot, square, target_square));
    if (strength > maximum) maximum = strength;
    if (const int32_t bin = job.tail.bin(strength); bin >= 0) {
      auto* count = reinterpret_cast<unsigned long long*>(job.tail.counts + bin);
      atomicAdd(count, (unsigned long long)job.tail.weights[target]);
    }
  }
  atomicMax(shared_maximum, (unsigned long long)__double_as_longlong(maximum));
}

}  // namespace mstknn::gpu
