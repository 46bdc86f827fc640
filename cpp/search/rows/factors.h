#pragma once

// A *factor* is a vector for one row, fitted so that each pair of rows under one operator lies at a
// small angle from the sum or the difference of its two factors.

#include <cmath>
#include <cstdint>
#include <vector>

#include "common/workers.h"
#include "features/encode.h"
#include "search/cells.h"

namespace mstknn {

// The places, in a block, of the nodes that have each base row: the row itself, and its pairs.
class RowMembers {
 public:
  RowMembers(const Block& block, const Numbering& numbering, const Workers& workers);

  Ids of(int64_t row) const {
    return Ids(members_).subspan(starts_[row], starts_[row + 1] - starts_[row]);
  }

 private:
  std::vector<int64_t> starts_;
  std::vector<int32_t> members_;
};

// The factors of one operator, for the base rows and markers. They are numbered so that each
// aligned *band* of kGroupSize is alike in direction and length. After them comes one of zeros,
// which a plain row or a marker is paired with.
class Factors {
 public:
  Factors(const Block& block, const RowMembers& members, const Nodes& nodes, Metric metric,
          Operator op, const Kernel& kernel, Workers& workers);

  const int32_t count;  // and the number of the factor of zeros
  const int sign;       // of the second factor in a node's fit

  int32_t of_row(int32_t row) const { return numbers_[row]; }

  // A factor is its weight times its code.
  Row code(int64_t factor) const { return {&codes_[factor * dims_], &biases_[factor * slices_]}; }
  float weight(int64_t factor) const { return weights_[factor]; }
  float length(int64_t factor) const { return weight(factor) * float(std::sqrt(squares_[factor])); }

  struct Products {
    double with_code, with_itself;
  };
  // Those of the fit p = first + sign * second.
  Products products(int32_t first, int32_t second, const int8_t* code) const;

  // Writes code - stretch * p.
  void write_rest(int32_t first, int32_t second, const int8_t* code, double stretch,
                  float* rest) const;

 private:
  void start(const Nodes& nodes, Metric metric, Workers& workers);
  void improve(const Block& block, const RowMembers& members, const Numbering& numbering,
               Operator op, Workers& workers);
  void measure();
  void renumber(float scale, Workers& workers);

  const int dims_, slices_;
  std::vector<int8_t> codes_;
  std::vector<float> weights_;
  std::vector<double> squares_;
  std::vector<int32_t> biases_, numbers_;
};

}  // namespace mstknn
