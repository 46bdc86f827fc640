#pragma once

// Marks arithmetic that the CPU and the GPU both compile, so that they cannot disagree.
#ifdef __CUDACC__
#define MSTKNN_SHARED __host__ __device__ inline
#else
#define MSTKNN_SHARED inline
#endif
