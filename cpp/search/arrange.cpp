#include "search/arrange.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "search/block.h"
#include "search/split.h"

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

// Sets leaders[row] to the row that it shadows, or to itself.
void find_shadows(const Vectors& vectors, int64_t count, int32_t q, int32_t* leaders,
                  Workers& workers) {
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
      leaders[row] = clump.size++ > q ? clump.first : row;
    }
  });
}

}  // namespace

std::vector<int32_t> arrange(const Encoded& members, int64_t count, int32_t samples, int32_t q,
                             bool absolute, int32_t* slots, Workers& workers) {
  std::vector<int32_t> leaders(count);
  find_shadows({members.vectors, samples, absolute}, count, q, leaders.data(), workers);
  std::vector<Point> points;
  points.reserve(count);
  for (int32_t row = 0; row < count; ++row) {
    if (leaders[row] == row) points.push_back({0, row});
  }
  const int64_t size = std::ssize(points);

  const CodeMatrix codes{members.codes, CodeShape(samples).dims};
  if (absolute && size > 0) {
    const Direction axis = folding_axis(codes, points);
    workers.for_ranges(count, rows_per_task(codes.dims), [&](Range range) {
      for (int64_t row = range.begin; row < range.end; ++row) fold(codes[row], axis);
    });
  }

  workers.divide({0, size}, [&](Range range) {
    if (range.size() <= kGroupSize) return range.end;
    // As even a cut as keeps runs of 4096 aligned and, below that size, every power of two.
    const auto step = int64_t(std::min<uint64_t>(std::bit_floor(uint64_t(range.size() - 1)), 4096));
    const int64_t lower = divide_up(range.size(), step) / 2 * step;
    split(codes, std::span(points).subspan(range.begin, range.size()), lower, workers);
    return range.begin + lower;
  });

  std::vector<int32_t> order(size);
  workers.for_ranges(size, rows_per_task(1), [&](Range range) {
    for (int64_t slot = range.begin; slot < range.end; ++slot) {
      order[slot] = points[slot].row;
      slots[points[slot].row] = int32_t(slot);
    }
  });
  for (int64_t row = 0; row < count; ++row) slots[row] = slots[leaders[row]];
  return order;
}

void take_rows(const void* from, int64_t row_bytes, Ids rows, void* to, Workers& workers) {
  const auto source = [&](int64_t i) {
    return static_cast<const char*>(from) + rows[i] * row_bytes;
  };
  workers.for_ranges(std::ssize(rows), 32 * rows_per_task(row_bytes), [&](Range range) {
    for (int64_t i = range.begin; i < range.end; ++i) {
      if (i + 16 < range.end) __builtin_prefetch(source(i + 16));
      std::memcpy(static_cast<char*>(to) + i * row_bytes, source(i), row_bytes);
    }
  });
}

}  // namespace mstknn
