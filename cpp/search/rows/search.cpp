#include "search/rows/search.h"

#include <algorithm>
#include <stdexcept>

#include "search/kernel.h"
#include "search/rows/queries.h"

namespace mstknn {
namespace {

constexpr int64_t kIsolatedSpan = 1 << 16;  // nodes

// Each isolated query fetches a large share of all codes, so they are gathered to do that together.
void scan_isolated(const RowIndex& index, Range span, SharedLists& lists,
                   const RowIndex& references, bool absolute, const Workers& workers) {
  std::vector<int32_t> places;
  for (int64_t node = span.begin; node < std::min(span.end, index.block.size); ++node) {
    if (is_isolated(index.block, lists.lists, node)) places.push_back(int32_t(node));
  }
  for (size_t i = 0; i < places.size(); i += kBatchSize) {
    const size_t count = std::min<size_t>(kBatchSize, places.size() - i);
    Excerpt queries = excerpt_of(index, lists, Ids(places).subspan(i, count));
    scan_batch(queries.block(), 0, queries.lists(), references, absolute, false, workers);
    queries.merge_back();
  }
}

}  // namespace

Excerpt excerpt_of(const RowIndex& index, SharedLists& lists, Ids places) {
  Excerpt excerpt(index.block, lists, places);
  if (!index.block.vectors) {
    excerpt.nodes.vectors.resize(places.size() * index.nodes.samples);
    index.write_vectors(index.block, places, excerpt.nodes.vectors.data());
  }
  return excerpt;
}

void search_row(int64_t row, const RowIndex& first, SharedLists& first_lists,
                const RowIndex& second, SharedLists& second_lists, bool absolute) {
  if (first.members.of(row).empty() || second.members.of(row).empty()) return;
  Workers alone(1);
  Excerpt ours = excerpt_of(first, first_lists, first.members.of(row));
  PackedBlock packed(ours.block(), first.kernel, alone);
  packed.shorten_vectors();
  if (&first == &second) {
    search_pair(packed, ours.lists(), packed, ours.lists(), absolute, alone);
  } else {
    Excerpt theirs = excerpt_of(second, second_lists, second.members.of(row));
    PackedBlock other(theirs.block(), first.kernel, alone);
    other.shorten_vectors();
    search_pair(packed, ours.lists(), other, theirs.lists(), absolute, alone);
    theirs.merge_back();
  }
  ours.merge_back();
}

void scan_batch(const Block& queries, int64_t batch, Lists lists, const RowIndex& references,
                bool absolute, bool skips_isolated, const Workers& workers) {
  Workers alone(1);
  std::deque<PackedBlock> packed;
  std::deque<Queries> cells;
  const int64_t end = std::min((batch + 1) * kBatchSize, queries.size);
  for (int64_t first = batch * kBatchSize; first < end; first += kCellSize) {
    const Block cell{std::min<int64_t>(kCellSize, end - first),
                     queries.shape,
                     queries.ids + first,
                     queries.vectors ? queries.vectors + first * queries.shape.samples : nullptr,
                     queries.squares + first,
                     queries.codes + first * queries.shape.dims,
                     queries.residuals + first};
    cells.emplace_back(packed.emplace_back(cell, references.kernel, alone),
                       Lists{lists.of(first), lists.q}, references, absolute, skips_isolated);
    if (std::ranges::max(cells.back().scanning) == 0) cells.pop_back();
  }
  if (!cells.empty()) references.kernel.scan(cells, workers);
}

int64_t search_by_rows_bytes(const Numbering& numbering, const CodeShape& shape, int32_t q,
                             int64_t nodes, int threads) {
  const int64_t rows = numbering.base_rows + numbering.markers;
  const int64_t factors = numbering.op_count * rows;  // and the nodes of a row
  const int64_t copied = Excerpt::node_bytes(shape, q);
  const int64_t each_query = copied + rows * sizeof(float) + 1536;  // the last for waiting pairs
  const int64_t each_thread = std::max(factors * copied, kBatchSize * each_query);
  const int64_t bands = divide_up(rows + 1, kGroupSize);
  const int64_t strips = std::min(nodes, factors * bands) * sizeof(Strip);
  const int64_t patches = std::min(nodes, numbering.op_count * bands * bands) * sizeof(Patch);
  // A node's fit, its two memberships, and its slot or a closed list take 40 bytes.
  const int64_t each_node = 40 + divide_up(shape.dims, kSliceDims) * sizeof(int32_t);
  const int64_t heads = std::min(2 * nodes / kGroupSize, factors * bands) * sizeof(StripHeads);
  return nodes * each_node + 2 * (strips + patches) + heads + threads * each_thread +
         factors * 5 * shape.dims;
}

double search_by_rows(const RowIndex& first, Lists first_lists, const RowIndex& second,
                      Lists second_lists, bool absolute, Workers& workers, SearchPart part) {
  if (&first.kernel != &second.kernel || first.block.shape.samples != second.block.shape.samples ||
      first.numbering.base_rows != second.numbering.base_rows) {
    throw std::invalid_argument("paired blocks need the same kernel, samples and rows");
  }
  SharedLists ours{first_lists}, theirs{second_lists};
  const RowIndex* const sides[] = {&first, &second};
  SharedLists* const lists[] = {&ours, &theirs};
  const int64_t side_count = &first == &second ? 1 : 2;
  const int64_t longer = std::max(first.block.size, second.block.size);
  const int64_t rows = first.numbering.base_rows;
  const int64_t before_batches = rows + side_count * divide_up(longer, kIsolatedSpan);
  const int64_t steps = before_batches + side_count * divide_up(longer, kBatchSize);
  const auto step = [&](int64_t i) {
    if (i < rows) return search_row(i, first, ours, second, theirs, absolute);
    const int64_t within = i - (i < before_batches ? rows : before_batches);
    const int64_t side = within % side_count, index = within / side_count;
    const RowIndex &queries = *sides[side], &references = *sides[1 - side];
    if (i < before_batches) {
      const Range span{index * kIsolatedSpan, (index + 1) * kIsolatedSpan};
      scan_isolated(queries, span, *lists[side], references, absolute, workers);
    } else if (index * kBatchSize < queries.block.size) {
      scan_batch(queries.block, index, lists[side]->lists, references, absolute, true, workers);
    }
  };
  // A scan takes no locks, so each stage starts only once the one before is done. Lists only ever
  // narrow, so a query that its batch's scan finds isolated was so in the stage before.
  int64_t done = part.first_step(steps);
  for (const int64_t end : {rows, before_batches, steps}) {
    if (done >= end) continue;
    const int64_t begin = done;
    done += workers.for_each_while(end - begin, [&](int64_t i) {
      step(begin + i);
      return !part.out_of_time();
    });
    if (done < end || part.out_of_time()) break;
  }
  return done == steps ? 1 : double(done) / double(steps);
}

}  // namespace mstknn
