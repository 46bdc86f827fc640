#pragma once

// Unit vectors in 16 bits, and the three things that modules do with many of them. Products are
// whole numbers, so no result depends on the processor or on how work is shared among threads.

#include <cstdint>

#include "common/workers.h"
#include "features/encode.h"
#include "modules/products.h"

namespace mstknn::modules {

constexpr int32_t kLength = 32767;  // of a unit vector, so that any product fits 32 bits
constexpr int32_t kLanes = 16;      // rows are padded with zeros to a multiple of this

struct Units {
  const int16_t* values;  // (count, width), row-major
  int64_t count;
  int32_t width;

  const int16_t* operator[](int64_t row) const { return values + row * width; }
};

// For each of `rows` vectors, `length` row numbers in another matrix. Negative ones name nothing.
struct Shortlists {
  const int32_t* entries;
  int64_t rows;
  int32_t length;
};

// Writes (vectors, length): each vector's closest centres, best first and then by number.
void find_nearest(Units vectors, Units centres, bool absolute, int32_t length, int32_t* nearest,
                  const Products& kernel, Workers& workers);

// Writes each vector's correlation with the centres that it lists; 0 where it names none.
void correlate_listed(Units vectors, Units centres, Shortlists lists, float* correlations,
                      const Products& kernel, Workers& workers);

// Adds each vector, times a weight, to the rows of `sums` that it lists. Whole weights are exact.
void add_listed(Units vectors, Shortlists lists, const float* weights, double* sums,
                Workers& workers);

}  // namespace mstknn::modules
