// A kernel's threads, as fibers. Each runs alone until it has to wait for others, and a warp runs
// alone until it reaches a barrier, so a missing barrier gives wrong answers instead of luck. The
// order is reversed from one thread block to the next.
//
// Fibers start through ucontext, and then switch by the compiler's own long jumps, which need no
// system call. This file is not instrumented, so the sanitizers leave those jumps alone.

#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

#include "intrinsics.h"

namespace emulator {
namespace {

constexpr int kMostThreads = 1024, kStackBytes = 128 << 10;

enum class State { kAtWarp, kAtBlock, kDone };

struct Fiber {
  void* resume[5];
  std::unique_ptr<char[]> stack;
  State state;
  Site site;
  void* data;
  void (*combine)(void* const*);
  bool yes;
};

Fiber fibers[kMostThreads], scheduler;
const std::function<void()>* kernel;
bool reversed;

// `noipa` stops callers from assuming that these leave some registers alone.
[[gnu::noipa]] void jump(Fiber& to) { __builtin_longjmp(to.resume, 1); }

[[gnu::noipa]] void transfer(Fiber& from, Fiber& to) {
  if (__builtin_setjmp(from.resume) == 0) jump(to);
}

void wait(State state) {
  fibers[threadIdx.x].state = state;
  transfer(fibers[threadIdx.x], scheduler);
}

void serve() {
  for (;;) {
    wait(State::kDone);
    (*kernel)();
  }
}

[[gnu::noipa]] void create(unsigned thread) {
  static ucontext_t context;
  fibers[thread].stack.reset(new char[kStackBytes]);
  getcontext(&context);
  context.uc_stack = {};
  context.uc_stack.ss_sp = fibers[thread].stack.get();
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, serve, 0);
  threadIdx.x = thread;
  if (__builtin_setjmp(scheduler.resume) == 0) setcontext(&context);
}

bool together(const Fiber& a, const Fiber& b) {
  return a.state == b.state &&
         (a.state == State::kDone ||
          (a.site.line() == b.site.line() && a.site.file_name() == b.site.file_name()));
}

// Until the warp ends or reaches a barrier.
void run_warp(unsigned first) {
  Fiber* lanes = fibers + first;
  for (;;) {
    for (int i = 0; i < kWarp; ++i) {
      threadIdx.x = first + (reversed ? kWarp - 1 - i : i);
      transfer(scheduler, fibers[threadIdx.x]);
    }
    void* data[kWarp];
    for (int i = 0; i < kWarp; ++i) {
      if (!together(lanes[i], lanes[0])) fail("the lanes of a warp wait at different places");
      data[i] = lanes[i].data;
    }
    if (lanes[0].state != State::kAtWarp) return;
    lanes[0].combine(data);
  }
}

void run_block(unsigned threads) {
  do {
    for (unsigned i = 0; i < threads; i += kWarp) run_warp(reversed ? threads - kWarp - i : i);
    bool any = false;
    for (unsigned i = 0; i < threads; ++i) {
      if (!together(fibers[i], fibers[0])) fail("the warps of a block wait at different places");
      any |= fibers[i].yes;
    }
    for (unsigned i = 0; i < threads; ++i) fibers[i].yes = any;
    order_block();
  } while (fibers[0].state != State::kDone);
}

}  // namespace

void fail(const char* fault) {
  std::fprintf(stderr, "emulator: %s (block %u, thread %u)\n", fault, blockIdx.x, threadIdx.x);
  std::_Exit(70);
}

void run(unsigned blocks, unsigned block_threads, const std::function<void()>& thread) {
  if (block_threads % kWarp != 0) fail("a thread block with part of a warp");
  for (unsigned i = 0; i < block_threads; ++i) {
    if (!fibers[i].stack) create(i);
  }
  kernel = &thread;
  blockDim.x = block_threads;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    reversed = !reversed;
    start_block();
    run_block(block_threads);
  }
}

void sync_warp(uint32_t mask, Site site, void* data, void (*combine)(void* const*)) {
  if (mask != ~0u) fail("a mask that leaves lanes out");
  Fiber& self = fibers[threadIdx.x];
  self.site = site;
  self.data = data;
  self.combine = combine;
  wait(State::kAtWarp);
}

bool sync_block(Site site, bool yes) {
  Fiber& self = fibers[threadIdx.x];
  self.site = site;
  self.yes = yes;
  wait(State::kAtBlock);
  return self.yes;
}

}  // namespace emulator
