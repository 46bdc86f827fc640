#pragma once

// The beam search for the best paths of a network from which genes are being removed.
//
// The beam of a gene and a length holds the best extensions of its neighbours' beams of the length
// before. Two shortcuts leave the result as it is:
//
// - Only paths that score above a bar are sought, and the bar is lowered until enough are found.
//   Each beam has a floor, below which no path can grow to reach the bar. A path above its floor
//   extends one that was above its own, so every beam is the plain search's, cut at the floor.
// - After a removal, a beam is redone only if a path that entered or left a neighbour's beam could
//   have a place in it.

#include <array>
#include <limits>
#include <vector>

#include "analyses/subnetworks/weights.h"
#include "common/workers.h"

namespace mstknn::subnetworks {

constexpr int32_t kLongestPath = 8;

struct PathSettings {
  double theta;
  std::vector<double> divisors;  // By length, from 0: a path's score is its sum over this.
  int32_t shortest, longest;     // In genes.
  int64_t beam, wanted;
};

struct ScoredPath {
  double score;
  std::vector<int32_t> genes;  // Ascending.

  bool operator==(const ScoredPath&) const = default;
};

class PathSearch {
 public:
  PathSearch(Network network, Evidence evidence, PathSettings settings);

  // The wanted number of paths, or all there are: by score, then by genes, and each set once.
  std::vector<ScoredPath> best(Workers& workers);

  void remove(std::span<const int32_t> genes);

  int32_t size() const { return network_.size(); }

 private:
  static constexpr Sum kNever = std::numeric_limits<Sum>::max() / 4;

  struct Path {
    Sum sum;
    std::array<int32_t, kLongestPath> genes;  // Ascending, then zeros.

    bool operator==(const Path&) const = default;
    bool operator<(const Path& other) const {
      return sum != other.sum ? sum > other.sum : genes < other.genes;
    }
  };

  // The beams of one length. Each vector has an entry for every gene.
  struct Level {
    std::vector<std::vector<Path>> beams;  // Best first.
    std::vector<Sum> floors;
    std::vector<Sum> bests;    // The highest sum in the beam.
    std::vector<Sum> changes;  // The highest that entered or left it in the last update.
  };

  // What is known of an edge by which a path may grow from its last gene to a new end.
  struct Step {
    Sum pair;    // What those two add.
    Sum behind;  // The most that the end adds with the gene before the last.
  };

  Sum best_pair_behind(int32_t last, int32_t end);
  Sum most_added(int32_t end, int64_t edge, int32_t length) const;
  void lower_bar();
  void set_floors();
  void update(bool bar_fell, Workers& workers);
  bool is_stale(int32_t end, int32_t length, bool bar_fell) const;
  void fill(int32_t end, int32_t length, std::vector<Path>& beam);
  void replace(int32_t end, int32_t length, const std::vector<Path>& beam);
  std::vector<ScoredPath> above_bar() const;

  Network network_;
  PathSettings settings_;
  Weights weights_;
  std::vector<Step> steps_;  // For each edge, among those of its end.
  std::vector<uint8_t> removed_;
  std::vector<Level> levels_;  // By length, from 0.
  double bar_;
  int32_t lowerings_ = 0;
};

}  // namespace mstknn::subnetworks
