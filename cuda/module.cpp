// mstknn._cuda. Its signatures are documented in python/mstknn/_cuda.pyi.

#include "backend.h"
#include "bindings/screen.h"
#include "screen.h"

namespace mstknn::bindings {
namespace {

using gpu::Device;
using gpu::DeviceBlock;
using Object = py::handle;
using Unlocked = py::call_guard<py::gil_scoped_release>;

void encode_on(Device& device, Object numbering, Object rows, Object id_array,
               const std::string& metric, Object out, int64_t working_bytes, int threads) {
  const Nodes nodes = to_nodes(numbering, rows);
  const Ids ids = to_ids(id_array, nodes.numbering.size());
  const Encoded encoded = to_encoded(out, std::ssize(ids), nodes.samples);
  const py::gil_scoped_release unlock;
  gpu::encode(device, nodes, ids, to_metric(metric), encoded, working_bytes, threads);
}

std::unique_ptr<DeviceBlock> load(Device& device, Object block_object, int threads) {
  const Block block = to_block(block_object);
  const py::gil_scoped_release unlock;
  return std::make_unique<DeviceBlock>(device, block, threads);
}

void upload_lists(DeviceBlock& block, Object entries, int threads) {
  const Lists lists = to_lists(entries, block.view().size);
  const py::gil_scoped_release unlock;
  block.upload_lists(lists, threads);
}

double search_on(const DeviceBlock& first, Object first_entries, const DeviceBlock& second,
                 Object second_entries, bool absolute, double done, double seconds, int threads,
                 Object progress) {
  const Lists first_lists = to_lists(first_entries, first.view().size);
  const Lists second_lists = to_lists(second_entries, second.view().size);
  const auto report = [progress](double share) {
    const py::gil_scoped_acquire lock;
    progress(share);
  };
  const py::gil_scoped_release unlock;
  return gpu::search_pair(first, first_lists, second, second_lists, absolute, threads, report,
                          {done, seconds});
}

std::unique_ptr<gpu::DeviceSweep> load_sweep(Device& device, Object sweep_object,
                                             int64_t working_bytes, int threads) {
  const Sweep sweep = to_sweep(sweep_object);
  const py::gil_scoped_release unlock;
  return std::make_unique<gpu::DeviceSweep>(device, sweep, working_bytes, threads);
}

auto judge(gpu::DeviceSweep& sweep, Object request_object) {
  const Request request = to_request(request_object, sweep.nodes(), 0, sweep.shuffles());
  std::vector<uint8_t> verdicts(request.ids.size());
  {
    const py::gil_scoped_release unlock;
    sweep.judge(request, verdicts.data());
  }
  return to_array(std::move(verdicts));
}

}  // namespace

PYBIND11_MODULE(_cuda, module) {
  py::register_local_exception<gpu::CudaError>(module, "CudaError", PyExc_RuntimeError);
  module.attr("CELL_NODES") = gpu::kCellNodes;
  module.def("device_count", &gpu::device_count, Unlocked());
  module.def("node_bytes", &DeviceBlock::node_bytes);

  py::class_<Device>(module, "Device", py::module_local())
      .def(py::init([](int ordinal, int64_t stage_bytes) {
        const py::gil_scoped_release unlock;
        return std::make_unique<Device>(ordinal, stage_bytes);
      }))
      .def_property_readonly("name", &Device::name)
      .def_property_readonly("bytes_uploaded", &Device::bytes_uploaded)
      .def_property_readonly("bytes_downloaded", &Device::bytes_downloaded)
      .def("free_bytes", &Device::free_bytes, Unlocked());
  py::class_<DeviceBlock>(module, "DeviceBlock", py::module_local())
      .def(py::init(&load), py::keep_alive<1, 2>())
      .def("clear_lists", &DeviceBlock::clear_lists, Unlocked())
      .def("upload_lists", &upload_lists);
  py::class_<gpu::DeviceSweep>(module, "DeviceSweep", py::module_local())
      .def(py::init(&load_sweep), py::keep_alive<1, 2>())
      .def("judge", &judge);

  module.def("encode", &encode_on);
  module.def("search_pair", &search_on);
}

}  // namespace mstknn::bindings
