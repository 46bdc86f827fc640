#pragma once

// The bounds of cpp/screen, which leave the CPU only the few nodes that may matter.
//
// A warp ranks a node exactly (kernels/sort.cuh). The tensor cores then
// multiply its code with those of all shuffles, so no bound here can fail.

#include "kernels.h"
#include "kernels/mma.cuh"
#include "kernels/sort.cuh"

namespace mstknn::gpu {

using Floats = float;
MSTKNN_DEVICE float larger(float a, float b) { return fmaxf(a, b); }
MSTKNN_DEVICE float root(float square) { return sqrtf(fmaxf(square, 0)); }
#define MSTKNN_LANEWISE MSTKNN_DEVICE
#include "screen/kernels/bounds.h"

// One warp's node, of which a lane sorts kKeys values at a time.
template <int kKeys>
class ScreenedNode {
  using Run = SortedRun<kKeys>;

 public:
  MSTKNN_DEVICE ScreenedNode(const Screening& job, int64_t place)
      : job_(job),
        place_(place),
        recipe_(job.nodes.numbering.recipe(job.first_id + place)),
        vector_(job.vectors + place * job.samples) {}

  // Writes its vector. Returns false if it may be constant or not finite.
  MSTKNN_DEVICE bool write_vector(Key* runs) {
    const double first = value(0);
    // Well above what Nodes::generate takes for rounding: see kRoundingSlack.
    const double size = recipe_.op == Operator::kDifference ? job_.magnitudes[recipe_.left] : 0;
    const double noise = (fabs(first) + size) * 0x1p-40;
    bool varies = false, is_finite = true;
    for (int c = 0; c < job_.cohort_count; ++c) {
      const Cohort cohort = job_.cohorts[c];
      for (int begin = cohort.begin; begin < cohort.end; begin += Run::kSize) {
        Key keys[kKeys];
#pragma unroll
        for (int k = 0; k < kKeys; ++k) {
          const int i = begin + kWarp * k + lane();
          const double number = value(min(i, cohort.end - 1));
          varies |= fabs(number - first) > noise;
          is_finite &= number - number == 0;
          keys[k] = i < cohort.end ? key_of(number) : INT64_MAX;
          if (job_.is_linear && i < cohort.end) vector_[i] = float(number);
        }
        if (vote(!is_finite)) return false;
        if (!job_.is_linear) Run(runs + begin - cohort.begin).sort(keys);
      }
      __syncwarp();
      if (!job_.is_linear) write_ranks(cohort, runs);
    }
    return vote(varies) != 0;
  }

  // Holds it against the floors of the lists, and writes its code for the shuffles.
  MSTKNN_DEVICE uint8_t bound_and_encode() {
    float square = 0, peak = 0, explained = 0;
    for (int i = lane(); i < job_.samples; i += kWarp) {
      square += vector_[i] * vector_[i];
      peak = larger(peak, fabsf(vector_[i]));
    }
    for (int k = 1; k < job_.axis_count; ++k) {
      const float along = product_with_axis(k);
      explained += along * along;
    }
    const Bounds bounds(job_.denominator, sum_over<kWarp>(square), explained, 0);
    const float size = fabsf(product_with_axis(0));
    encode(bounds, warp_max(peak));
    if (!(bounds.unexplained > 0)) return kForCpu;

    uint8_t verdict = judge(bounds, size, job_.strength_floor, kSurelyStrong);
    if (recipe_.op != Operator::kNone) {
      const auto part = float(fmax(job_.parts[recipe_.left], job_.parts[recipe_.right]));
      verdict |= judge(bounds, size, strength_for_gain(job_.gain_floor, part), kSurelyGains);
    }
    return verdict & kForCpu ? uint8_t{kForCpu} : verdict;
  }

  // Leaves it to the CPU. The tensor cores will read its code all the same.
  MSTKNN_DEVICE uint8_t hand_over() {
    for (int i = lane(); i < job_.dims; i += kWarp) job_.codes[place_ * job_.dims + i] = 0;
    if (lane() == 0) job_.slopes[place_] = job_.offsets[place_] = 0;
    return kForCpu;
  }

 private:
  // As Nodes::generate.
  MSTKNN_DEVICE double value(int sample) const {
    const double* column = job_.nodes.rows + job_.columns[sample];
    const double left = column[int64_t(recipe_.left) * job_.nodes.samples];
    const double right = column[int64_t(recipe_.right) * job_.nodes.samples];
    if (recipe_.op == Operator::kRatio) return left / right;
    if (recipe_.op == Operator::kSum) return left + right;
    if (recipe_.op == Operator::kDifference) return left - right;
    return recipe_.op == Operator::kProduct ? left * right : left;
  }

