#pragma once

// The innermost loops of modules, for each instruction set. All give the same whole numbers.

#include <cstdint>
#include <span>

namespace mstknn::modules {

constexpr int kPanelRows = 4, kPanelColumns = 64;

// Two consecutive entries of each of kPanelColumns vectors. A panel has width / 2 of these.
struct alignas(64) PanelLine {
  int16_t pairs[kPanelColumns][2];
};

struct Products {
  // Of each of kPanelRows vectors with each vector of a panel. Null where that is no faster.
  void (*with_panel)(const int16_t* const* vectors, const PanelLine* panel, int32_t width,
                     int32_t (*products)[kPanelColumns]);
  // Of one vector with `count` others, wherever those lie.
  void (*with_each)(const int16_t* vector, const int16_t* const* others, int64_t count,
                    int32_t width, int32_t* products);
};

// Those that this processor can run, fastest first.
std::span<const Products> usable_products();

}  // namespace mstknn::modules
