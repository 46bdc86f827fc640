#include "search/duplicates.h"

#include <algorithm>

namespace mstknn {
namespace {

// Integer vectors, compared up to sign if the distance is absolute.
struct Vectors {
  const int32_t* entries;
  int32_t samples;
  bool absolute;

  const int32_t* operator[](int64_t row) const { return entries + row * samples; }

  int32_t sign(int64_t row) const {
    const int32_t* entry = (*this)[row];
    while (*entry == 0) ++entry;  // a live vector is not all zeros
    return absolute && *entry < 0 ? -1 : 1;
  }

  uint32_t hash(int64_t row) const {
    const int32_t flip = sign(row);
    uint64_t hash = 0;
    for (int i = 0; i < samples; ++i) {
      hash = (hash + uint32_t((*this)[row][i] * flip)) * 0x9E3779B97F4A7C15;
    }
    return uint32_t(hash >> 32);
  }

  bool equal(int64_t a, int64_t b) const {
    const int32_t flip = sign(a) * sign(b);
    return std::equal((*this)[a], (*this)[a] + samples, (*this)[b],
                      [flip](int32_t x, int32_t y) { return x == y * flip; });
  }
};

}  // namespace

std::vector<int32_t> find_representatives(const int32_t* entries, int64_t count, int32_t samples,
                                          int32_t q, bool absolute, Workers& workers) {
  const Vectors vectors{entries, samples, absolute};
  std::vector<int32_t> representatives(count);
  std::vector<uint32_t> hashes(count);
  workers.for_ranges(count, rows_per_task(vectors.samples), [&](Range range) {
    for (int64_t row = range.begin; row < range.end; ++row) hashes[row] = vectors.hash(row);
  });

  // Equal vectors hash alike, so each thread can keep to its own share of the hashes.
  const int shares = count < 8192 ? 1 : workers.threads();
  workers.for_ranges(shares, 1, [&](Range share) {
    std::vector<int32_t> rows;
    for (int32_t row = 0; row < count; ++row) {
      if (int64_t(uint64_t(hashes[row]) * shares >> 32) == share.begin) rows.push_back(row);
    }
    struct Clump {
      uint32_t hash;
      int32_t first, size;
    };
    std::vector<Clump> table(rows.size() * 3 / 2 + 1);
    const auto home = [&](int32_t row) {
      return uint64_t(hashes[row] * shares) * table.size() >> 32;
    };
    for (size_t i = 0; i < rows.size(); ++i) {
      workers.checkpoint();
      if (i + 16 < rows.size()) __builtin_prefetch(&table[home(rows[i + 16])]);
      const int32_t row = rows[i];
      size_t place = home(row);
      while (table[place].size > 0 &&
             !(table[place].hash == hashes[row] && vectors.equal(table[place].first, row))) {
        if (++place == table.size()) place = 0;
      }
      Clump& clump = table[place];
      if (clump.size == 0) clump = {hashes[row], row, 0};
      representatives[row] = clump.size++ > q ? clump.first : row;
    }
  });
  return representatives;
}

}  // namespace mstknn
