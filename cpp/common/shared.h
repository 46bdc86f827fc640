#pragma once

#include <cstdint>

// Marks arithmetic that the CPU and the GPU both compile, so that they cannot disagree.
#ifdef __CUDACC__
#define MSTKNN_SHARED __host__ __device__ inline
#else
#define MSTKNN_SHARED inline
#endif

// Compiles a plain loop twice on x86, to be chosen between when the library loads. That is
// before the thread sanitizer is ready.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__)
#define MSTKNN_WITH_AVX2 __attribute__((target_clones("avx2", "default")))
#else
#define MSTKNN_WITH_AVX2
#endif

// Inlines all that such a function calls, so that it is compiled twice too. Clang refuses that.
#ifdef __clang__
#define MSTKNN_FLATTEN
#else
#define MSTKNN_FLATTEN __attribute__((flatten))
#endif

#define MSTKNN_INLINE inline __attribute__((always_inline))
#define MSTKNN_NOINLINE __attribute__((noinline))

#define MSTKNN_PRAGMA(text) _Pragma(#text)
#define MSTKNN_UNROLL_BY(count) MSTKNN_PRAGMA(GCC unroll count)
#define MSTKNN_UNROLL MSTKNN_UNROLL_BY(16)
