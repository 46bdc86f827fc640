#include "search/candidates.h"

#include <span>
#include <stdexcept>

namespace mstknn {

void offer_candidates(const Block& queries, Lists lists, const Block& references,
                      const int64_t* candidates, int64_t width, bool absolute, Workers& workers) {
  const int samples = queries.shape.samples;
  if (references.shape.samples != samples) throw std::invalid_argument("the samples differ");
  workers.for_ranges(queries.size, rows_per_task(width * samples + 1), [&](Range range) {
    for (int64_t query = range.begin; query < range.end; ++query) {
      for (const int64_t row : std::span(candidates + query * width, width)) {
        if (row >= references.size) throw std::out_of_range("a candidate is out of range");
        if (row < 0 || references.ids[row] == queries.ids[query]) continue;
        const auto dot = double(exact_dot(queries.vectors + query * samples,
                                          references.vectors + row * samples, samples));
        const float gap = distance(dot, queries.squares[query], references.squares[row], absolute);
        offer(lists.of(query), lists.q, make_entry(gap, references.ids[row]));
      }
    }
  });
}

}  // namespace mstknn
