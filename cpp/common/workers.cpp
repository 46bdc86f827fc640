#include "common/workers.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

namespace mstknn {

Workers::Workers(int threads, Poll poll) : threads_(std::max(threads, 1)), poll_(std::move(poll)) {}

void Workers::for_each(int64_t count, const std::function<void(int64_t)>& body) {
  for_each_while(count, [&](int64_t item) { return body(item), true; });
}

int64_t Workers::for_each_while(int64_t count, const std::function<bool(int64_t)>& body) {
  std::atomic<int64_t> next{0};
  std::atomic<bool> wanted{true};
  std::mutex mutex;
  std::condition_variable finished;
  std::exception_ptr failure;
  size_t idle = 0;

  const auto guarded = [&](auto&& action) {
    try {
      action();
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (!failure) failure = std::current_exception();
      cancelled_ = true;
    }
  };
  const auto work = [&] {
    guarded([&] {
      for (int64_t item; wanted && !cancelled_ && (item = next++) < count;) {
        if (!body(item)) wanted = false;
      }
    });
    const std::lock_guard lock(mutex);
    ++idle;
    finished.notify_one();
  };

  std::vector<std::thread> pool;
  guarded([&] {
    while (std::ssize(pool) < std::min<int64_t>(threads_, count)) pool.emplace_back(work);
    std::unique_lock lock(mutex);
    const auto all_idle = [&] { return idle == pool.size(); };
    while (!finished.wait_for(lock, std::chrono::milliseconds(50), all_idle)) {
      lock.unlock();
      const int64_t done = std::clamp<int64_t>(next - std::ssize(pool), 0, count);
      if (poll_) poll_(double(done) / double(count));
      lock.lock();
    }
  });
  for (std::thread& thread : pool) thread.join();
  cancelled_ = false;
  if (failure) std::rethrow_exception(failure);
  return std::min<int64_t>(next, count);
}

void Workers::for_ranges(int64_t count, int64_t grain, const std::function<void(Range)>& body) {
  if (count <= grain) return body({0, count});
  for_each(divide_up(count, grain),
           [&](int64_t item) { body({item * grain, std::min(count, (item + 1) * grain)}); });
}

void Workers::divide(Range whole, const std::function<int64_t(Range)>& split) {
  // Breadth first until there is enough to share out, then depth first, which stays in cache.
  std::vector<Range> level{whole};
  while (!level.empty() && std::ssize(level) < (whole.size() < 8192 ? 2 : 8 * threads_)) {
    std::vector<int64_t> middles(level.size());
    for_each(std::ssize(level), [&](int64_t i) { middles[i] = split(level[i]); });
    std::vector<Range> parts;
    for (size_t i = 0; i < level.size(); ++i) {
      if (middles[i] == level[i].end) continue;
      parts.push_back({level[i].begin, middles[i]});
      parts.push_back({middles[i], level[i].end});
    }
    level = std::move(parts);
  }
  const std::function<void(Range)> descend = [&](Range range) {
    checkpoint();
    const int64_t middle = split(range);
    if (middle == range.end) return;
    descend({range.begin, middle});
    descend({middle, range.end});
  };
  for_each(std::ssize(level), [&](int64_t i) { descend(level[i]); });
}

}  // namespace mstknn
