#pragma once

// Average linkage without a matrix of distances. The mean correlation across two groups is the
// product of their mean vectors, so a group needs only that mean and its size.

#include <cstdint>
#include <span>
#include <vector>

#include "modules/units.h"

namespace mstknn::modules {

// Of n vectors, the i-th merge makes group n + i.
struct Merge {
  int32_t a, b;
  int32_t sign;       // -1 if b's members are negated to agree with a's
  int32_t size;       // of the new group
  double similarity;  // the mean correlation across a and b, after that
  double square;      // the squared length of the sum of the new group's unit vectors
};

// All n - 1 merges, the most similar first. A group looks for its partner only among those that
// its members list as neighbours, unless none is left or at most `exact_below` groups are.
std::vector<Merge> link(Units vectors, Shortlists neighbours, bool absolute, int64_t exact_below,
                        const Workers& workers);

// Picks the disjoint groups whose gains, one for each merge, have the largest sum. Writes each
// vector's group, or -1, and its sign there.
void best_groups(std::span<const Merge> merges, const double* gains, int32_t* labels, float* signs);

}  // namespace mstknn::modules
