#pragma once

#include <cstdint>
#include <vector>

#include "features/encode.h"

namespace mstknn {

// Which correlation.
struct Scoring {
  Metric metric;
  bool rank_targets = true;  // false for scores, which count as they are
  // Ties shorten a node's ranks, and so raise its correlations. With the square of untied ranks
  // they do not, and its correlation with two classes is proportional to AUC - 1/2.
  bool discount_ties = false;
};

// One thread's working space for turning nodes into integer vectors.
class Vectoriser {
 public:
  Vectoriser(int samples, Scoring scoring);

  // Writes the vectors and squares of ids[range], one after another. A node that is left out gets
  // a square of 0.
  void write(const Nodes& nodes, IdSequence ids, Range range, int32_t* vectors, double* squares);

  // The same for given values.
  double write_target(const double* values, int32_t* vector);

 private:
  double write_plain(int32_t* vector);
  void rank_together(const Nodes& nodes, IdSequence ids, Range range, int32_t* vectors,
                     double* squares);
  void rank_by_network(const Nodes& nodes, IdSequence ids, Range range, int32_t* vectors,
                       double* squares);
  void rank_by_sorting(int32_t* vector);

  int samples_;
  Scoring scoring_;
  std::vector<double> values_;
  std::vector<float> lane_values_;
  std::vector<int32_t> lane_ranks_;
  std::vector<uint64_t> sorted_, spare_;
};

}  // namespace mstknn
