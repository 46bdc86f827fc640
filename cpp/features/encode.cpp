#include "features/encode.h"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "features/codes.h"
#include "features/vectoriser.h"

namespace mstknn {

void generate_values(const Nodes& nodes, IdSequence ids, double* values, Workers& workers) {
  workers.for_ranges(ids.size(), rows_per_task(nodes.samples), [&](Range range) {
    for (int64_t i = range.begin; i < range.end; ++i) {
      nodes.generate(ids[i], values + i * nodes.samples);
    }
  });
}

void find_live(const Nodes& nodes, Ids ids, bool* live, Workers& workers) {
  workers.for_ranges(std::ssize(ids), rows_per_task(nodes.samples), [&](Range range) {
    std::vector<double> values(nodes.samples);
    for (int64_t i = range.begin; i < range.end; ++i) {
      nodes.generate(ids[i], values.data());
      live[i] = is_live(values.data(), nodes.samples);
    }
  });
}

namespace {

MSTKNN_FLATTEN MSTKNN_WITH_AVX2 float write_code(const CodeShape shape, const int32_t* vector,
                                                 double square, float* __restrict point,
                                                 float* __restrict spare, int8_t* __restrict code) {
  return make_code(shape, vector, square, point, spare, code);
}

}  // namespace

void write_codes(const Encoded& nodes, Range range, const CodeShape& shape) {
  std::vector<float> point(shape.dims), spare(shape.dims);
  for (int64_t i = range.begin; i < range.end; ++i) {
    if (nodes.squares[i] == 0) {
      std::fill_n(nodes.codes + i * shape.dims, shape.dims, 0);
      nodes.residuals[i] = 0;
      continue;
    }
    nodes.residuals[i] = write_code(shape, nodes.vectors + i * shape.samples, nodes.squares[i],
                                    point.data(), spare.data(), nodes.codes + i * shape.dims);
  }
}

void encode(const Nodes& nodes, Ids ids, Metric metric, const Encoded& out, Workers& workers) {
  workers.for_ranges(std::ssize(ids), rows_per_task(nodes.samples), [&](Range range) {
    Vectoriser(nodes.samples, {metric})
        .write(nodes, ids, range, out.vectors + range.begin * nodes.samples,
               out.squares + range.begin);
    for (int64_t i = range.begin; i < range.end; ++i) {
      if (out.squares[i] > 0) continue;
      throw std::invalid_argument("node " + std::to_string(ids[i]) + " has no vector");
    }
    write_codes(out, range, CodeShape(nodes.samples));
  });
}

}  // namespace mstknn
