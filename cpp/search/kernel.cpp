#include "search/kernel.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "features/codes.h"

namespace mstknn {

void Kernel::write_biases(const int8_t* code, int dims, int32_t* biases) const {
  for (int begin = 0; begin < dims; begin += kSliceDims) {
    int32_t halves[2] = {0, 0};
    for (int i = begin; i < std::min(begin + kSliceDims, dims); i += kQuadDims) {
      halves[0] += code[i] + code[i + 1];
      halves[1] += code[i + 2] + code[i + 3];
    }
    *biases++ = bias ? bias(halves[0], halves[1]) : 0;
  }
}

std::vector<const Kernel*> usable_kernels() {
  std::vector kernels{avx512_kernel(), avx2_kernel(), arm_kernel(), portable_kernel()};
  std::erase(kernels, nullptr);
  return kernels;
}

const Kernel& kernel_named(std::string_view name) {
  for (const Kernel* kernel : usable_kernels()) {
    if (kernel->name == name) return *kernel;
  }
  throw std::invalid_argument("this processor cannot run the kernel " + std::string(name));
}

}  // namespace mstknn
