#include "backend.h"

#include <algorithm>
#include <chrono>

namespace mstknn::gpu {
namespace {

// A sweep is cut into launches of about this long, whatever the card's speed: enough to hide the
// idle end of each, yet soon over on Ctrl-C, and far from a display's watchdog.
constexpr std::chrono::milliseconds kLaunchTime{100};
constexpr int32_t kMostSteps = 512;  // Quick steps, past far cells, say little of the next ones.

// Goes on from step `begin` until the part's time is up, and returns how many steps are done.
// `progress` is told that number.
int32_t sweep(const DeviceBlock& queries, const DeviceBlock& references, bool absolute,
              int32_t begin, Faces* faces, const SearchPart& part,
              const std::function<void(int32_t)>& progress) {
  const Device& device = queries.device();
  const int32_t steps = references.view().cell_count;
  Sweep job{queries.view(), references.view(), queries.lists(), absolute, begin, begin, faces};
  for (int32_t stride = 1; job.end < steps;) {
    job.begin = job.end;
    job.end = std::min(job.begin + stride, steps);
    const auto start = std::chrono::steady_clock::now();
    launch_sweep(job, device.kernel_stream());
    device.finish_kernels();
    const auto time = std::chrono::steady_clock::now() - start;
    if (time < kLaunchTime / 2) stride = std::min(2 * stride, kMostSteps);
    if (time > kLaunchTime * 2) stride = std::max(stride / 2, 1);
    progress(job.end);
    if (part.out_of_time()) break;
  }
  return job.end;
}

void download_lists(const DeviceBlock& block, Lists host, int threads) {
  const int64_t count = int64_t(block.view().size) * host.q;
  download(block.device(), host.entries, block.lists().entries, count, threads);
}

BlockView outline(const Block& block) {
  if (block.size > INT32_MAX - kCellNodes) throw std::invalid_argument("a block is too large");
  return {int32_t(block.size), int32_t(divide_up(block.size, kCellNodes)), block.shape,
          padded_dims(block.shape.dims), padded_samples(block.shape.samples)};
}

}  // namespace

void encode(Device& device, const Nodes& nodes, Ids ids, Metric metric, const Encoded& out,
            int64_t working_bytes, int threads) {
  const CodeShape shape(nodes.samples);
  const int64_t samples = shape.samples, dims = shape.dims, total = std::ssize(ids);
  const int64_t node_bytes = 12 * samples + 9 * dims + 16;
  const int64_t most = std::min(std::max<int64_t>(working_bytes / node_bytes, 1), total);

  const auto work = [&] {
    Arrays arrays(device);
    const int64_t row_values =
        (nodes.numbering.base_rows + nodes.numbering.markers) * (samples - nodes.lifted);
    double* rows = arrays.add<double>(row_values);
    int32_t* batch_ids = arrays.add<int32_t>(most);
    Encoding batch{.nodes = {nodes.numbering, rows, nodes.samples, nodes.lifted},
                   .metric = metric,
                   .shape = shape,
                   .count = 0,
                   .ids = batch_ids,
                   .values = arrays.add<double>(most * samples),
                   .points = arrays.add<float>(2 * most * dims),
                   .vectors = arrays.add<int32_t>(most * samples),
                   .squares = arrays.add<double>(most),
                   .codes = arrays.add<int8_t>(most * dims),
                   .residuals = arrays.add<float>(most)};
    upload(device, rows, nodes.rows, row_values, threads);
    for (int64_t done = 0; done < total; done += most) {
      const int64_t count = batch.count = int32_t(std::min(most, total - done));
      upload(device, batch_ids, ids.data() + done, count, threads);
      launch_encode(batch, device.kernel_stream());
      device.finish_kernels();
      download(device, out.residuals + done, batch.residuals, count, threads);
      for (int64_t i = done; i < done + count; ++i) {
        if (out.residuals[i] >= 0) continue;
        throw std::invalid_argument("node " + std::to_string(ids[i]) + " has no vector");
      }
      download(device, out.vectors + done * samples, batch.vectors, count * samples, threads);
      download(device, out.squares + done, batch.squares, count, threads);
      download(device, out.codes + done * dims, batch.codes, count * dims, threads);
    }
  };
  device.start(work).get();
}

DeviceBlock::DeviceBlock(Device& device, const Block& block, int threads)
    : device_(device), arrays_(device), view_(outline(block)) {
  const auto work = [&] {
    const int64_t size = block.size, cells = view_.cell_count, places = cells * kCellNodes;
    view_.ids = arrays_.add<int32_t>(size);
    view_.vectors = arrays_.add<int32_t>(size * view_.samples);
    view_.squares = arrays_.add<double>(size);
    view_.residuals = arrays_.add<float>(size);
    view_.codes = arrays_.add<int8_t>(places * view_.dims);
    view_.half_squares = arrays_.add<int32_t>(places);
    view_.alongs = arrays_.add<int32_t>(places);
    view_.centres = arrays_.add<int8_t>(cells * view_.dims);
    view_.cells = arrays_.add<Cell>(cells);

    device.upload(view_.codes, block.codes, {size, block.shape.dims, view_.dims}, threads);
    upload(device, view_.residuals, block.residuals, size, threads);
    launch_describe_cells(view_, device.kernel_stream());
    device.upload(view_.vectors, block.vectors, {size, 4 * block.shape.samples, 4 * view_.samples},
                  threads);
    upload(device, view_.ids, block.ids, size, threads);
    upload(device, view_.squares, block.squares, size, threads);
    device.finish_kernels();
  };
  device.start(work).get();
}

void DeviceBlock::allocate_lists(int32_t q) {
  if (q == lists_.q) return;
  list_memory_.reset(), lists_ = {nullptr, 0};
  list_memory_ = device_.allocate(int64_t(sizeof(Entry)) * view_.size * q);
  lists_ = {static_cast<Entry*>(list_memory_.get()), q};
}

void DeviceBlock::clear_lists(int32_t q) {
  if (q < 1) throw std::invalid_argument("a list has at least one entry");
  const auto work = [&] {
    allocate_lists(q);
    launch_clear({lists_.entries, int64_t(view_.size) * q}, device_.kernel_stream());
    device_.finish_kernels();
  };
  device_.start(work).get();
}

void DeviceBlock::upload_lists(Lists host, int threads) {
  const auto work = [&] {
    allocate_lists(host.q);
    upload(device_, lists_.entries, host.entries, int64_t(view_.size) * host.q, threads);
  };
  device_.start(work).get();
}

int64_t DeviceBlock::node_bytes(int32_t samples, int32_t q) {
  const int64_t dims = padded_dims(CodeShape(samples).dims);
  const int64_t cell_share = divide_up(
      dims + sizeof(Cell) + (dims <= kNarrowDims) * kMostSteps * sizeof(Faces), kCellNodes);
  return 4 * padded_samples(samples) + dims + 24 + cell_share + int64_t(sizeof(Entry)) * q;
}

double search_pair(const DeviceBlock& first, Lists first_lists, const DeviceBlock& second,
                   Lists second_lists, bool absolute, int threads, const Progress& progress,
                   SearchPart part) {
  Device& device = first.device();
  if (&second.device() != &device || first.view().shape.samples != second.view().shape.samples) {
    throw std::invalid_argument("paired blocks need the same device and samples");
  }
  if (first_lists.q != first.lists().q || second_lists.q != second.lists().q) {
    throw std::invalid_argument("a block has no such lists on the device");
  }
  const int32_t middle = second.view().cell_count;
  const int32_t steps = middle + (&first == &second ? 0 : first.view().cell_count);
  const auto begin = int32_t(part.first_step(steps));
  const auto report = [&](int32_t step) { progress(double(step - begin) / (steps - begin)); };
  int32_t done = begin;
  const auto work = [&] {
    Arrays arrays(device);
    const auto faces_of = [](const DeviceBlock& queries, const DeviceBlock& references) {
      const int64_t cells = queries.view().cell_count * (queries.view().dims <= kNarrowDims);
      return cells * std::min(references.view().cell_count, kMostSteps);
    };
    Faces* faces = arrays.add<Faces>(std::max(faces_of(first, second), faces_of(second, first)));
    done = sweep(first, second, absolute, done, faces, part, report);
    if (&first == &second) return download_lists(first, first_lists, threads);
    // The first block's lists travel while the other's are being improved.
    auto copy = device.start([&] { download_lists(first, first_lists, threads); });
    if (done >= middle) {
      done = middle + sweep(second, first, absolute, done - middle, faces, part,
                            [&](int32_t step) { report(middle + step); });
    }
    copy.get();
    download_lists(second, second_lists, threads);
  };
  device.start(work).get();
  return done == steps ? 1 : double(done) / steps;
}

}  // namespace mstknn::gpu
