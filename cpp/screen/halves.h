#pragma once

// With few samples, the half of them that lies above a node's median rules out nearly all targets.
//
// Write that half as signs h. Ranks without ties all lie at one angle t from their h, about 30
// degrees. So they can be within an angle w of a target only if h is within w + t of it, and there
// are few enough h to list those targets for each.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "screen/tail.h"
#include "screen/targets.h"

namespace mstknn {

class Halves {
 public:
  static constexpr int kMostSamples = 19;

  // Nothing, unless listing pays for so many nodes and the tail as it stands.
  static std::optional<Halves> of(const Targets& targets, int samples, const Tail& tail,
                                  int64_t nodes);

  // Writes the targets that some ranks without ties may matter to, and returns their end.
  int32_t* find(const int32_t* ranks, int32_t* found) const;

 private:
  static constexpr int kWidth = 32;
  struct alignas(64) Rounded {
    int16_t values[kWidth];
  };

  explicit Halves(int samples) : samples_(samples) {}

  int samples_;
  std::vector<uint32_t> starts_;  // in `listed_`, by the bits of a half
  std::vector<int32_t> listed_;
  std::vector<Rounded> rounded_;  // each target, at a fixed length
  std::vector<int32_t> limits_;   // what the product of ranks with that must reach
};

}  // namespace mstknn
