// Holds each kernel that this build can run to brute force, without Python, so that kernels for
// other processors can be tested in emulators. Prints the kernels that agree.

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

#include "search/arrange.h"
#include "search/block_pair.h"
#include "search/kernel.h"
#include "search/rows/search.h"

namespace mstknn {
namespace {

struct Case {
  int nodes, samples, q;
  Metric metric;
  bool absolute;
  int rows = 0;  // If any, the nodes are the first of these rows and their pairs, searched by rows.
};

// Modules of every tightness, some rows mirrored, and one in ten a spike.
std::vector<double> generate(const Case& test) {
  std::mt19937 random(test.nodes);
  std::normal_distribution<double> normal;
  std::vector<double> centres(8 * test.samples), values;
  for (double& value : centres) value = normal(random);
  for (int node = 0; node < test.nodes; ++node) {
    const int module = random() % 8, sign = node % 3 ? 1 : -1;
    for (int i = 0; i < test.samples; ++i) {
      const double noise = normal(random) / (1 << module);
      const double spike = node % 10 == 0 && i == node % test.samples ? 100 : 0;
      values.push_back(sign * centres[module * test.samples + i] + noise + spike);
    }
  }
  return values;
}

// A block of the nodes in a range of ids, with its lists.
struct OwnedBlock {
  std::vector<int32_t> ids, vectors;
  std::vector<double> squares;
  std::vector<int8_t> codes;
  std::vector<float> residuals;
  std::vector<Entry> entries;

  OwnedBlock(const Nodes& nodes, Range range, const Case& test, Workers& workers)
      : ids(range.size()),
        vectors(ids.size() * test.samples),
        squares(ids.size()),
        codes(ids.size() * CodeShape(test.samples).dims),
        residuals(ids.size()),
        entries(ids.size() * test.q, kEmptyEntry) {
    std::iota(ids.begin(), ids.end(), range.begin);
    encode(nodes, ids, test.metric, encoded(), workers);
    std::vector<int32_t> slots(ids.size());
    const int no_duplicates = test.nodes;
    ids = arrange(encoded(), range.size(), test.samples, no_duplicates, false, 1 << 20,
                  slots.data(), workers);
    for (int32_t& id : ids) id += int32_t(range.begin);
    encode(nodes, ids, test.metric, encoded(), workers);
  }

  Encoded encoded() { return {vectors.data(), squares.data(), codes.data(), residuals.data()}; }

  Block view(int samples) const {
    return {std::ssize(ids), CodeShape(samples), ids.data(),      vectors.data(),
            squares.data(),  codes.data(),       residuals.data()};
  }
};

std::vector<Entry> brute_force(const Block& own, int64_t node, const Block (&blocks)[2],
                               const Case& test) {
  std::vector<Entry> all;
  for (const Block& block : blocks) {
    for (int64_t other = 0; other < block.size; ++other) {
      if (block.ids[other] == own.ids[node]) continue;
      const auto dot = double(exact_dot(own.vectors + node * test.samples,
                                        block.vectors + other * test.samples, test.samples));
      all.push_back(make_entry(
          distance(dot, own.squares[node], block.squares[other], test.absolute), block.ids[other]));
    }
  }
  std::partial_sort(all.begin(), all.begin() + test.q, all.end());
  all.resize(test.q);
  return all;
}

bool agrees(const Kernel& kernel, const Case& test) {
  Workers workers(3);
  const std::vector<double> values = generate(test);
  const Numbering pairs{test.rows, 0, 2, {Operator::kSum, Operator::kDifference}};
  const Nodes nodes{test.rows ? pairs : Numbering{test.nodes, 0, 0, {}}, values.data(),
                    test.samples};
  const int middle = test.nodes * 3 / 4;
  OwnedBlock owned[] = {{nodes, {0, middle}, test, workers},
                        {nodes, {middle, test.nodes}, test, workers}};
  const Block blocks[] = {owned[0].view(test.samples), owned[1].view(test.samples)};
  const PackedBlock packed[] = {{blocks[0], kernel, workers}, {blocks[1], kernel, workers}};
  const Lists lists[] = {{owned[0].entries.data(), test.q}, {owned[1].entries.data(), test.q}};
  for (const auto& [i, j] : {std::pair{0, 0}, {1, 1}, {0, 1}, {1, 0}}) {  // the last is a repeat
    if (test.rows == 0) {
      search_pair(packed[i], lists[i], packed[j], lists[j], test.absolute, workers);
      continue;
    }
    const RowIndex indexes[] = {{blocks[0], kernel, nodes, test.metric, workers},
                                {blocks[1], kernel, nodes, test.metric, workers}};
    search_by_rows(indexes[i], lists[i], indexes[j], lists[j], test.absolute, workers);
  }
  for (int i = 0; i < 2; ++i) {
    for (int64_t node = 0; node < blocks[i].size; node += 1 + test.nodes / 500) {
      const std::vector<Entry> expected = brute_force(blocks[i], node, blocks, test);
      if (!std::equal(expected.begin(), expected.end(), lists[i].of(node))) return false;
    }
  }
  return true;
}

}  // namespace
}  // namespace mstknn

int main() {
  using enum mstknn::Metric;
  const mstknn::Case cases[] = {
      {2, 3, 1, kPearson, true},         {6000, 17, 9, kSpearman, true},
      {3000, 7, 5, kPearson, false},     {1500, 31, 40, kSpearman, false},
      {700, 150, 8, kPearson, true},     {1600, 70, 5, kSpearman, true, 40},
      {1600, 40, 5, kPearson, false, 40}};
  int failures = 0;
  for (const mstknn::Kernel* kernel : mstknn::usable_kernels()) {
    const bool passed =
        std::ranges::all_of(cases, [&](auto& test) { return agrees(*kernel, test); });
    std::printf("%s %s\n", kernel->name, passed ? "agrees" : "DIFFERS");
    failures += !passed;
  }
  return failures;
}
