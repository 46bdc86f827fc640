#pragma once

// From node ids to vectors and codes, by the arithmetic of cpp/features.

#include "kernels.h"
#include "kernels/warp.cuh"

namespace mstknn::gpu {

// One thread's array, interleaved with its neighbours' so that a warp's accesses coalesce.
template <class T>
struct Interleaved {
  T* first;
  int64_t stride;

  MSTKNN_SHARED T& operator[](int i) const { return first[i * stride]; }
};

// A thread for each node.
__global__ void generate_values(const __grid_constant__ Encoding batch) {
  const int64_t node = thread_in_grid();
  if (node >= batch.count) return;
  const int64_t id = batch.ids[node];
  batch.nodes.generate(id, batch.values + node * batch.shape.samples);
}

// A thread for each value.
__global__ void rank_values(const __grid_constant__ Encoding batch) {
  const int samples = batch.shape.samples;
  const int64_t i = thread_in_grid();
  if (i >= int64_t(batch.count) * samples) return;
  batch.vectors[i] = centred_rank(batch.values + i / samples * samples, samples, batch.values[i]);
}

// A thread for each node.
__global__ void make_codes(const __grid_constant__ Encoding batch) {
  const int64_t node = thread_in_grid();
  if (node >= batch.count) return;
  const CodeShape shape = batch.shape;
  double* values = batch.values + node * shape.samples;
  int32_t* vector = batch.vectors + node * shape.samples;
  double square = 0;
  float residual = -1;
  if (is_live(values, shape.samples)) {
    if (batch.metric == Metric::kPearson) pearson_vector(values, shape.samples, vector);
    square = double(exact_dot(vector, vector, shape.samples));
    const Interleaved<float> point{batch.points + node, batch.count};
    const Interleaved<float> spare{&point[shape.dims], batch.count};
    residual = make_code(shape, vector, square, point, spare, batch.codes + node * shape.dims);
  }
  batch.squares[node] = square;
  batch.residuals[node] = residual;
}

}  // namespace mstknn::gpu
