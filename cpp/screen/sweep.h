#pragma once

// One pass over the nodes, in constant memory, for a marker and all its shuffles.
//
// The kernels rank a node in each vector lane by its values cut short, and bound every strength
// from those ranks (kernels/bounds.h). Nodes that may belong in a list of the best are handed back,
// to be scored exactly. For the shuffles, products of 8-bit codes leave the few that may set a
// record or lie in the tail, and those are scored exactly at once (kernels/tally.h).

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "screen/shuffles.h"
#include "screen/statistic.h"

namespace mstknn {

// Training sets of two classes, whose strengths are read off the order of all samples.
struct Folds {
  static constexpr int kMost = 15;

  int32_t count;
  const int32_t* roles;   // for each sample: bit 2f if it is a case of fold f, 2f + 1 if a control
  const double* weights;  // (count, cohorts): the strength for each pair with its case on top
};

// All that stays the same during a pass.
struct Sweep {
  Statistic statistic;
  const double* parts;  // the size of each row's own strength; 0 if it is not live
  Folds folds;
  Shuffles shuffles;
};

// The lists of the best nodes: by strength, by gain, and then by strength in each fold.
enum List { kByStrength, kByGain, kByFold };

// The upper tail of the shuffles' strengths.
struct Tail {
  static constexpr int32_t kBinsToOne = 1 << 20;

  double floor;     // weaker ones are not counted
  int64_t* counts;  // (kBinsToOne + 1): weighted pairs of a node and a shuffle
  double* maxima;   // for each shuffle
};

// What is asked of one run of nodes.
struct Request {
  Range ids;
  const double* floors;  // what a node must reach, for each list
  bool is_counting;      // then nodes that are surely above a floor are counted, and not listed
  Tail tail;
  const bool* marks;  // if not null: for each id, whether to look at it at all
};

struct Findings {
  std::vector<std::vector<int64_t>> listed;  // for each list: the ids that may reach its floor
  std::vector<int64_t> counted;
  int64_t live = 0;

  explicit Findings(int lists) : listed(lists), counted(lists) {}

  void add(const Findings& other) {
    for (size_t list = 0; list < listed.size(); ++list) {
      listed[list].insert(listed[list].end(), other.listed[list].begin(), other.listed[list].end());
      counted[list] += other.counted[list];
    }
    live += other.live;
  }
};

// Adds the nodes to the tail. `kernel` is named as the search's are. The lists are in no order.
Findings sweep_nodes(const Sweep& sweep, const Request& request, std::string_view kernel,
                     Workers& workers);

}  // namespace mstknn
