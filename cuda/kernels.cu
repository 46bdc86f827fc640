// All device code is in this one unit, because nvcc starts anew for each unit and architecture.

#include "errors.h"
#include "kernels.h"
#include "kernels/cells.cuh"
#include "kernels/encode.cuh"
#include "kernels/narrow.cuh"
#include "kernels/probe.cuh"
#include "kernels/screen.cuh"
#include "kernels/wide.cuh"

namespace mstknn::gpu {
namespace {

constexpr int kBlockThreads = 128;

// Starts at least `threads` threads. No caller comes near the limit of 2^31 - 1 blocks.
template <class Argument>
void launch(void (*kernel)(Argument), int64_t threads, int block_threads, cudaStream_t stream,
            const Argument& argument) {
  if (threads == 0) return;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(unsigned((threads + block_threads - 1) / block_threads));
  config.blockDim = dim3(unsigned(block_threads));
  config.stream = stream;
  check(cudaLaunchKernelEx(&config, kernel, argument), "launching a kernel");
}

template <int kWords>
void launch_narrow(const Sweep& sweep, cudaStream_t stream) {
  const int64_t cells = sweep.queries.cell_count, tiles = (cells + kTileCells - 1) / kTileCells;
  launch(find_faces<kWords>, tiles * (sweep.end - sweep.begin) * kWarp, kBlockThreads, stream,
         sweep);
  launch(sweep_narrow<kWords>, cells * kWarp, kNarrowThreads, stream, sweep);
}

template <int kKeys, int kWarps>
void launch_screen_nodes(const Screening& job, cudaStream_t stream) {
  launch(screen_nodes<kKeys, kWarps>, int64_t(job.count) * kWarp, kWarps * kWarp, stream, job);
}

}  // namespace

void launch_clear(const Entries& entries, cudaStream_t stream) {
  launch(clear_entries, entries.count, kBlockThreads, stream, entries);
}

void launch_encode(const Encoding& batch, cudaStream_t stream) {
  launch(generate_values, batch.count, kBlockThreads, stream, batch);
  if (batch.metric == Metric::kSpearman) {
    launch(rank_values, int64_t(batch.count) * batch.shape.samples, kBlockThreads, stream, batch);
  }
  launch(make_codes, batch.count, kBlockThreads, stream, batch);
}

void launch_screen(const Screening& job, cudaStream_t stream) {
  if (job.largest_cohort <= kWarp) {
    launch_screen_nodes<1, 8>(job, stream);
  } else if (job.largest_cohort <= 4 * kWarp) {
    launch_screen_nodes<4, 8>(job, stream);
  } else if (job.largest_cohort <= 8 * kWarp) {
    launch_screen_nodes<8, 8>(job, stream);
  } else if (job.largest_cohort <= kMostRanked / 8) {
    launch_screen_nodes<16, 8>(job, stream);
  } else if (job.largest_cohort <= kMostRanked / 4) {
    launch_screen_nodes<16, 4>(job, stream);
  } else {
    launch_screen_nodes<16, 1>(job, stream);
  }
  if (job.shuffle_count > 0) launch(screen_shuffles, job.count, kBlockThreads, stream, job);
}

void launch_describe_cells(const BlockView& block, cudaStream_t stream) {
  launch(describe_cells, int64_t(block.cell_count) * kWarp, kBlockThreads, stream, block);
}

void launch_sweep(const Sweep& sweep, cudaStream_t stream) {
  const int64_t cells = sweep.queries.cell_count;
  const int dims = sweep.queries.dims;
  if (dims > kNarrowDims) {
    launch(sweep_wide, cells * kWideThreads, kWideThreads, stream, sweep);
  } else {
    (dims == 16   ? launch_narrow<1>
     : dims == 32 ? launch_narrow<2>
                  : launch_narrow<4>)(sweep, stream);
  }
}

void launch_probe(int32_t* right_lanes, cudaStream_t stream) {
  launch(probe, kWarp, kWarp, stream, right_lanes);
}

}  // namespace mstknn::gpu
