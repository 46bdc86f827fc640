#pragma once

// A marker's shuffles, in the forms that the kernels read.

#include <array>
#include <cstdint>
#include <new>
#include <vector>

#include "common/workers.h"
#include "features/nodes.h"

namespace mstknn {

// Starts on a cache line, since a vector load that crosses one takes twice as long.
template <class T>
struct LineAllocator {
  using value_type = T;
  static constexpr std::align_val_t kLine{64};

  T* allocate(size_t count) { return static_cast<T*>(operator new(count * sizeof(T), kLine)); }
  void deallocate(T* items, size_t) { operator delete(items, kLine); }
  bool operator==(const LineAllocator&) const = default;
};

template <class T>
using Aligned = std::vector<T, LineAllocator<T>>;

// Rows whose differences (for ratios and differences) or sums resemble the nodes of an operator.
// Such a proxy's product with a shuffle follows from those of its two rows.
struct Proxies {
  const float* rows = nullptr;  // (rows, samples)
  // (rows, padded count): with each shuffle at length 1, rounded, and below 2^14 in size
  const int16_t* products = nullptr;
};

struct Coding {
  float largest;   // of any code, which keeps the product of two within int32
  float scale;     // from a shuffle at length 1 to its code
  float residual;  // the furthest that any is from what its code stands for
};

struct Shuffles {
  static constexpr int kPanel = 64;  // shuffles

  // `values` is (count, samples), each row centred, clear of the basis, and not all zeros.
  Shuffles(const double* values, int32_t count, int32_t samples);

  const double* rows;
  int32_t count, padded_count;
  std::vector<double> squares;
  const int64_t* weights = nullptr;  // how many times each counts

  // No shuffle at length 1 has a longer projection than this on the plane of a node's ranks and its
  // proxy. For 1 that is certain.
  double reach = 1;
  std::array<Proxies, kOperatorCount> proxies;  // by Operator, where there are any

  // The shuffles at length 1, as 8-bit codes. Padding is zeros.
  int32_t dims;
  Coding coding{};
  Aligned<int8_t> codes;    // (padded count, dims)
  Aligned<int8_t> panels;   // the same, as (padded count / kPanel, dims / 4, kPanel, 4)
  Aligned<int32_t> totals;  // the sum of each code
};

}  // namespace mstknn
