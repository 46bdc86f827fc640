#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

namespace mstknn {

struct Range {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
};

constexpr int64_t divide_up(int64_t count, int64_t step) { return (count + step - 1) / step; }

// Runs loops on plain threads that live for one loop, so that a fork between loops is safe.
// The calling thread only supervises. The first exception stops the loop and is rethrown there.
class Workers {
 public:
  // Called on the calling thread, twenty times a second, with the finished share of the running
  // loop. It cancels the loop by throwing.
  using Poll = std::function<void(double)>;

  explicit Workers(int threads, Poll poll = {});

  int threads() const { return threads_; }

  // Calls body(0), body(1), ..., starting them in that order.
  void for_each(int64_t count, const std::function<void(int64_t)>& body);

  // The same, but no call is started once one has returned false. Returns how many were made.
  int64_t for_each_while(int64_t count, const std::function<bool(int64_t)>& body);

  // Covers [0, count) with ranges of at most `grain` items.
  void for_ranges(int64_t count, int64_t grain, const std::function<void(Range)>& body);

  // Divide and conquer. `split` works on a range and returns where its second part begins, or
  // its end if the range is done.
  void divide(Range whole, const std::function<int64_t(Range)>& split);

  // Long bodies call this now and then. It unwinds them if the loop was cancelled.
  void checkpoint() const {
    if (cancelled_.load(std::memory_order_relaxed)) throw Cancelled{};
  }

  // The same for serial work on the calling thread.
  void poll() const {
    if (poll_) poll_(0);
  }

  // For a serial loop of tiny steps, which calls this with each index.
  void poll_at(int64_t index) const {
    if (index % (1 << 20) == 0) poll();
  }

 private:
  struct Cancelled {};

  int threads_;
  Poll poll_;
  std::atomic<bool> cancelled_{false};
};

// How many rows of `width` numbers make a piece of work that is worth handing to a thread.
constexpr int64_t rows_per_task(int64_t width) { return divide_up(1 << 15, width); }

}  // namespace mstknn
