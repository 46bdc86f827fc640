#include "search/router.h"

#include <stdexcept>

#include "features/codes.h"

namespace mstknn {
namespace {

int64_t middle_of(Range regions) { return regions.begin + regions.size() / 2; }

}  // namespace

Router::Router(CodeMatrix sample, int64_t count, int32_t regions, bool absolute, Workers& workers) {
  if (regions < 1 || count < regions) throw std::invalid_argument("too few codes for the regions");
  boundaries_.resize(regions);
  std::vector<Point> points(count);
  for (int32_t row = 0; row < count; ++row) points[row].row = row;
  if (absolute) {
    folding_axis_ = folding_axis(sample, points);
    for (int64_t row = 0; row < count; ++row) fold(sample[row], folding_axis_);
  }

  const auto first_point = [&](int64_t region) { return count * region / regions; };
  workers.divide({0, regions}, [&](Range run) {
    if (run.size() == 1) return run.end;
    const int64_t middle = middle_of(run), begin = first_point(run.begin);
    const auto part = std::span(points).subspan(begin, first_point(run.end) - begin);
    boundaries_[middle].axis = split(sample, part, first_point(middle) - begin, workers);
    boundaries_[middle].position = points[first_point(middle)].position;
    return middle;
  });
}

void Router::route(CodeMatrix codes, int64_t count, int32_t* regions, Workers& workers) const {
  workers.for_ranges(count, rows_per_task(codes.dims), [&](Range range) {
    for (int64_t row = range.begin; row < range.end; ++row) {
      if (!folding_axis_.empty()) fold(codes[row], folding_axis_);
      Range run{0, std::ssize(boundaries_)};
      while (run.size() > 1) {
        const int64_t middle = middle_of(run);
        const Boundary& boundary = boundaries_[middle];
        const bool below =
            code_dot(codes[row], boundary.axis.data(), codes.dims) < boundary.position;
        (below ? run.end : run.begin) = middle;
      }
      regions[row] = int32_t(run.begin);
    }
  });
}

}  // namespace mstknn
