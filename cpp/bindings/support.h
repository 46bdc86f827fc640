#pragma once

// What the CPU and CUDA modules both need to turn Python objects into the core's views, and the
// one place where the interpreter lock is released and Ctrl-C is noticed.

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <initializer_list>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/workers.h"
#include "features/encode.h"
#include "search/block.h"
#include "search/lists.h"

namespace mstknn::bindings {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style>;

constexpr int64_t kAny = -1;

// Checks that an object is a C-contiguous array of this type and shape. It is never copied, so
// writes reach the caller, and pointers last as long as the object does.
template <class T>
Array<T> checked(py::handle object, std::initializer_list<int64_t> shape) {
  if (!py::isinstance<Array<T>>(object))
    throw py::type_error("an array has the wrong type or layout");
  auto array = py::reinterpret_borrow<Array<T>>(object);
  bool fits = array.ndim() == std::ssize(shape);
  for (int axis = 0; fits && axis < array.ndim(); ++axis) {
    fits = shape.begin()[axis] == kAny || shape.begin()[axis] == array.shape(axis);
  }
  if (!fits) throw std::invalid_argument("an array has the wrong shape");
  return array;
}

inline Ids to_ids(py::handle object, int64_t bound = int64_t{1} << 31) {
  const auto array = checked<int32_t>(object, {kAny});
  const Ids ids(array.data(), array.size());
  bool valid = true;
  for (const int32_t id : ids) valid &= id >= 0 && id < bound;
  if (!valid) throw std::out_of_range("an id is out of range");
  return ids;
}

// From a Python range.
inline Range to_run(py::handle object, int64_t bound) {
  const Range run{object.attr("start").cast<int64_t>(), object.attr("stop").cast<int64_t>()};
  if (run.begin < 0 || run.end > bound || run.size() != int64_t(py::len(object))) {
    throw std::out_of_range("a run of ids is out of range");
  }
  return run;
}

inline IdSequence to_id_sequence(py::handle object, int64_t bound) {
  return PyRange_Check(object.ptr()) ? IdSequence(to_run(object, bound)) : to_ids(object, bound);
}

inline Numbering numbering_of(int64_t base_rows, int64_t markers, py::handle op_codes) {
  const auto ops = op_codes.cast<std::vector<int32_t>>();
  if (ops.size() > kOperatorCount) throw std::invalid_argument("too many operators");
  if (!ops.empty() && base_rows > kMaxPairedRows) throw std::out_of_range("too many rows");
  Numbering numbering{base_rows, markers, int32_t(ops.size()), {}};
  for (size_t i = 0; i < ops.size(); ++i) numbering.ops[i] = Operator(ops[i]);
  return numbering;
}

// From mstknn.engine.nodes.source.Numbering.
inline Numbering to_numbering(py::handle object) {
  return numbering_of(object.attr("base_rows").cast<int64_t>(),
                      object.attr("markers").cast<int64_t>(), object.attr("op_codes"));
}

inline Nodes to_nodes(py::handle numbering_object, py::handle rows_object) {
  const Numbering numbering = to_numbering(numbering_object);
  const auto rows = checked<double>(rows_object, {numbering.base_rows + numbering.markers, kAny});
  if (rows.shape(1) < 2 || rows.shape(1) > kMaxSamples) {
    throw std::invalid_argument("the number of samples is out of range");
  }
  const auto lifted = numbering_object.attr("lifted").cast<bool>();
  return {numbering, rows.data(), int32_t(rows.shape(1)) + lifted, lifted};
}

inline Metric to_metric(const std::string& name) {
  if (name != "spearman" && name != "pearson") throw std::invalid_argument("unknown metric");
  return name == "spearman" ? Metric::kSpearman : Metric::kPearson;
}

// From mstknn.engine.blocks.Encoded.
inline Encoded to_encoded(py::handle object, int64_t count, int32_t samples) {
  return {checked<int32_t>(object.attr("vectors"), {count, samples}).mutable_data(),
          checked<double>(object.attr("squares"), {count}).mutable_data(),
          checked<int8_t>(object.attr("codes"), {count, CodeShape(samples).dims}).mutable_data(),
          checked<float>(object.attr("residuals"), {count}).mutable_data()};
}

// From mstknn.engine.blocks.Block.
inline Block to_block(py::handle object) {
  const auto vectors = checked<int32_t>(object.attr("vectors"), {kAny, kAny});
  const int64_t size = checked<int32_t>(object.attr("ids"), {kAny}).shape(0);
  const bool has_vectors = vectors.shape(0) == size;
  if (!has_vectors && vectors.shape(0) != 0)
    throw std::invalid_argument("some vectors are missing");
  const CodeShape shape(int32_t(vectors.shape(1)));
  return {size,
          shape,
          checked<int32_t>(object.attr("ids"), {size}).data(),
          has_vectors ? vectors.data() : nullptr,
          checked<double>(object.attr("squares"), {size}).data(),
          checked<int8_t>(object.attr("codes"), {size, shape.dims}).data(),
          checked<float>(object.attr("residuals"), {size}).data()};
}

inline Lists to_lists(py::handle object, int64_t size) {
  auto entries = checked<Entry>(object, {size, kAny});
  if (entries.shape(1) < 1) throw std::invalid_argument("lists need room for an entry");
  return {entries.mutable_data(), int32_t(entries.shape(1))};
}

// Calls work(workers) without the interpreter lock. `progress`, unless None, is called now and
// then with the finished share, and may raise to stop the work.
template <class Work>
auto released(int threads, py::handle progress, Work&& work) {
  Workers workers(threads, [progress](double share) {
    const py::gil_scoped_acquire lock;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!progress.is_none()) progress(share);
  });
  const py::gil_scoped_release unlock;
  return work(workers);
}

template <class Work>
auto released(int threads, Work&& work) {
  return released(threads, Py_None, work);
}

// Hands a vector's memory to NumPy.
template <class Vector>
auto to_array(Vector items) {
  auto* owned = new Vector(std::move(items));
  const py::capsule owner(owned, [](void* vector) { delete static_cast<Vector*>(vector); });
  return Array<typename Vector::value_type>(std::ssize(*owned), owned->data(), owner);
}

}  // namespace mstknn::bindings
