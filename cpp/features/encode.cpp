#include "features/encode.h"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "features/codes.h"

namespace mstknn {
namespace {

// Counting takes m^2 steps without a branch, and beats sorting up to about this many samples.
constexpr int kCountRanksUpTo = 96;

// One thread's working space for turning values into an integer vector.
class Vectoriser {
 public:
  Vectoriser(int samples, Metric metric) : values(samples), samples_(samples), metric_(metric) {}

  std::vector<double> values;

  bool load(const Nodes& nodes, int32_t id) {
    nodes.generate(id, values.data());
    return is_live(values.data(), samples_);
  }

  // Writes the vector of `values` and returns its square.
  double write(int32_t* vector) {
    if (metric_ == Metric::kPearson) {
      pearson_vector(values.data(), samples_, vector);
    } else if (samples_ <= kCountRanksUpTo) {
      rank_by_counting(vector);
    } else {
      rank_by_sorting(vector);
    }
    return double(exact_dot(vector, vector, samples_));
  }

 private:
  // centred_rank for all samples at once, in the form that compilers vectorise.
  void rank_by_counting(int32_t* vector) const {
    double ranks[kCountRanksUpTo];
    std::fill_n(ranks, samples_, 0.0);
    for (const double other : values) {
      for (int i = 0; i < samples_; ++i) {
        ranks[i] += (other < values[i] ? 1.0 : 0.0) - (other > values[i] ? 1.0 : 0.0);
      }
    }
    std::copy_n(ranks, samples_, vector);
  }

  void rank_by_sorting(int32_t* vector) {
    sorted_.resize(samples_);
    for (int i = 0; i < samples_; ++i) sorted_[i] = {values[i], i};
    std::sort(sorted_.begin(), sorted_.end(), [](auto a, auto b) { return a.first < b.first; });
    for (int begin = 0, end = 0; begin < samples_; begin = end) {
      while (end < samples_ && sorted_[end].first == sorted_[begin].first) ++end;
      for (int i = begin; i < end; ++i) vector[sorted_[i].second] = begin - (samples_ - end);
    }
  }

  int samples_;
  Metric metric_;
  std::vector<std::pair<double, int>> sorted_;
};

}  // namespace

void generate_values(const Nodes& nodes, Ids ids, double* values, Workers& workers) {
  workers.for_ranges(std::ssize(ids), rows_per_task(nodes.samples), [&](Range range) {
    for (int64_t i = range.begin; i < range.end; ++i) {
      nodes.generate(ids[i], values + i * nodes.samples);
    }
  });
}

void find_live(const Nodes& nodes, Ids ids, bool* live, Workers& workers) {
  workers.for_ranges(std::ssize(ids), rows_per_task(nodes.samples), [&](Range range) {
    Vectoriser node(nodes.samples, Metric::kPearson);
    for (int64_t i = range.begin; i < range.end; ++i) live[i] = node.load(nodes, ids[i]);
  });
}

void encode(const Nodes& nodes, Ids ids, Metric metric, const Encoded& out, Workers& workers) {
  const CodeShape shape(nodes.samples);
  workers.for_ranges(std::ssize(ids), rows_per_task(nodes.samples), [&](Range range) {
    Vectoriser node(nodes.samples, metric);
    std::vector<float> point(shape.dims), spare(shape.dims);
    for (int64_t i = range.begin; i < range.end; ++i) {
      if (!node.load(nodes, ids[i])) {
        throw std::invalid_argument("node " + std::to_string(ids[i]) + " has no vector");
      }
      int32_t* vector = out.vectors + i * nodes.samples;
      out.squares[i] = node.write(vector);
      out.residuals[i] = make_code(shape, vector, out.squares[i], point.data(), spare.data(),
                                   out.codes + i * shape.dims);
    }
  });
}

void correlate(const Nodes& nodes, Ids ids, Metric metric, const double* targets,
               int64_t target_count, double* correlations, Workers& workers) {
  const int samples = nodes.samples;
  std::vector<int32_t> target_vectors(target_count * samples);
  std::vector<double> target_squares(target_count);
  Vectoriser target(samples, metric);
  for (int64_t t = 0; t < target_count; ++t) {
    std::copy_n(targets + t * samples, samples, target.values.begin());
    if (!is_live(target.values.data(), samples)) {
      throw std::invalid_argument("a target is constant or not finite");
    }
    target_squares[t] = target.write(&target_vectors[t * samples]);
  }

  workers.for_ranges(std::ssize(ids), rows_per_task(samples), [&](Range range) {
    Vectoriser node(samples, metric);
    std::vector<int32_t> vector(samples);
    for (int64_t i = range.begin; i < range.end; ++i) {
      double* row = correlations + i * target_count;
      if (!node.load(nodes, ids[i])) {
        std::fill_n(row, target_count, std::numeric_limits<double>::quiet_NaN());
        continue;
      }
      const double square = node.write(vector.data());
      for (int64_t t = 0; t < target_count; ++t) {
        const int64_t dot = exact_dot(vector.data(), &target_vectors[t * samples], samples);
        row[t] = correlation(double(dot), square, target_squares[t]);
      }
    }
  });
}

}  // namespace mstknn
