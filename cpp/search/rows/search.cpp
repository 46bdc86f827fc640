#include "search/rows/search.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <stdexcept>

#include "search/kernel.h"
#include "search/rows/queries.h"

namespace mstknn {
namespace {

constexpr int64_t kIsolatedSpan = 1 << 17;  // Nodes, of which real cohorts isolate a few dozen.

// Each isolated query has to see every node, so they are gathered to do that side by side.
void scan_isolated(const RowIndex& index, Range span, SharedLists& lists,
                   const RowIndex& references, bool absolute, const Workers& workers) {
  const Block& block = index.packed.block;
  std::vector<int32_t> places;
  for (int64_t node = span.begin; node < std::min(span.end, block.size); ++node) {
    if (is_isolated(entry_angle(block, lists.lists, node))) places.push_back(int32_t(node));
  }
  Workers alone(1);
  for (size_t i = 0; i < places.size(); i += kCellSize) {
    const size_t count = std::min<size_t>(kCellSize, places.size() - i);
    Excerpt queries = excerpt_of(index, lists, Ids(places).subspan(i, count));
    const PackedBlock packed(queries.block(), references.packed.kernel, alone);
    scan_cell(packed, 0, queries.lists(), references, absolute, true, workers);
    queries.merge_back();
  }
}

}  // namespace

double entry_angle(const Block& block, Lists lists, int64_t node) {
  const CodeShape& shape = block.shape;
  const double half_chord = search_radius_of(lists.last(node), 0, shape) / (2 * shape.scale);
  return 2 * std::asin(std::min(half_chord, 1.0)) + code_angle(block.residuals[node], shape);
}

Queries::Queries(const PackedBlock& block, int64_t index, Lists own_lists, const RowIndex& seen,
                 bool is_absolute, bool is_unbounded)
    : packed(block),
      cell(block.cell(index)),
      lists(own_lists),
      references(seen),
      absolute(is_absolute),
      sees_all(is_unbounded) {
  const CodeShape shape = packed.block.shape;
  std::fill_n(gains, kCellSize, 0.0f);
  std::fill_n(tangents, kCellSize, 0);
  std::fill_n(allowances, kCellSize, INT32_MIN / 2);  // Spare lanes match nothing.
  for (int lane = 0; lane < cell.size; ++lane) {
    const int64_t node = cell.first + lane;
    const double angle = entry_angle(packed.block, lists, node);
    if (sees_all || !is_isolated(angle)) update_allowance(lane);
    if (is_isolated(angle)) continue;
    const int8_t* code = packed.row(node).code;
    const double length = std::sqrt(double(code_dot(code, code, shape.dims)));
    gains[lane] = float(kProductUnit / (length * references.longest_factor * std::cos(angle)));
    tangents[lane] = int16_t(std::ceil(kTangentUnit * std::tan(angle)));
  }
}

void Queries::hide_own_rows(ScanTable* tables) const {
  const int64_t rows = references.numbering.base_rows;
  for (int lane = 0; lane < cell.size; ++lane) {
    const Recipe recipe = references.numbering.recipe(packed.block.ids[cell.first + lane]);
    if (recipe.left >= rows) continue;  // a marker
    for (int64_t first = 0; first < references.factor_count; first += rows) {
      tables[first + recipe.left].products[lane] = tables[first + recipe.right].products[lane] = 0;
    }
  }
}

Excerpt excerpt_of(const RowIndex& index, SharedLists& lists, Ids places) {
  Excerpt excerpt(index.packed.block, lists, places);
  if (!index.packed.block.vectors) {
    excerpt.nodes.vectors.resize(places.size() * index.nodes.samples);
    index.write_vectors(index.packed.block, places, excerpt.nodes.vectors.data());
  }
  return excerpt;
}

void search_row(int64_t row, const RowIndex& first, SharedLists& first_lists,
                const RowIndex& second, SharedLists& second_lists, bool absolute) {
  if (first.nodes_with(row).empty() || second.nodes_with(row).empty()) return;
  Workers alone(1);
  Excerpt ours = excerpt_of(first, first_lists, first.nodes_with(row));
  const PackedBlock packed(ours.block(), first.packed.kernel, alone);
  if (&first == &second) {
    search_pair(packed, ours.lists(), packed, ours.lists(), absolute, alone);
  } else {
    Excerpt theirs = excerpt_of(second, second_lists, second.nodes_with(row));
    const PackedBlock other(theirs.block(), first.packed.kernel, alone);
    search_pair(packed, ours.lists(), other, theirs.lists(), absolute, alone);
    theirs.merge_back();
  }
  ours.merge_back();
}

void scan_cell(const PackedBlock& queries, int64_t cell, Lists lists, const RowIndex& references,
               bool absolute, bool sees_all, const Workers& workers) {
  const std::unique_ptr<ScanTable[]> tables(new ScanTable[references.factor_count]);
  Queries prepared(queries, cell, lists, references, absolute, sees_all);
  queries.kernel.scan(prepared, tables.get(), workers);
}

int64_t search_by_rows_bytes(const Numbering& numbering, const CodeShape& shape, int32_t q,
                             int64_t nodes, int threads) {
  const int64_t factors = numbering.op_count * numbering.base_rows;  // and the nodes of a row
  const int64_t each_thread = std::max<int64_t>(Excerpt::node_bytes(shape, q), sizeof(ScanTable));
  const int64_t each_node = sizeof(Fit) + 2 * sizeof(int32_t) + sizeof(Entry);
  return nodes * each_node + factors * (threads * each_thread + 5 * int64_t(shape.dims));
}

double search_by_rows(const RowIndex& first, Lists first_lists, const RowIndex& second,
                      Lists second_lists, bool absolute, Workers& workers, SearchPart part) {
  if (&first.packed.kernel != &second.packed.kernel ||
      first.packed.block.shape.samples != second.packed.block.shape.samples ||
      first.numbering.base_rows != second.numbering.base_rows) {
    throw std::invalid_argument("paired blocks need the same kernel, samples and rows");
  }
  SharedLists ours{first_lists}, theirs{second_lists};
  const RowIndex* const sides[] = {&first, &second};
  SharedLists* const lists[] = {&ours, &theirs};
  const int64_t side_count = &first == &second ? 1 : 2;
  const int64_t longer = std::max(first.packed.block.size, second.packed.block.size);
  const int64_t rows = first.numbering.base_rows;
  const int64_t before_cells = rows + side_count * divide_up(longer, kIsolatedSpan);
  const int64_t steps = before_cells + side_count * divide_up(longer, kCellSize);
  const auto step = [&](int64_t i) {
    if (i < rows) return search_row(i, first, ours, second, theirs, absolute);
    const int64_t within = i - (i < before_cells ? rows : before_cells);
    const int64_t side = within % side_count, index = within / side_count;
    const PackedBlock& queries = sides[side]->packed;
    if (i < before_cells) {
      const Range span{index * kIsolatedSpan, (index + 1) * kIsolatedSpan};
      scan_isolated(*sides[side], span, *lists[side], *sides[1 - side], absolute, workers);
    } else if (index < queries.cell_count) {
      scan_cell(queries, index, lists[side]->lists, *sides[1 - side], absolute, false, workers);
    }
  };
  // A scan takes no locks, so each stage starts only once the one before is done. Lists only ever
  // narrow, so a query that its cell's scan finds isolated was so in the stage before.
  int64_t done = part.first_step(steps);
  for (const int64_t end : {rows, before_cells, steps}) {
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
