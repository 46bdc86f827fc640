#include "screen.h"

#include <algorithm>
#include <stdexcept>

#include "kernels.h"

namespace mstknn::gpu {
namespace {

// The rows and targets on the device, with room for one batch of nodes.
class DeviceScreen {
 public:
  DeviceScreen(Device& device, const Nodes& nodes, const Targets& targets, int64_t batch_nodes,
               int threads)
      : job{.batch = {.nodes = nodes,
                      .metric = Metric::kSpearman,
                      .shape = CodeShape(nodes.samples)}},
        device_(device),
        arrays_(device),
        batch_nodes_(batch_nodes),
        threads_(threads) {
    if (targets.scoring.metric != Metric::kSpearman)
      throw std::invalid_argument("a GPU screens by ranks");
    const int64_t samples = nodes.samples;
    job.batch.nodes.rows =
        copy(nodes.rows, (nodes.numbering.base_rows + nodes.numbering.markers) * samples);
    job.batch.values = add<double>(batch_nodes * samples);
    job.batch.vectors = add<int32_t>(batch_nodes * samples);
    job.batch.squares = add<double>(batch_nodes);

    std::vector<int32_t> transposed(targets.vectors.size());
    for (int64_t i = 0; i < std::ssize(transposed); ++i) {
      transposed[i % samples * targets.count + i / samples] = targets.vectors[i];
    }
    const Basis basis = targets.scoring.basis;
    job.basis = {copy(basis.rows, basis.count * samples), basis.count};
    job.discount_ties = targets.scoring.discount_ties;
    job.targets = targets.count;
    job.target_vectors = copy(transposed.data(), std::ssize(transposed));
    job.target_squares = copy(targets.squares.data(), targets.count);
  }

  Screening job;

  template <class T>
  T* add(int64_t count) {
    return count > 0 ? arrays_.add<T>(count) : nullptr;
  }

  template <class T>
  T* copy(const T* host, int64_t count) {
    T* array = add<T>(count);
    if (count > 0) upload(device_, array, host, count, threads_);
    return array;
  }

  // Runs a kernel on each batch, and then calls done(batch's ids).
  template <class Done>
  void for_batches(Range ids, void (*launch)(const Screening&, cudaStream_t), Done done) {
    for (int64_t first = ids.begin; first < ids.end; first += batch_nodes_) {
      job.batch.first_id = first;
      job.batch.count = int32_t(std::min(batch_nodes_, ids.end - first));
      launch(job, device_.kernel_stream());
      device_.finish_kernels();
      done(Range{first, first + job.batch.count});
    }
  }

 private:
  Device& device_;
  Arrays arrays_;
  int64_t batch_nodes_;
  int threads_;
};

// Counting the targets bounds a launch's time as well as its output.
int64_t batch_nodes(const Nodes& nodes, Range ids, int64_t bytes_for_targets,
                    int64_t working_bytes) {
  const int64_t fit = working_bytes / (12 * int64_t(nodes.samples) + 8 + bytes_for_targets);
  return std::max<int64_t>(std::min(fit, ids.size()), 1);
}

}  // namespace

void correlate(Device& device, const Nodes& nodes, Range ids, const Targets& targets,
               double* correlations, int64_t working_bytes, int threads) {
  const auto work = [&] {
    const int64_t most = batch_nodes(nodes, ids, 8 * targets.count, working_bytes);
    DeviceScreen screen(device, nodes, targets, most, threads);
    screen.job.correlations = screen.add<double>(most * targets.count);
    screen.for_batches(ids, launch_correlate, [&](Range part) {
      download(device, correlations + (part.begin - ids.begin) * targets.count,
               screen.job.correlations, part.size() * targets.count, threads);
    });
  };
  device.start(work).get();
}

void tally(Device& device, const Nodes& nodes, Range ids, const Targets& targets, const Tail& tail,
           int64_t working_bytes, int threads) {
  const auto work = [&] {
    DeviceScreen screen(device, nodes, targets,
                        batch_nodes(nodes, ids, targets.count / 8, working_bytes), threads);
    const int32_t bins = tail.threshold_count;
    const Tail& copy = screen.job.tail = {
        screen.copy(tail.thresholds, bins), bins, screen.copy(tail.weights, targets.count),
        screen.copy(tail.counts, bins), screen.copy(tail.maxima, targets.count)};
    screen.for_batches(ids, launch_tally, [](Range) {});
    if (bins > 0) download(device, tail.counts, copy.counts, bins, threads);
    download(device, tail.maxima, copy.maxima, targets.count, threads);
  };
  device.start(work).get();
}

}  // namespace mstknn::gpu
