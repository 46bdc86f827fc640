#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

namespace mstknn::gpu {

struct CudaError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  throw CudaError(std::string("CUDA failed while ") + doing + ": " + cudaGetErrorString(status) +
                  " (" + cudaGetErrorName(status) + ")");
}

}  // namespace mstknn::gpu