  MSTKNN_DEVICE void write_ranks(const Cohort& cohort, Key* runs) {
    const int count = cohort.end - cohort.begin;
    for (int i = cohort.begin + lane(); i < cohort.end; i += kWarp) {
      const Key key = key_of(value(i));
      int below = 0, above = count;
#pragma unroll 1
      for (int first = 0; first < count; first += Run::kSize) {
        below += Run(runs + first).count_below(key);
        above -= Run(runs + first).count_below(key + 1);
      }
      vector_[i] = float(below - above) * float(cohort.weight);
    }
    __syncwarp();
  }

  MSTKNN_DEVICE float product_with_axis(int64_t axis) const {
    const float* row = job_.axes + axis * job_.samples;
    float product = 0;
    for (int i = lane(); i < job_.samples; i += kWarp) product += vector_[i] * row[i];
    return sum_over<kWarp>(product);
  }

  MSTKNN_DEVICE uint8_t judge(const Bounds& bounds, float size, float floor, Verdict sure) const {
    if (size < bounds.least_product(floor)) return 0;
    return job_.is_counting && size > bounds.sure_product(floor) ? sure : kForCpu;
  }

  MSTKNN_DEVICE void encode(const Bounds& bounds, float peak) {
    if (job_.shuffle_count == 0) return;
    const float scale = job_.coding.largest / larger(peak, 1e-20f);
    float missed = 0;
    for (int i = lane(); i < job_.dims; i += kWarp) {
      const float scaled = i < job_.samples ? vector_[i] * scale : 0, code = rintf(scaled);
      job_.codes[place_ * job_.dims + i] = int8_t(code);
      missed += (scaled - code) * (scaled - code);
    }
    const CodeBar bar(bounds, job_.denominator, job_.coding, scale, sum_over<kWarp>(missed));
    if (lane() == 0) job_.slopes[place_] = bar.slope, job_.offsets[place_] = bar.offset;
  }

  const Screening& job_;
  const int64_t place_;
  const Recipe recipe_;
  float* const vector_;
};

// A warp for each node. A thread block's shared memory holds kWarps of their largest cohort.
template <int kKeys, int kWarps>
__global__ void screen_nodes(const __grid_constant__ Screening job) {
  __shared__ Key runs[kWarps][kMostRanked / kWarps];
  const int64_t place = thread_in_grid() / kWarp;
  if (place >= job.count) return;
  ScreenedNode<kKeys> node(job, place);
  const bool is_live = node.write_vector(runs[warp_in_block()]);
  const uint8_t verdict = is_live ? node.bound_and_encode() : node.hand_over();
  if (lane() == 0) job.verdicts[place] = verdict;
}

// A warp for each kWarp nodes, which it multiplies with a panel of shuffles at a time.
__global__ void screen_shuffles(const __grid_constant__ Screening job) {
  constexpr int kRows = 4;  // A lane sees nodes g, g + 8, g + 16 and g + 24.
  constexpr int kTiles = Shuffles::kPanel / kMmaColumns;
  using Quarter = Words<4>;  // of 64 dimensions
  const int64_t first = thread_in_grid() - lane();
  if (first >= job.count) return;
  const int quarters = job.dims / 16;
  int nodes[kRows];
  bool matters[kRows] = {};
#pragma unroll
  for (int r = 0; r < kRows; ++r) nodes[r] = min(int(first) + 8 * r + mma_node(), job.count - 1);

  for (int64_t panel = 0; panel < job.shuffle_count; panel += Shuffles::kPanel) {
    Products products[kRows / 2][kTiles] = {};
    for (int quarter = mma_quarter(); quarter < quarters; quarter += 4) {
      Quarter rows[kRows];
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        rows[r] = load_words<4>(job.codes, int64_t(nodes[r]) * quarters + quarter);
      }
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) {
        const int64_t shuffle = panel + tile * kMmaColumns + mma_node();
        const Quarter column = load_words<4>(job.shuffle_codes, shuffle * quarters + quarter);
        multiply(products[0][tile], rows[0], rows[1], column);
        multiply(products[1][tile], rows[2], rows[3], column);
      }
    }
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const float slope = job.slopes[nodes[r]], offset = job.offsets[nodes[r]];
#pragma unroll
      for (int k = 0; k < 2 * kTiles; ++k) {
        const float floor = job.floors[panel + k / 2 * kMmaColumns + 2 * mma_quarter() + k % 2];
        matters[r] |= float(abs(products[r / 2][k / 2][r % 2][k % 2])) >= floor * slope - offset;
      }
    }
  }
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    if (matters[r]) job.verdicts[nodes[r]] = kForCpu;
  }
}

}  // namespace mstknn::gpu
