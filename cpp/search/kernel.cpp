#include "search/kernel.h"

#include <stdexcept>
#include <string>

namespace mstknn {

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
