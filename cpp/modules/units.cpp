#include "modules/units.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <mutex>
#include <vector>

namespace mstknn::modules {
namespace {

constexpr int kSide = kPanelColumns;  // as many as a word has bits
using Tile = int32_t[kSide][kSide];   // the products of some vectors with some centres

MSTKNN_WITH_AVX2 void add_scaled(const int16_t* vector, double weight, int64_t width, double* sum) {
  for (int64_t i = 0; i < width; ++i) sum[i] += weight * vector[i];
}

// The last panel is filled up with zeros.
std::vector<PanelLine> panels_of(Units centres) {
  const int64_t lines = centres.width / 2;
  std::vector<PanelLine> panels(divide_up(centres.count, kPanelColumns) * lines);
  for (int64_t row = 0; row < centres.count; ++row) {
    PanelLine* panel = &panels[row / kPanelColumns * lines];
    for (int64_t i = 0; i < lines; ++i) {
      std::copy_n(centres[row] + 2 * i, 2, panel[i].pairs[row % kPanelColumns]);
    }
  }
  return panels;
}

// What lies beyond the rows and columns is left as it is, or gets products that mean nothing.
void multiply(Units vectors, Range rows, Units centres, Range columns, const PanelLine* panels,
              const Products& kernel, Tile& tile) {
  const int16_t* some[kSide];
  if (kernel.with_panel) {
    for (int k = 0; k < kSide; ++k) some[k] = vectors[std::min(rows.begin + k, rows.end - 1)];
    const PanelLine* panel = panels + columns.begin / kSide * (vectors.width / 2);
    for (int64_t k = 0; k < rows.size(); k += kPanelRows) {
      kernel.with_panel(some + k, panel, vectors.width, tile + k);
    }
  } else {
    for (int64_t k = 0; k < columns.size(); ++k) some[k] = centres[columns.begin + k];
    for (int64_t k = 0; k < rows.size(); ++k) {
      kernel.with_each(vectors[rows.begin + k], some, columns.size(), vectors.width, tile[k]);
    }
  }
}

MSTKNN_WITH_AVX2 void take_magnitudes(Tile& tile) {
  for (auto& row : tile) {
    for (int32_t& product : row) product = std::abs(product);
  }
}

// For each row, a bit for each product that is at least the limit of its row, or of its column.
MSTKNN_WITH_AVX2 void find_passing(const Tile& tile, const int32_t* limits, bool by_column,
                                   uint64_t* bits) {
  for (int row = 0; row < kSide; ++row) {
    std::array<uint8_t, kSide> passes;
    if (by_column) {
      for (int k = 0; k < kSide; ++k) passes[k] = tile[row][k] >= limits[k];
    } else {
      for (int k = 0; k < kSide; ++k) passes[k] = tile[row][k] >= limits[row];
    }
    // The multiplication gathers the lowest bits of a word's bytes in its highest byte.
    static_assert(std::endian::native == std::endian::little);
    const auto words = std::bit_cast<std::array<uint64_t, kSide / 8>>(passes);
    uint64_t found = 0;
    for (int k = 0; k < kSide / 8; ++k) found |= (words[k] * 0x0102040810204080 >> 56) << 8 * k;
    bits[row] = found;
  }
}

// Each vector's best centres so far. The order of the offers does not matter.
class Lists {
 public:
  Lists(int64_t count, int32_t length)
      : length_(length),
        keys_(count * length, INT64_MIN),
        limits_(divide_up(count, kSide) * kSide, INT32_MIN),
        locks_(divide_up(count, kSide)) {}

  // Offers a tile's columns to the lists of its rows, or else its rows to those of its columns.
  void offer(const Tile& tile, Range rows, Range columns, bool to_columns) {
    const int64_t first = to_columns ? columns.begin : rows.begin;
    const std::lock_guard lock(locks_[first / kSide]);
    uint64_t passing[kSide];
    find_passing(tile, &limits_[first], to_columns, passing);
    const uint64_t inside = ~uint64_t{0} >> (kSide - columns.size());
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (uint64_t bits = passing[row - rows.begin] & inside; bits; bits &= bits - 1) {
        const int k = std::countr_zero(bits);
        const int64_t column = columns.begin + k;
        insert(to_columns ? column : row, to_columns ? row : column, tile[row - rows.begin][k]);
      }
    }
  }

  void write(int32_t* numbers) const {
    std::ranges::transform(keys_, numbers, [](int64_t key) { return int32_t(~key); });
  }

 private:
  // It does not branch on a product, which no processor could predict.
  void insert(int64_t owner, int64_t centre, int32_t product) {
    const int64_t key = int64_t(product) << 32 | ~uint32_t(centre);
    int64_t* keys = &keys_[owner * length_];
    for (int32_t k = length_ - 1; k > 0; --k)
      keys[k] = std::max(keys[k], std::min(keys[k - 1], key));
    keys[0] = std::max(keys[0], key);
    limits_[owner] = int32_t(keys[length_ - 1] >> 32);
  }

  int32_t length_;
  std::vector<int64_t> keys_;    // a product above the complement of a number, so larger is better
  std::vector<int32_t> limits_;  // the last product of each list
  std::vector<std::mutex> locks_;  // one for the lists of a tile's side
};

}  // namespace

void find_nearest(Units vectors, Units centres, bool absolute, int32_t length, int32_t* nearest,
                  const Products& kernel, Workers& workers) {
  // Among one set of vectors, a tile serves both its rows and its columns.
  const bool is_mutual = vectors.values == centres.values && vectors.count == centres.count;
  const auto panels = kernel.with_panel ? panels_of(centres) : std::vector<PanelLine>();
  Lists lists(vectors.count, length);
  workers.for_each(divide_up(vectors.count, kSide), [&](int64_t task) {
    const Range rows{task * kSide, std::min((task + 1) * kSide, vectors.count)};
    alignas(64) Tile tile = {};
    for (int64_t first = is_mutual ? rows.begin : 0; first < centres.count; first += kSide) {
      const Range columns{first, std::min(first + kSide, centres.count)};
      multiply(vectors, rows, centres, columns, panels.data(), kernel, tile);
      if (absolute) take_magnitudes(tile);
      lists.offer(tile, rows, columns, false);
      if (is_mutual && first > rows.begin) lists.offer(tile, rows, columns, true);
    }
  });
  lists.write(nearest);
}

void correlate_listed(Units vectors, Units centres, Shortlists lists, float* correlations,
                      const Products& kernel, Workers& workers) {
  workers.for_ranges(vectors.count, 8 * rows_per_task(vectors.width), [&](Range range) {
    std::vector<const int16_t*> listed(lists.length);
    std::vector<int32_t> products(lists.length);
    for (int64_t row = range.begin; row < range.end; ++row) {
      const std::span entries(lists.entries + row * lists.length, lists.length);
      int32_t count = 0;
      for (const int32_t entry : entries) {
        if (entry >= 0) listed[count++] = centres[entry];
      }
      kernel.with_each(vectors[row], listed.data(), count, vectors.width, products.data());
      for (int32_t k = 0, next = 0; k < lists.length; ++k) {
        const double correlation =
            entries[k] < 0 ? 0 : products[next++] / double(kLength * kLength);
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
