#include "modules/units.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace mstknn::modules {
namespace {

constexpr int64_t kTileBytes = 128 << 10;  // of centres, which stay in cache while vectors pass

MSTKNN_WITH_AVX2 void add_scaled(const int16_t* vector, double weight, int64_t width, double* sum) {
  for (int64_t i = 0; i < width; ++i) sum[i] += weight * vector[i];
}

// Four at a time, which loads the vector once and keeps four sums in flight.
MSTKNN_WITH_AVX2 void multiply_by_fours(const int16_t* vector, const int16_t* const* others,
                                        int64_t count, int32_t width, int32_t* products) {
  width = width / kLanes * kLanes;  // It is already; this spares the loop a remainder.
  for (int64_t first = 0; first < count; first += 4) {
    const auto other = [&](int k) { return others[std::min(first + k, count - 1)]; };
    const int16_t *a = other(0), *b = other(1), *c = other(2), *d = other(3);
    int32_t sums[4] = {};
    for (int32_t i = 0; i < width; ++i) {
      sums[0] += vector[i] * a[i];
      sums[1] += vector[i] * b[i];
      sums[2] += vector[i] * c[i];
      sums[3] += vector[i] * d[i];
    }
    for (int k = 0; k < 4; ++k) {
      if (first + k < count) products[first + k] = sums[k];
    }
  }
}

}  // namespace

void multiply(const int16_t* vector, const int16_t* const* others, int64_t count, int32_t width,
              int32_t* products) {
  multiply_by_fours(vector, others, count, width, products);
}

void find_nearest(Units vectors, Units centres, bool absolute, int32_t length, int32_t* nearest,
                  Workers& workers) {
  std::vector<const int16_t*> rows(centres.count);
  for (int64_t row = 0; row < centres.count; ++row) rows[row] = centres[row];
  const int64_t tile = divide_up(kTileBytes, 2 * vectors.width);

  workers.for_ranges(vectors.count, rows_per_task(vectors.width), [&](Range range) {
    std::vector<int32_t> products(tile), best(range.size() * length, INT32_MIN);
    for (int64_t first = 0; first < centres.count; first += tile) {
      const int64_t count = std::min(tile, centres.count - first);
      for (int64_t row = range.begin; row < range.end; ++row) {
        multiply(vectors[row], &rows[first], count, vectors.width, products.data());
        int32_t *kept = &best[(row - range.begin) * length], *list = nearest + row * length;
        for (int64_t i = 0; i < count; ++i) {
          const int32_t product = absolute ? std::abs(products[i]) : products[i];
          int32_t place = length - 1;
          if (product <= kept[place]) continue;
          for (; place > 0 && product > kept[place - 1]; --place) {
            kept[place] = kept[place - 1];
            list[place] = list[place - 1];
          }
          kept[place] = product;
          list[place] = int32_t(first + i);
        }
      }
    }
  });
}

void correlate_listed(Units vectors, Units centres, Shortlists lists, float* correlations,
                      Workers& workers) {
  const std::vector<int16_t> nothing(vectors.width);
  workers.for_ranges(vectors.count, 8 * rows_per_task(vectors.width), [&](Range range) {
    std::vector<const int16_t*> listed(lists.length);
    std::vector<int32_t> products(lists.length);
    for (int64_t row = range.begin; row < range.end; ++row) {
      for (int32_t k = 0; k < lists.length; ++k) {
        const int32_t entry = lists.entries[row * lists.length + k];
        listed[k] = entry < 0 ? nothing.data() : centres[entry];
      }
      multiply(vectors[row], listed.data(), lists.length, vectors.width, products.data());
      for (int32_t k = 0; k < lists.length; ++k) {
        const double correlation = products[k] / double(kLength * kLength);
        correlations[row * lists.length + k] = float(std::clamp(correlation, -1.0, 1.0));
      }
    }
  });
}

void add_listed(Units vectors, Shortlists lists, const float* weights, double* sums,
                Workers& workers) {
  // Threads take columns, so that every sum adds its terms in the order of the rows.
  const int64_t share = std::max<int64_t>(divide_up(vectors.width, workers.threads()), 128);
  workers.for_ranges(vectors.width, share, [&](Range columns) {
    for (int64_t place = 0; place < lists.rows * lists.length; ++place) {
      const int64_t entry = lists.entries[place];
      if (entry < 0 || weights[place] == 0) continue;
      add_scaled(vectors[place / lists.length] + columns.begin, weights[place], columns.size(),
                 sums + entry * vectors.width + columns.begin);
    }
  });
}

}  // namespace mstknn::modules
