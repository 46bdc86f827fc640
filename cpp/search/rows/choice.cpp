#include "search/rows/choice.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "search/rows/search.h"

namespace mstknn {
namespace {

constexpr int64_t kCellsPerTrial = 160;  // Trying slabs then takes about 1% of their time.
constexpr int64_t kLeastTrials = 2, kMostTrials = 6;
constexpr int64_t kSampledNodes = 4096;
constexpr double kClearLead = 3;  // One search so much faster than the other ends the trials.

template <class Work>
double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::vector<int32_t> spaced_places(int64_t first, int64_t count, int64_t step) {
  std::vector<int32_t> places(count);
  for (int64_t i = 0; i < count; ++i) places[i] = int32_t(first + i * step);
  return places;
}

// The seconds of all threads that slabs take to make the queries' lists exact.
double slab_seconds(Excerpt& queries, const PackedBlock& references, bool absolute,
                    Workers& workers) {
  const PackedBlock packed(queries.block(), references.kernel, workers);
  std::vector<Entry> closed(references.block.size, make_entry(0, 0));  // Lists that take nothing.
  return workers.threads() * seconds_of([&] {
           search_pair(packed, queries.lists(), references, {closed.data(), 1}, absolute, workers);
         });
}

// The same, scaled up from a sample, for a block with so many samples that they rule out nothing.
double sampled_slab_seconds(Excerpt& queries, const RowIndex& references, SharedLists& lists,
                            bool absolute) {
  const int64_t size = references.block.size, count = std::min(kSampledNodes, size);
  const std::vector<int32_t> places = spaced_places(0, count, size / count);
  const Excerpt sample = excerpt_of(references, lists, places);
  Workers alone(1);
  const PackedBlock packed(sample.block(), references.kernel, alone);
  return slab_seconds(queries, packed, absolute, alone) * double(size) / double(count);
}

std::vector<int32_t> rows_of(const RowIndex& index, Ids places) {
  std::set<int32_t> rows;
  for (const int32_t place : places) {
    const Recipe recipe = index.numbering.recipe(index.block.ids[place]);
    if (recipe.left < index.numbering.base_rows) rows.insert({recipe.left, recipe.right});
  }
  return {rows.begin(), rows.end()};
}

}  // namespace

bool is_faster_by_rows(const RowIndex& first, Lists first_lists, const RowIndex& second,
                       Lists second_lists, const PackedBlock* packed, bool absolute,
                       Workers& workers) {
  const bool itself = &first == &second;
  const int64_t cells = divide_up(first.block.size, kCellSize), rows = first.numbering.base_rows;
  const int64_t trials = std::clamp(cells / kCellsPerTrial, kLeastTrials, kMostTrials);
  SharedLists ours{first_lists}, theirs{second_lists};
  const auto search = [&](int64_t row) { search_row(row, first, ours, second, theirs, absolute); };

  // The scan must be timed with the radii that it would have, which slabs or the rows give it.
  double by_slabs = 0, by_rows = 0;
  for (int64_t trial = 0; trial < trials; ++trial) {
    const int64_t begin = (2 * trial + 1) * cells / (2 * trials) * kCellSize;
    const std::vector<int32_t> places =
        spaced_places(begin, std::min<int64_t>(kCellSize, first.block.size - begin), 1);
    if (!packed) {
      const std::vector<int32_t> own_rows = rows_of(first, places);
      workers.for_each(std::ssize(own_rows), [&](int64_t i) { search(own_rows[i]); });
    }
    Excerpt queries = excerpt_of(first, ours, places);
    const double slab_work = packed ? slab_seconds(queries, *packed, absolute, workers)
                                    : sampled_slab_seconds(queries, second, theirs, absolute);
    const double scan_work = seconds_of(
        [&] { scan_batch(queries.block(), 0, queries.lists(), second, absolute, false, workers); });
    const double row_work = seconds_of([&] { search((2 * trial + 1) * rows / (2 * trials)); });
    const double share = double(places.size()) / double(first.block.size);
    by_slabs += slab_work / share / (itself ? 2 : 1);
    by_rows += scan_work / share * (itself ? 1 : 2) + row_work * double(rows);
    workers.poll();
    const double lead = std::max(by_rows / by_slabs, by_slabs / by_rows);
    if (trial + 1 >= kLeastTrials && lead > kClearLead) break;
  }
  return by_rows < by_slabs;
}

}  // namespace mstknn
