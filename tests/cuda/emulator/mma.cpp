// mma.sync on signed bytes. Fragments are put together into whole matrices, element by element, by
// the layouts that the PTX manual gives for each shape, and the product is dealt out likewise.

#include "intrinsics.h"

namespace mstknn::gpu::ptx {
namespace {

struct Fragments {
  uint32_t a[4], b[2];
  int32_t d[4];
};

int8_t element(const uint32_t* registers, int i) { return int8_t(registers[i / 4] >> i % 4 * 8); }

template <int kM, int kK>
void multiply(void* const* lanes) {
  int8_t a[kM][kK], b[8][kK];
  for (int lane = 0; lane < emulator::kWarp; ++lane) {
    const auto& own = *static_cast<Fragments*>(lanes[lane]);
    const int group = lane >> 2, member = lane % 4;
    for (int i = 0; i < kM * kK / emulator::kWarp; ++i) {
      const bool lower = (i >= 4 && i < 8) || i >= 12;
      a[group + 8 * lower][4 * member + i % 4 + 16 * (i >= 8)] = element(own.a, i);
    }
    for (int i = 0; i < 8 * kK / emulator::kWarp; ++i) {
      b[group][4 * member + i % 4 + 16 * (i >= 4)] = element(own.b, i);
    }
  }
  for (int lane = 0; lane < emulator::kWarp; ++lane) {
    for (int i = 0; i < kM * 8 / emulator::kWarp; ++i) {
      const int row = (lane >> 2) + 8 * (i >= 2), column = 2 * (lane % 4) + i % 2;
      int32_t sum = 0;
      for (int k = 0; k < kK; ++k) sum += a[row][k] * b[column][k];
      static_cast<Fragments*>(lanes[lane])->d[i] += sum;
    }
  }
}

template <int kM, int kK, class Sums>
void mma(Sums& sums, Fragments fragments) {
  if (kM == 16 && !is_ampere_or_later()) emulator::fail("an instruction that sm_75 lacks");
  std::memcpy(fragments.d, sums, sizeof sums);
  emulator::sync_warp(~0u, emulator::Site::current(), &fragments, multiply<kM, kK>);
  std::memcpy(sums, fragments.d, sizeof sums);
}

}  // namespace

void mma_m8n8k16(int32_t (&d)[2], uint32_t a, uint32_t b) { mma<8, 16>(d, {{a}, {b}, {}}); }

void mma_m16n8k16(int32_t (&d)[2][2], uint32_t a0, uint32_t a1, uint32_t b) {
  mma<16, 16>(d, {{a0, a1}, {b}, {}});
}

void mma_m16n8k32(int32_t (&d)[2][2], uint32_t a0, uint32_t a1, uint32_t a2, uint32_t a3,
                  uint32_t b0, uint32_t b1) {
  mma<16, 32>(d, {{a0, a1, a2, a3}, {b0, b1}, {}});
}

}  // namespace mstknn::gpu::ptx
