#include "screen.h"

#include <algorithm>
#include <stdexcept>

namespace mstknn::gpu {

template <class T>
const T* DeviceSweep::copy(const T* host, int64_t count) {
  if (count == 0) return nullptr;
  T* array = arrays_.add<T>(count);
  upload(device_, array, host, count, threads_);
  return array;
}

DeviceSweep::DeviceSweep(Device& device, const mstknn::Sweep& sweep, int64_t working_bytes,
                         int threads)
    : device_(device),
      arrays_(device),
      job_{},
      threads_(threads),
      padded_shuffles_(sweep.shuffles.padded_count) {
  const Statistic& statistic = sweep.statistic;
  const Shuffles& shuffles = sweep.shuffles;
  const int64_t rows = statistic.nodes.numbering.base_rows, samples = statistic.samples();
  for (const Cohort& cohort : statistic.cohorts) {
    job_.largest_cohort = std::max(job_.largest_cohort, cohort.end - cohort.begin);
  }
  if (sweep.folds.count > 0 || job_.largest_cohort > kMostRanked) {
    throw std::invalid_argument("a GPU cannot take this pass");
  }
  job_.nodes = statistic.nodes;
  job_.samples = statistic.samples();
  job_.cohort_count = int32_t(statistic.cohorts.size());
  job_.axis_count = 1 + statistic.basis.count;
  job_.is_linear = statistic.moderation.has_value();
  job_.denominator = statistic.denominator();
  job_.shuffle_count = shuffles.count;
  job_.dims = shuffles.dims;
  job_.coding = shuffles.coding;

  // Counting the shuffles bounds a launch's time.
  const int64_t node_bytes = 4 * samples + shuffles.dims + shuffles.count / 8 + 8;
  const int64_t batch = std::min(working_bytes / node_bytes + 1, statistic.nodes.numbering.size());
  batch_nodes_ = int32_t(batch);
  const auto work = [&] {
    job_.nodes.rows = copy(statistic.nodes.rows, rows * statistic.nodes.samples);
    job_.magnitudes = copy(statistic.magnitudes, rows);
    job_.parts = copy(sweep.parts, rows);
    job_.columns = copy(statistic.columns.data(), samples);
    job_.cohorts = copy(statistic.cohorts.data(), job_.cohort_count);
    job_.axes = copy(statistic.axes().data(), job_.axis_count * samples);
    job_.shuffle_codes = copy(shuffles.codes.data(), std::ssize(shuffles.codes));
    job_.floors = arrays_.add<float>(padded_shuffles_ + 1);
    job_.vectors = arrays_.add<float>(batch * samples);
    job_.codes = arrays_.add<int8_t>(batch * shuffles.dims);
    job_.slopes = arrays_.add<float>(batch);
    job_.offsets = arrays_.add<float>(batch);
  };
  device.start(work).get();
}

void DeviceSweep::judge(const Request& request, uint8_t* verdicts) {
  Screening job = job_;
  job.strength_floor = float(request.floors[kByStrength]);
  job.gain_floor = float(request.floors[kByGain]);
  job.is_counting = request.is_counting;
  std::vector<float> floors(padded_shuffles_ + 1, 2);  // The padding reaches none.
  for (int s = 0; s < job.shuffle_count; ++s) {
    floors[s] = float(std::min(request.tail.floor, request.tail.maxima[s]));
  }
  const Range ids = request.ids;
  const auto work = [&] {
    Arrays arrays(device_);
    uint8_t* all = arrays.add<uint8_t>(ids.size());
    upload(device_, job.floors, floors.data(), std::ssize(floors), threads_);
    for (job.first_id = ids.begin; job.first_id < ids.end; job.first_id += batch_nodes_) {
      job.count = int32_t(std::min<int64_t>(batch_nodes_, ids.end - job.first_id));
      job.verdicts = all + (job.first_id - ids.begin);
      launch_screen(job, device_.kernel_stream());
    }
    device_.finish_kernels();
    download(device_, verdicts, all, ids.size(), threads_);
  };
  if (ids.size() > 0) device_.start(work).get();
}

}  // namespace mstknn::gpu
