#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace mstknn {

// For arrays that are read at random. It asks for huge pages, as NumPy does, without which
// translating addresses takes longer than fetching the data.
template <class T>
struct LargeAllocator : std::allocator<T> {
  template <class U>
  struct rebind {
    using other = LargeAllocator<U>;
  };

  T* allocate(size_t count) {
    T* items = std::allocator<T>::allocate(count);
#ifdef __linux__
    constexpr uintptr_t kHugePage = 2 << 20;
    const uintptr_t begin = (uintptr_t(items) + kHugePage - 1) / kHugePage * kHugePage;
    const uintptr_t end = uintptr_t(items + count) / kHugePage * kHugePage;
    if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
    return items;
  }
};

template <class T>
using LargeVector = std::vector<T, LargeAllocator<T>>;

}  // namespace mstknn
