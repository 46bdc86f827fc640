// mstknn._core. Its signatures are documented in python/mstknn/_core.pyi.

#if __has_include(<malloc.h>)
#include <malloc.h>
#endif

#include "bindings/screen.h"
#include "bindings/support.h"
#include "cut/cut.h"
#include "forest/boruvka.h"
#include "screen/correlate.h"
#include "search/arrange.h"
#include "search/block_pair.h"
#include "search/candidates.h"
#include "search/gather.h"
#include "search/kernel.h"
#include "search/router.h"
#include "search/rows/choice.h"
#include "search/rows/search.h"

namespace mstknn::bindings {
namespace {

using Object = py::handle;

void bind_features(py::module_& module) {
  module.attr("MAX_SAMPLES") = kMaxSamples;
  module.attr("MAX_PAIRED_ROWS") = kMaxPairedRows;
  module.def("code_dims", [](int32_t samples) { return CodeShape(samples).dims; });

  module.def("recipes", [](Object numbering_object, Object id_array) {
    const Numbering numbering = to_numbering(numbering_object);
    const auto ids = checked<int64_t>(id_array, {kAny});
    Array<int32_t> recipes({ids.size(), py::ssize_t{3}});
    int32_t* out = recipes.mutable_data();
    for (const int64_t id : std::span(ids.data(), ids.size())) {
      if (id < 0 || id >= numbering.size()) throw std::out_of_range("an id is out of range");
      const Recipe recipe = numbering.recipe(id);
      *out++ = recipe.left, *out++ = recipe.right, *out++ = int32_t(recipe.op);
    }
    return recipes;
  });

  module.def("values", [](Object numbering, Object rows, Object id_array, Object out, int threads) {
    const Nodes nodes = to_nodes(numbering, rows);
    const IdSequence ids = to_id_sequence(id_array, nodes.numbering.size());
    double* values = checked<double>(out, {ids.size(), nodes.samples}).mutable_data();
    released(threads, [&](Workers& workers) { generate_values(nodes, ids, values, workers); });
  });

  module.def("live", [](Object numbering, Object rows, Object id_array, Object out, int threads) {
    const Nodes nodes = to_nodes(numbering, rows);
    const Ids ids = to_ids(id_array, nodes.numbering.size());
    bool* live = checked<bool>(out, {std::ssize(ids)}).mutable_data();
    released(threads, [&](Workers& workers) { find_live(nodes, ids, live, workers); });
  });

  module.def("encode", [](Object numbering, Object rows, Object id_array, const std::string& metric,
                          Object out, int threads) {
    const Nodes nodes = to_nodes(numbering, rows);
    const Ids ids = to_ids(id_array, nodes.numbering.size());
    const Encoded encoded = to_encoded(out, std::ssize(ids), nodes.samples);
    released(threads,
             [&](Workers& workers) { encode(nodes, ids, to_metric(metric), encoded, workers); });
  });
}

// From mstknn.engine.nodes.scoring.Targets.
Targets to_targets(Object object, int32_t samples) {
  const auto values = checked<double>(object.attr("values"), {kAny, samples});
  if (values.shape(0) == 0) throw std::invalid_argument("there are no targets");
  const Scoring scoring{.metric = to_metric(object.attr("metric").cast<std::string>()),
                        .rank_targets = object.attr("ranked").cast<bool>(),
                        .discount_ties = object.attr("discount_ties").cast<bool>()};
  return Targets(values.data(), values.shape(0), samples, scoring);
}

void bind_screen(py::module_& module) {
  module.def("correlate", [](Object numbering, Object rows, Object id_object, Object target_object,
                             Object out, int threads) {
    const Nodes nodes = to_nodes(numbering, rows);
    const IdSequence ids = to_id_sequence(id_object, nodes.numbering.size());
    const Targets targets = to_targets(target_object, nodes.samples);
    double* correlations = checked<double>(out, {ids.size(), targets.count}).mutable_data();
    released(threads,
             [&](Workers& workers) { correlate(nodes, ids, targets, correlations, workers); });
  });

  module.def("score", [](Object statistic_object, Object id_array, int threads) {
    const Statistic statistic = to_statistic(statistic_object);
    const auto array = checked<int64_t>(id_array, {kAny});
    const std::span ids(array.data(), array.size());
    const int64_t size = statistic.nodes.numbering.size();
    if (std::ranges::any_of(ids, [size](int64_t id) { return id < 0 || id >= size; })) {
      throw std::out_of_range("an id is out of range");
    }
    std::vector<double> strengths(ids.size());
    released(threads, [&](Workers& workers) { score(statistic, ids, strengths.data(), workers); });
    return to_array(std::move(strengths));
  });

  module.attr("BINS_TO_ONE") = Tail::kBinsToOne;
  module.attr("SHUFFLE_PANEL") = Shuffles::kPanel;
  py::class_<Sweep>(module, "PackedSweep")
      .def(py::init(&to_sweep), py::keep_alive<1, 2>())
      .def("run", [](const Sweep& sweep, Object request_object, Object marks,
                     const std::string& kernel, int threads) {
        Request request = to_request(request_object, sweep.statistic.nodes.numbering.size(),
                                     sweep.folds.count, sweep.shuffles.count);
        if (!marks.is_none()) request.marks = checked<bool>(marks, {request.ids.size()}).data();
        Findings found = released(threads, [&](Workers& workers) {
          return sweep_nodes(sweep, request, kernel, workers);
        });
        py::list listed;
        for (auto& ids : found.listed) listed.append(to_array(std::move(ids)));
        return py::make_tuple(listed, found.counted, found.live);
      });
}

void bind_ordering(py::module_& module) {
  struct SizedRouter {
    Router router;
    int dims;
  };
  py::class_<SizedRouter>(module, "Router")
      .def(py::init([](Object code_array, int32_t regions, bool absolute, int threads) {
        auto sample = checked<int8_t>(code_array, {kAny, kAny});
        const CodeMatrix codes{sample.mutable_data(), int(sample.shape(1))};
        return released(threads, [&](Workers& workers) {
          return SizedRouter{Router(codes, sample.shape(0), regions, absolute, workers),
                             codes.dims};
        });
      }))
      .def("route", [](const SizedRouter& self, Object code_array, int threads) {
        auto array = checked<int8_t>(code_array, {kAny, self.dims});
        const CodeMatrix codes{array.mutable_data(), self.dims};
        std::vector<int32_t> regions(array.shape(0));
        released(threads, [&](Workers& workers) {
          self.router.route(codes, std::ssize(regions), regions.data(), workers);
        });
        return to_array(std::move(regions));
      });

  module.def("arrange", [](Object members, int32_t q, bool absolute, int64_t run_nodes, int threads,
                           Object progress) {
    const auto vectors = checked<int32_t>(members.attr("vectors"), {kAny, kAny});
    const int64_t count = vectors.shape(0);
    const auto samples = int32_t(vectors.shape(1));
    const Encoded encoded = to_encoded(members, count, samples);
    std::vector<int32_t> slots(count);
    auto order = released(threads, [&](Workers& workers) {
      return arrange(encoded, count, samples, q, absolute, run_nodes, slots.data(), workers,
                     [progress](double share) {
                       const py::gil_scoped_acquire lock;
                       progress(share);
                     });
    });
    return py::make_tuple(to_array(std::move(order)), to_array(std::move(slots)));
  });

  module.def("take_rows", [](const py::array& from, Object row_array, int threads) {
    if (from.ndim() == 0 || !(from.flags() & py::array::c_style)) {
      throw py::type_error("rows must be contiguous");
    }
    const Ids rows = to_ids(row_array, from.shape(0));
    std::vector<py::ssize_t> shape(from.shape(), from.shape() + from.ndim());
    shape[0] = std::ssize(rows);
    py::array to(from.dtype(), shape);
    void* target = to.mutable_data();
    if (!rows.empty()) {
      const int64_t row_bytes = to.nbytes() / shape[0];
      released(threads,
               [&](Workers& workers) { take_rows(from.data(), row_bytes, rows, target, workers); });
    }
    return to;
  });

  module.def(
      "gather", [](Object list_array, Object searched_array, Object member_array, Object slot_array,
                   Object neighbor_array, Object distance_array, int threads) {
        const auto searched = checked<int32_t>(searched_array, {kAny});
        const Ids members = to_ids(member_array);
        const auto slots = checked<int32_t>(slot_array, {std::ssize(members)});
        const auto lists = checked<Entry>(list_array, {searched.size(), kAny});
        auto neighbors = checked<int32_t>(neighbor_array, {slots.size(), lists.shape(1)});
        auto distances = checked<float>(distance_array, {neighbors.shape(0), lists.shape(1)});
        const GraphRows out{int32_t(lists.shape(1)), neighbors.mutable_data(),
                            distances.mutable_data()};
        released(threads, [&](Workers& workers) {
          gather(lists.data(), Ids(searched.data(), searched.size()), members,
                 Ids(slots.data(), slots.size()), out, workers);
        });
      });
}

void bind_search(py::module_& module) {
  module.attr("EMPTY_ENTRY") = kEmptyEntry;
  module.def("kernels", [] {
    std::vector<std::string> names;
    for (const Kernel* kernel : usable_kernels()) names.push_back(kernel->name);
    return names;
  });

  py::class_<PackedBlock>(module, "PackedBlock")
      .def(py::init([](Object block_object, const std::string& kernel, int threads) {
             const Block block = to_block(block_object);
             return released(threads, [&](Workers& workers) {
               return std::make_unique<PackedBlock>(block, kernel_named(kernel), workers);
             });
           }),
           py::keep_alive<1, 2>());

  module.def("search_pair",
             [](const PackedBlock& first, Object first_array, const PackedBlock& second,
                Object second_array, bool absolute, double done, double seconds,
                int planned_threads, int64_t spare_bytes, int threads, Object progress) {
               const Lists first_lists = to_lists(first_array, first.block.size);
               const Lists second_lists = to_lists(second_array, second.block.size);
               return released(threads, progress, [&](Workers& workers) {
                 return search_pair(first, first_lists, second, second_lists, absolute, workers,
                                    {done, seconds}, planned_threads, spare_bytes);
               });
             });

  py::class_<RowIndex>(module, "RowIndex")
      .def(py::init([](Object block_object, Object numbering_object, Object rows,
                       const std::string& metric, const std::string& kernel, int threads) {
             const Nodes nodes = to_nodes(numbering_object, rows);
             const Numbering& numbering = nodes.numbering;
             const Block block = to_block(block_object);
             const auto is_known = [&](int32_t id) { return id >= 0 && id < numbering.size(); };
             if (numbering.pairs() * numbering.op_count == 0 ||
                 nodes.samples != block.shape.samples ||
                 !std::all_of(block.ids, block.ids + block.size, is_known)) {
               throw std::invalid_argument("the block is not of these pairs");
             }
             return released(threads, [&](Workers& workers) {
               return std::make_unique<RowIndex>(block, kernel_named(kernel), nodes,
                                                 to_metric(metric), workers);
             });
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 4>());

  module.def("search_by_rows_bytes", [](Object numbering, int32_t samples, int32_t q, int64_t nodes,
                                        int threads) {
    return search_by_rows_bytes(to_numbering(numbering), CodeShape(samples), q, nodes, threads);
  });

  module.def("is_faster_by_rows", [](const RowIndex& first, Object first_array,
                                     const RowIndex& second, Object second_array, bool absolute,
                                     const PackedBlock* packed, int threads) {
    const Lists first_lists = to_lists(first_array, first.block.size);
    const Lists second_lists = to_lists(second_array, second.block.size);
    return released(threads, [&](Workers& workers) {
      return is_faster_by_rows(first, first_lists, second, second_lists, packed, absolute, workers);
    });
  });

  module.def("search_by_rows", [](const RowIndex& first, Object first_array, const RowIndex& second,
                                  Object second_array, bool absolute, double done, double seconds,
                                  int threads, Object progress) {
    const Lists first_lists = to_lists(first_array, first.block.size);
    const Lists second_lists = to_lists(second_array, second.block.size);
    return released(threads, progress, [&](Workers& workers) {
      return search_by_rows(first, first_lists, second, second_lists, absolute, workers,
                            {done, seconds});
    });
  });

  module.def("offer_candidates", [](Object query_block, Object entries, Object reference_block,
                                    Object row_array, bool absolute, int threads) {
    const Block queries = to_block(query_block), references = to_block(reference_block);
    const Lists lists = to_lists(entries, queries.size);
    const auto rows = checked<int64_t>(row_array, {queries.size, kAny});
    released(threads, [&](Workers& workers) {
      offer_candidates(queries, lists, references, rows.data(), rows.shape(1), absolute, workers);
    });
  });
}

void bind_forest(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Edge, distance, a, b, rank);
  py::class_<Boruvka>(module, "Boruvka")
      .def(py::init<int64_t>())
      .def("scan",
           [](Boruvka& self, Object id_array, Object neighbor_array, Object distance_array,
              int threads) {
             const Ids ids = to_ids(id_array, self.nodes());
             const auto neighbors = checked<int32_t>(neighbor_array, {std::ssize(ids), kAny});
             const int64_t q = neighbors.shape(1);
             const auto distances = checked<float>(distance_array, {std::ssize(ids), q});
             released(threads, [&](Workers& workers) {
               self.scan(ids, int32_t(q), neighbors.data(), distances.data(), workers);
             });
           })
      .def("merge",
           [](Boruvka& self, int threads) {
             return released(threads, [&](Workers& workers) { return self.merge(workers); });
           })
      .def("finish", [](Boruvka& self, int threads) {
        return to_array(
            released(threads, [&](Workers& workers) { return std::move(self).finish(workers); }));
      });
}

void bind_cut(py::module_& module) {
  py::class_<Cut>(module, "Cut")
      .def(py::init<int64_t>())
      .def("add",
           [](Cut& self, Object a_array, Object b_array, Object rank_array, int threads) {
             const auto a = checked<int32_t>(a_array, {kAny});
             const auto b = checked<int32_t>(b_array, {a.size()});
             const auto ranks = checked<int32_t>(rank_array, {a.size()});
             released(threads, [&](Workers& workers) {
               self.add(a.size(), a.data(), b.data(), ranks.data(), workers);
             });
           })
      .def("label", [](Cut& self, int32_t k, double split_above, int64_t min_size, int threads) {
        Array<int32_t> labels(self.nodes());
        int32_t* out = labels.mutable_data();
        released(threads, [&](Workers& workers) {
          std::move(self).label({k, split_above, min_size}, out, workers);
        });
        return labels;
      });
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  module.def("release_free_memory", [] {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
  });
  module.def("return_large_arrays", [] {
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 6 << 20);  // Just above a chunk, which is cheaper to reuse.
    mallopt(M_TRIM_THRESHOLD, 12 << 20);
#endif
  });
  module.def("share_one_heap", [] {
#ifdef __GLIBC__
    mallopt(M_ARENA_MAX, 1);
#endif
  });
  bind_features(module);
  bind_screen(module);
  bind_ordering(module);
  bind_search(module);
  bind_forest(module);
  bind_cut(module);
}

}  // namespace mstknn::bindings
