#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>
#include <stdexcept>

namespace mstknn {

// The search of a block pair is a fixed sequence of steps, which can be done in parts so that the
// lists can be saved in between. A part makes at least one step.
struct SearchPart {
  double done = 0;            // the share of the steps that earlier parts made
  double seconds = INFINITY;  // after this long, no step is started
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();

  int64_t first_step(int64_t steps) const {
    if (!(done >= 0 && done <= 1)) throw std::out_of_range("a share lies between 0 and 1");
    return std::llround(done * double(steps));
  }

  bool out_of_time() const {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    return spent.count() >= seconds;
  }
};

}  // namespace mstknn
