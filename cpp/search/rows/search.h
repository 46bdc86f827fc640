#pragma once

// A second way to search a block pair, for pairs of rows over many samples. It gives the same lists
// as block_pair.h, at a cost for each pair of nodes that does not grow with the samples.
//
// First, the nodes that share a row are searched among themselves, as in block_pair.h. They hold
// most neighbours, so every list then ends at about its final angle w.
//
// Each row has a *factor*, a vector fitted so that a node lies at a small angle t from the sum or
// the difference p of its two rows' factors. By the triangle inequality on the sphere, a node can
// enter the list of a query v only if
//
//     |v.p| >= |v| |p| cos(w + t),
//
// and v.p takes one addition once v's products with all the factors are known. Any factors would be
// correct; poor ones only let more through. Both angles are widened by that between a node and its
// code. What passes goes on to a bound by the codes' heads, where a strip has them, then to the
// product of codes, and then to the true distance.

#include "search/block_pair.h"
#include "search/excerpt.h"
#include "search/rows/index.h"

namespace mstknn {

constexpr int kBatchSize = 4 * kCellSize;  // queries that scan together

// As search_pair. Its steps depend on the blocks alone.
double search_by_rows(const RowIndex& first, Lists first_lists, const RowIndex& second,
                      Lists second_lists, bool absolute, Workers& workers, SearchPart part = {});

// The memory that it takes beyond the blocks, if there are so many nodes in them and threads.
int64_t search_by_rows_bytes(const Numbering& numbering, const CodeShape& shape, int32_t q,
                             int64_t nodes, int threads);

// Some nodes of an indexed block, with their vectors.
Excerpt excerpt_of(const RowIndex& index, SharedLists& lists, Ids places);

// The steps of its stages: the nodes of one row, and one batch of queries, with or without
// those that are isolated (queries.h).
void search_row(int64_t row, const RowIndex& first, SharedLists& first_lists,
                const RowIndex& second, SharedLists& second_lists, bool absolute);
void scan_batch(const Block& queries, int64_t batch, Lists lists, const RowIndex& references,
                bool absolute, bool skips_isolated, const Workers& workers);

}  // namespace mstknn
