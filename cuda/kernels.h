#pragma once

// The kernels, as the host sees them: the layout of their data, and a call that launches each.
// Pointers are to device memory. Launches return at once.
//
// A block pair is searched in two *sweeps*, each of which improves the lists of one block (the
// queries) from the nodes of the other (the references). A list is only ever touched by one warp,
// so there are no locks and no atomics. Pairs are ruled out by slabs (kernels/slabs.cuh) and by
// products of codes (kernels/narrow.cuh and kernels/wide.cuh); the rest get their true distance
// (kernels/rescore.cuh).

#include <cuda_runtime.h>

#include <cstdint>

#include "features/nodes.h"
#include "screen/shuffles.h"
#include "screen/statistic.h"
#include "search/block.h"
#include "search/lists.h"

namespace mstknn::gpu {

// A *cell* is an aligned run of this many nodes, which the order of a block makes compact.
constexpr int kCellNodes = kCellSize;

// A *tile* is an aligned run of this many cells, which see the references in the same order.
constexpr int kTileCells = 8;

// Codes of up to this many dimensions are *narrow*. Longer ones are multiplied in such slices.
constexpr int kNarrowDims = 64;

// Rows are padded with zeros to these lengths, so that all their parts can be loaded aligned.
constexpr int32_t padded_dims(int32_t dims) {
  return dims <= 16 ? 16 : dims <= 32 ? 32 : (dims + kNarrowDims - 1) / kNarrowDims * kNarrowDims;
}
constexpr int32_t padded_samples(int32_t samples) { return (samples + 3) / 4 * 4; }

struct Cell {
  int32_t centre_square;
  float radius;    // no code is farther from the centre
  float residual;  // the largest
};

// A block on the device. The arrays of the second group run to the end of the last cell, whose
// spare places repeat the last node. `describe_cells` fills all but the block's own codes.
struct BlockView {
  int32_t size, cell_count;
  CodeShape shape;
  int32_t dims, samples;  // padded

  int32_t* ids = nullptr;
  int32_t* vectors = nullptr;  // (size, samples)
  double* squares = nullptr;
  float* residuals = nullptr;

  int8_t* codes = nullptr;          // (places, dims)
  int32_t* half_squares = nullptr;  // of the codes, rounded down
  int32_t* alongs = nullptr;        // each code's product with its cell's centre
  int8_t* centres = nullptr;        // (cell_count, dims): the mean codes, rounded
  Cell* cells = nullptr;
};

// How far a cell of references reaches towards a cell of queries, and towards its mirror image:
// the largest  sign * y.a - y.b  of the codes y around the centre b, where a is the queries'
// centre.
struct Faces {
  int32_t direct, mirrored;
};

// Steps [begin, end) of a sweep, which has one for each cell of references. In each step, every
// cell of queries sees one of them.
struct Sweep {
  BlockView queries, references;
  Lists lists;
  bool absolute;
  int32_t begin, end;
  Faces* faces;  // Working space for narrow codes: (cells of queries, end - begin).

  MSTKNN_SHARED Faces& faces_at(int32_t query_cell, int32_t step) const {
    return faces[int64_t(query_cell) * (end - begin) + step - begin];
  }

  // A cell sees the `window` cells around the middle of its tile first, working outwards, so that
  // search radii are short by the time that far cells come. It sees the rest in order, and so at
  // the same time as other cells do, which spares the caches.
  MSTKNN_SHARED int32_t cell_seen(int32_t query_cell, int32_t step, int32_t window) const {
    const int32_t count = references.cell_count;
    const int32_t middle = query_cell / kTileCells * kTileCells + kTileCells / 2 - 1;
    const int32_t own = (middle < queries.cell_count ? middle : queries.cell_count - 1) % count;
    if (window > count) window = count;
    int32_t first = own < window / 2 ? 0 : own - window / 2;
    if (first > count - window) first = count - window;
    if (step >= window) return step - window < first ? step - window : step;
    const int32_t offset = step % 2 ? (step + 1) / 2 : window - step / 2;
    return first + (own - first + offset) % window;
  }
};

// A batch of nodes to encode. The outputs are those of features/encode.h, except that a node that
// is not live gets a negative residual.
struct Encoding {
  Nodes nodes;
  Metric metric;
  CodeShape shape;
  int32_t count = 0;
  const int32_t* ids = nullptr;

  double* values = nullptr;  // working space: (count, samples)
  float* points = nullptr;   // working space: (2, dims, count)

  int32_t* vectors = nullptr;
  double* squares = nullptr;
  int8_t* codes = nullptr;
  float* residuals = nullptr;
};

// The most samples that a screen ranks together, since they are sorted in shared memory.
constexpr int kMostRanked = 4096;

// What a screen's bounds say of a node. One that is not for the CPU is live, and changes nothing
// but the counts that its other bits name.
enum Verdict : uint8_t { kForCpu = 1, kSurelyStrong = 2, kSurelyGains = 4 };

// A batch of nodes in a screen. The fields are those of cpp/screen/sweep.h and what it includes.
struct Screening {
  Nodes nodes;
  const float* magnitudes;
  const double* parts;
  int32_t samples, cohort_count, largest_cohort, axis_count;
  const int32_t* columns;
  const Cohort* cohorts;
  const float* axes;
  bool is_linear;
  Denominator denominator;

  int32_t shuffle_count, dims;
  const int8_t* shuffle_codes;
  Coding coding;
  float* floors;  // for each shuffle, and for the padding

  float strength_floor, gain_floor;
  bool is_counting;
  int64_t first_id;
  int32_t count;

  float* vectors;           // working space: (count, samples)
  int8_t* codes;            // working space: (count, dims)
  float *slopes, *offsets;  // working space: each node's CodeBar
  uint8_t* verdicts;
};

struct Entries {
  Entry* first;
  int64_t count;
};

void launch_clear(const Entries& entries, cudaStream_t stream);
void launch_screen(const Screening& job, cudaStream_t stream);
void launch_encode(const Encoding& batch, cudaStream_t stream);
void launch_describe_cells(const BlockView& block, cudaStream_t stream);
void launch_sweep(const Sweep& sweep, cudaStream_t stream);

// Writes how many lanes, of 32, got from the tensor cores what plain arithmetic gives.
void launch_probe(int32_t* right_lanes, cudaStream_t stream);

}  // namespace mstknn::gpu
