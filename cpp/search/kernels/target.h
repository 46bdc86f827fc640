#pragma once

// Each kernel's source file includes this, opens a region compiled for its instruction set,
// defines `Isa` there, and includes body.h. Headers that other files share come first, outside
// the region, so that the linker can never pick a copy of them that this processor cannot run.
//
// `Isa` provides:
//   kLanes                   int32 lanes in a register; Ints and Floats are such registers
//   kRows                    how many rows to multiply at once without spilling registers
//   multiply_add(sum, lanes, quad)   adds a quad's products to a slice's Sum, in any format
//   widen(sum)               turns a slice's sum into int32 lanes
//   negative(group)          the sign bits of a group's lanes
//   long_dot(left, right, samples)   optionally, a faster exact_dot
//   append(bits, names, out), offer(list, q, entry)   optionally, append_bits and offer without
//                            branches

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "search/kernel.h"
#include "search/rows/queries.h"
#include "search/tiles.h"

#if defined(MSTKNN_EMULATED_TARGET)  // tests supply the intrinsics in software
#define MSTKNN_BEGIN_TARGET(features)
#define MSTKNN_END_TARGET
#elif defined(__clang__)
#define MSTKNN_BEGIN_TARGET(features) \
  MSTKNN_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define MSTKNN_END_TARGET MSTKNN_PRAGMA(clang attribute pop)
#else
#define MSTKNN_BEGIN_TARGET(features) \
  MSTKNN_PRAGMA(GCC push_options) MSTKNN_PRAGMA(GCC target(features))
#define MSTKNN_END_TARGET MSTKNN_PRAGMA(GCC pop_options)
#endif
