#pragma once

// Batches of nodes, generated from their ids. Every output has one row for each id.

#include <cstdint>
#include <span>
#include <vector>

#include "common/workers.h"
#include "features/codes.h"
#include "features/nodes.h"
#include "features/vectors.h"

namespace mstknn {

using Ids = std::span<const int32_t>;

// Listed ids, or a run of them. Only a run may pass 2^31: such nodes are screened, never stored.
class IdSequence {
 public:
  IdSequence(Ids ids) : listed_(ids.data()), first_(0), size_(std::ssize(ids)) {}
  IdSequence(Range run) : listed_(nullptr), first_(run.begin), size_(run.size()) {}

  int64_t size() const { return size_; }
  int64_t operator[](int64_t i) const { return listed_ ? listed_[i] : first_ + i; }

 private:
  const int32_t* listed_;
  int64_t first_, size_;
};

// Where `encode` writes.
struct Encoded {
  int32_t* vectors;  // (ids, samples)
  double* squares;   // each vector's dot product with itself
  int8_t* codes;     // (ids, CodeShape::dims)
  float* residuals;
};

// Room for some encoded nodes.
struct EncodedArrays {
  std::vector<int32_t> vectors;
  std::vector<double> squares;
  std::vector<int8_t> codes;
  std::vector<float> residuals;

  EncodedArrays(int64_t count, const CodeShape& shape)
      : vectors(count * shape.samples),
        squares(count),
        codes(count * shape.dims),
        residuals(count) {}

  Encoded view() { return {vectors.data(), squares.data(), codes.data(), residuals.data()}; }
};

void generate_values(const Nodes& nodes, IdSequence ids, double* values, Workers& workers);

void find_live(const Nodes& nodes, Ids ids, bool* live, Workers& workers);

// Fills in the codes and residuals of nodes that have their vectors and squares: zeros if that is
// 0.
void write_codes(const Encoded& nodes, Range range, const CodeShape& shape);

// The ids must be those of live nodes.
void encode(const Nodes& nodes, Ids ids, Metric metric, const Encoded& out, Workers& workers);

}  // namespace mstknn
