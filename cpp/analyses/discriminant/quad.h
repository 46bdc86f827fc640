#pragma once

// Four doubles at a time. Every processor does the same operations in the same order, so results
// do not depend on which copy of a function runs.

#include <cstdint>
#include <vector>

#include "common/shared.h"
#include "common/workers.h"

namespace mstknn::discriminant {

using Quad = double __attribute__((vector_size(32)));

// Numbers that start as zeros, and are padded with zeros to whole quads.
class Quads {
 public:
  explicit Quads(int64_t numbers) : items_(divide_up(numbers, 4)) {}

  int64_t size() const { return std::ssize(items_); }
  Quad& operator[](int64_t i) { return items_[i].quad; }
  const Quad& operator[](int64_t i) const { return items_[i].quad; }
  double& number(int64_t i) { return reinterpret_cast<double*>(items_.data())[i]; }
  double number(int64_t i) const { return reinterpret_cast<const double*>(items_.data())[i]; }

 private:
  struct alignas(32) Aligned {  // Without AVX, compilers align a bare Quad to 16 bytes.
    Quad quad;
  };
  std::vector<Aligned> items_;
};

inline double sum(const Quad& quad) { return (quad[0] + quad[1]) + (quad[2] + quad[3]); }

}  // namespace mstknn::discriminant
