// Watches shared memory, and fails on a read of what no thread has written, or if two threads touch
// a byte, one of them writing, with no barrier in between. Votes and shuffles are no barriers.
//
// AddressSanitizer calls a function before each load and store of kernels.cu, and the linker sends
// those calls here. That file's only variables that start as zeros are its shared ones.

#include <vector>

#include "intrinsics.h"

extern char __bss_start[] __attribute__((visibility("hidden")));
extern char _end[] __attribute__((visibility("hidden")));

namespace emulator {
namespace {

constexpr int kSeveralLanes = -1, kSeveralWarps = -1;

struct Touch {
  uint64_t time = 0;
  int warp = 0, thread = 0;
};

struct Byte {
  Touch write, read;
};

uint64_t now = 1, block_start, block_barrier, warp_barriers[kWarp];

bool is_unordered(const Touch& earlier) {
  const int thread = int(threadIdx.x), warp = thread / kWarp;
  if (earlier.time < block_barrier || earlier.thread == thread) return false;
  return earlier.warp != warp || earlier.time >= warp_barriers[warp];
}

[[gnu::noinline]] void touch_shared(size_t first, size_t count, bool writes) {
  static std::vector<Byte> bytes(_end - __bss_start);
  const Touch own{now, int(threadIdx.x / kWarp), int(threadIdx.x)};
  for (Byte* byte = &bytes[first]; count > 0; --count, ++byte) {
    if (is_unordered(byte->write) || (writes && is_unordered(byte->read))) {
      fail("two threads use shared memory with no barrier in between");
    }
    if (writes) {
      byte->write = own;
    } else if (byte->write.time < block_start) {
      fail("a read of shared memory that has not been written");
    } else if (is_unordered(byte->read)) {
      byte->read = {now, byte->read.warp == own.warp ? own.warp : kSeveralWarps, kSeveralLanes};
    } else {
      byte->read = own;
    }
  }
}

void touch(const char* address, size_t count, bool writes) {
  if (address >= __bss_start && address < _end) touch_shared(address - __bss_start, count, writes);
}

}  // namespace

void start_block() { block_start = block_barrier = ++now; }
void order_block() { block_barrier = ++now; }
void order_warp() { warp_barriers[threadIdx.x / kWarp] = ++now; }

}  // namespace emulator

#define WATCH(name, bytes, writes)                             \
  extern "C" void __real___asan_##name##bytes(char*);          \
  extern "C" void __wrap___asan_##name##bytes(char* address) { \
    emulator::touch(address, bytes, writes);                   \
    __real___asan_##name##bytes(address);                      \
  }
#define WATCH_BOTH(bytes) WATCH(load, bytes, false) WATCH(store, bytes, true)

WATCH_BOTH(1)
WATCH_BOTH(2)
WATCH_BOTH(4)
WATCH_BOTH(8)
WATCH_BOTH(16)

#define WATCH_ANY_SIZE(name, writes)                                     \
  extern "C" void __real___asan_##name##N(char*, size_t);                \
  extern "C" void __wrap___asan_##name##N(char* address, size_t bytes) { \
    emulator::touch(address, bytes, writes);                             \
    __real___asan_##name##N(address, bytes);                             \
  }

WATCH_ANY_SIZE(load, false)
WATCH_ANY_SIZE(store, true)
