#include "search/rows/search.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <stdexcept>

#include "search/kernel.h"
#include "search/rows/queries.h"

namespace mstknn {

Queries::Queries(const PackedBlock& block, int64_t index, Lists own_lists, const RowIndex& seen,
                 bool is_absolute)
    : packed(block),
      cell(block.cell(index)),
      lists(own_lists),
      references(seen),
      absolute(is_absolute) {
  const CodeShape shape = packed.block.shape;
  std::fill_n(gains, kCellSize, 0.0f);
  std::fill_n(tangents, kCellSize, 0);
  std::fill_n(allowances, kCellSize, INT32_MIN / 2);  // Spare lanes match nothing.
  for (int lane = 0; lane < cell.size; ++lane) {
    const int64_t node = cell.first + lane;
    const double half_chord = search_radius_of(lists.last(node), 0, shape) / (2 * shape.scale);
    const double angle =
        2 * std::asin(std::min(half_chord, 1.0)) + code_angle(packed.block.residuals[node], shape);
    const int8_t* code = packed.row(node).code;
    const double length = std::sqrt(double(code_dot(code, code, shape.dims)));
    update_allowance(lane);
    if (angle > std::acos(kLeastCosine)) {
      sees_all[lane / kGroupSize] = true;
      continue;
    }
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

void search_row(int64_t row, const RowIndex& first, SharedLists& first_lists,
                const RowIndex& second, SharedLists& second_lists, bool absolute) {
  if (first.nodes_with(row).empty() || second.nodes_with(row).empty()) return;
  Workers alone(1);
  Excerpt ours(first.packed.block, first_lists, first.nodes_with(row));
  const PackedBlock packed(ours.block(), first.packed.kernel, alone);
  if (&first == &second) {
    search_pair(packed, ours.lists(), packed, ours.lists(), absolute, alone);
  } else {
    Excerpt theirs(second.packed.block, second_lists, second.nodes_with(row));
    const PackedBlock other(theirs.block(), first.packed.kernel, alone);
    search_pair(packed, ours.lists(), other, theirs.lists(), absolute, alone);
    theirs.merge_back();
  }
  ours.merge_back();
}

void scan_cell(const PackedBlock& queries, int64_t cell, Lists lists, const RowIndex& references,
               bool absolute, const Workers& workers) {
  const std::unique_ptr<ScanTable[]> tables(new ScanTable[references.factor_count]);
  Queries prepared(queries, cell, lists, references, absolute);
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
  const int64_t rows = first.numbering.base_rows, middle = rows + first.packed.cell_count;
  const int64_t steps = middle + (&first == &second ? 0 : second.packed.cell_count);
  SharedLists ours{first_lists}, theirs{second_lists};
  const auto step = [&](int64_t i) {
    if (i < rows) return search_row(i, first, ours, second, theirs, absolute);
    i < middle ? scan_cell(first.packed, i - rows, first_lists, second, absolute, workers)
               : scan_cell(second.packed, i - middle, second_lists, first, absolute, workers);
  };
  // A scan takes no locks, so it starts only once all rows are done.
  int64_t done = part.first_step(steps);
  for (const int64_t end : {rows, steps}) {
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
