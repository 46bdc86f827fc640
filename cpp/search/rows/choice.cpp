#include "search/rows/choice.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "search/rows/queries.h"
#include "search/rows/search.h"

namespace mstknn {
namespace {

constexpr int64_t kCellsPerTrial = 160;  // Trying slabs then takes about 1% of their time.
constexpr int64_t kLeastTrials = 2, kMostTrials = 6;
constexpr double kClearLead = 3;  // One search so much faster than the other ends the trials.

template <class Work>
double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

bool is_faster_by_rows(const RowIndex& first, Lists first_lists, const RowIndex& second,
                       Lists second_lists, bool absolute, Workers& workers) {
  const bool itself = &first == &second;
  const int64_t cells = first.packed.cell_count, rows = first.numbering.base_rows;
  const int64_t trials = std::clamp(cells / kCellsPerTrial, kLeastTrials, kMostTrials);
  SharedLists ours{first_lists}, theirs{second_lists};
  std::vector<Entry> closed(second.packed.block.size,
                            make_entry(0, 0));  // Lists that take nothing.

  // A trial's lists become exact by slabs, so the scan then runs with the radii that it would have.
  double by_slabs = 0, by_rows = 0;
  for (int64_t trial = 0; trial < trials; ++trial) {
    const int64_t begin = (2 * trial + 1) * cells / (2 * trials) * kCellSize;
    std::vector<int32_t> places(std::min<int64_t>(kCellSize, first.packed.block.size - begin));
    std::iota(places.begin(), places.end(), begin);
    Excerpt queries = excerpt_of(first, ours, places);
    const PackedBlock packed(queries.block(), first.packed.kernel, workers);
    const double share = double(places.size()) / double(first.packed.block.size);
    const double slab_seconds = seconds_of([&] {
      // Without vectors slabs cannot run, and on so many samples they would rule out nothing.
      if (!second.packed.block.vectors)
        return scan_cell(packed, 0, queries.lists(), second, absolute, true, workers);
      search_pair(packed, queries.lists(), second.packed, {closed.data(), 1}, absolute, workers);
    });
    const double scan_seconds = seconds_of(
        [&] { scan_cell(packed, 0, queries.lists(), second, absolute, false, workers); });
    double isolated = 0;  // The scan passes over these, and each costs as much as it does by slabs.
    for (int64_t node = 0; node < packed.block.size; ++node) {
      isolated += is_isolated(entry_angle(packed.block, queries.lists(), node));
    }
    const double slab_work = slab_seconds * (second.packed.block.vectors ? workers.threads() : 1);
    const double scan_work = scan_seconds + slab_work * isolated / double(places.size());
    const int64_t row = (2 * trial + 1) * rows / (2 * trials);
    const double row_seconds =
        seconds_of([&] { search_row(row, first, ours, second, theirs, absolute); });
    by_slabs += slab_work / share / (itself ? 2 : 1);
    by_rows += scan_work / share * (itself ? 1 : 2) + row_seconds * double(rows);
    workers.poll();
    const double lead = std::max(by_rows / by_slabs, by_slabs / by_rows);
    if (trial + 1 >= kLeastTrials && lead > kClearLead) break;
  }
  return by_rows < by_slabs;
}

}  // namespace mstknn
