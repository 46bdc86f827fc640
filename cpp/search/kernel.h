#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "common/workers.h"

namespace mstknn {

class Queries;
struct Tile;

// The search's inner loops, compiled for one instruction set. All kernels give the same lists.
struct Kernel {
  const char* name;
  // For kernels that multiply unsigned by signed bytes, and so want lanes offset by 128: what
  // cancels that offset, given the sums of a slice's two halves. Null for the others.
  int32_t (*bias)(int32_t first_half, int32_t second_half);
  // Offers every pair of nodes, one from each tile, to both lists. The tiles may be the same.
  void (*search_tiles)(Tile& first, Tile& second, bool absolute, const Workers& workers);
  // Offers each query every node that the bound of rows/search.h lets through.
  void (*scan)(std::deque<Queries>& cells, const Workers& workers);

  // A code's bias for each slice.
  void write_biases(const int8_t* code, int dims, int32_t* biases) const;
};

// Each is null where this processor cannot run it.
const Kernel* avx512_kernel();
const Kernel* avx2_kernel();
const Kernel* arm_kernel();
const Kernel* portable_kernel();

// The kernels that this processor can run, fastest first.
std::vector<const Kernel*> usable_kernels();

const Kernel& kernel_named(std::string_view name);

}  // namespace mstknn
