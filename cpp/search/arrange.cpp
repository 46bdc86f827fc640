#include "search/arrange.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "search/block.h"
#include "search/duplicates.h"
#include "search/split.h"
#include "search/tighten.h"

namespace mstknn {
namespace {

// As even a cut as keeps runs of 4096 aligned and, below that size, every power of two.
int64_t lower_part(int64_t size) {
  const auto step = int64_t(std::min<uint64_t>(std::bit_floor(uint64_t(size - 1)), 4096));
  return divide_up(size, step) / 2 * step;
}

void split_into_cells(CodeMatrix codes, std::span<Point> points, Workers& workers) {
  workers.divide({0, std::ssize(points)}, [&](Range range) {
    if (range.size() <= kCellSize) return range.end;
    split(codes, points.subspan(range.begin, range.size()), lower_part(range.size()), workers);
    return range.begin + lower_part(range.size());
  });
}

void split_into_groups(CodeMatrix codes, std::span<Point> points, const Workers& workers) {
  if (points.size() <= kGroupSize) return;
  const int64_t lower = lower_part(std::ssize(points));
  split(codes, points, lower, workers);
  split_into_groups(codes, points.first(lower), workers);
  split_into_groups(codes, points.subspan(lower), workers);
}

// The search takes longer for each node of a larger run, so more tightening pays there. On a
// million nodes of 17 samples, this halves the pairs that pruning leaves, for 2 microseconds a
// node.
void order_spatially(CodeMatrix codes, std::span<Point> points, int64_t run_nodes, Workers& workers,
                     const Workers::Poll& progress) {
  const int64_t size = std::ssize(points), cells = divide_up(size, kCellSize);
  const auto partners = int(std::min<int64_t>(run_nodes >> 15, 32));
  progress(0.1);
  split_into_cells(codes, points, workers);
  progress(0.3);
  tighten({kCellSize, partners, run_nodes < 2'000'000 ? 3 : 5}, codes, points, workers);
  progress(0.8);
  workers.for_ranges(cells, rows_per_task(64 * codes.dims), [&](Range range) {
    Workers alone(1);
    for (int64_t cell = range.begin; cell < range.end; ++cell) {
      const auto members =
          points.subspan(cell * kCellSize, std::min<int64_t>(kCellSize, size - cell * kCellSize));
      split_into_groups(codes, members, workers);
      tighten({kGroupSize, std::min(partners, 4), 2}, codes, members, alone);
      // Rows are ordered here too, and their pairs are tiled by halves of a group.
      for (size_t i = 0; codes.dims > kMinDims && i + kGroupSize <= members.size();
           i += kGroupSize) {
        split(codes, members.subspan(i, kGroupSize), kGroupSize / 2, workers);
      }
    }
  });
}

void fold_all(CodeMatrix codes, int64_t count, std::span<const Point> points, Workers& workers) {
  const Direction axis = folding_axis(codes, points);
  workers.for_ranges(count, rows_per_task(codes.dims), [&](Range range) {
    for (int64_t row = range.begin; row < range.end; ++row) fold(codes[row], axis);
  });
}

}  // namespace

std::vector<int32_t> spatial_order(CodeMatrix codes, int64_t count, bool absolute,
                                   Workers& workers) {
  std::vector<Point> points(count);
  for (int32_t row = 0; row < count; ++row) points[row].row = row;
  if (absolute) fold_all(codes, count, points, workers);
  order_spatially(codes, points, count, workers, [](double) {});
  std::vector<int32_t> order(count);
  std::ranges::transform(points, order.begin(), &Point::row);
  return order;
}

std::vector<int32_t> arrange(const Encoded& members, int64_t count, int32_t samples, int32_t q,
                             bool absolute, int64_t run_nodes, int32_t* slots, Workers& workers,
                             const Workers::Poll& progress) {
  const std::vector<int32_t> representatives =
      find_representatives(members.vectors, count, samples, q, absolute, workers);
  std::vector<Point> points;
  points.reserve(count);
  for (int32_t row = 0; row < count; ++row) {
    if (representatives[row] == row) points.push_back({0, row});
  }
  const int64_t size = std::ssize(points);

  const CodeMatrix codes{members.codes, CodeShape(samples).dims};
  if (absolute && size > 0) fold_all(codes, count, points, workers);
  order_spatially(codes, points, run_nodes * size / std::max<int64_t>(count, 1), workers, progress);

  std::vector<int32_t> order(size);
  workers.for_ranges(size, rows_per_task(1), [&](Range range) {
    for (int64_t slot = range.begin; slot < range.end; ++slot) {
      order[slot] = points[slot].row;
      slots[points[slot].row] = int32_t(slot);
    }
  });
  for (int64_t row = 0; row < count; ++row) slots[row] = slots[representatives[row]];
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
