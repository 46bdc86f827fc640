#pragma once

// The distance, the order of neighbours, and the lists that hold them: one definition of each,
// for every back end.

#include <cmath>
#include <cstdint>
#include <cstring>

#include "common/shared.h"
#include "features/codes.h"
#include "features/vectors.h"

namespace mstknn {

// 1 - r, or 1 - |r| if `absolute`, floored at 0 and rounded to float32.
MSTKNN_SHARED float distance(double dot, double left_square, double right_square, bool absolute) {
  const double r = correlation(dot, left_square, right_square);
  const double gap = 1 - (absolute ? fabs(r) : r);
  return float(gap > 0 ? gap : 0);
}

// A list entry: the distance's bits above the neighbour's id. Distances are never negative, so
// comparing entries as integers orders them by (distance, id).
using Entry = uint64_t;
constexpr Entry kEmptyEntry = 0x7F800000'FFFFFFFF;  // infinitely far, with id -1

MSTKNN_SHARED Entry make_entry(float distance, int32_t id) {
  uint32_t bits;
  memcpy(&bits, &distance, sizeof bits);
  return Entry(bits) << 32 | uint32_t(id);
}

MSTKNN_SHARED float entry_distance(Entry entry) {
  const auto bits = uint32_t(entry >> 32);
  float distance;
  memcpy(&distance, &bits, sizeof bits);
  return distance;
}

MSTKNN_SHARED int32_t entry_id(Entry entry) { return int32_t(uint32_t(entry)); }

// Puts an entry in its place in a sorted list of q, unless it is too far or already there.
// Offering twice is harmless, so work can be repeated after a crash. True if the list changed.
template <class List>
MSTKNN_SHARED bool offer(List list, int q, Entry entry) {
  if (entry >= list[q - 1]) return false;
  const Entry dropped = list[q - 1];
  int place = q - 1;
  for (; place > 0 && list[place - 1] > entry; --place) list[place] = list[place - 1];
  if (place > 0 && list[place - 1] == entry) {
    for (; place < q - 1; ++place) list[place] = list[place + 1];
    list[q - 1] = dropped;
    return false;
  }
  list[place] = entry;
  return true;
}

// A node's *search radius*: no node whose code is strictly farther than this from its code can
// enter a list that ends with `last`, not even by a tie. `residuals` bounds the sum of the two
// residuals.
MSTKNN_SHARED float search_radius_of(Entry last, float residuals, const CodeShape& shape) {
  // 1 - r is off by less than 1e-15 before it is rounded, which shows under a large zoom.
  const float chord = shape.zoom * sqrtf(2 * (entry_distance(last) + 1e-15f));
  return shape.scale * (chord < 2 ? chord : 2) + residuals + shape.rounding_slack();
}

// The lists of a block's nodes, in the block's order.
struct Lists {
  Entry* entries;  // (nodes, q), each row sorted
  int32_t q;

  MSTKNN_SHARED Entry* of(int64_t node) const { return entries + node * q; }
  MSTKNN_SHARED Entry last(int64_t node) const { return of(node)[q - 1]; }
};

}  // namespace mstknn
