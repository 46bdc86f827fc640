// Prints how many billion int8 multiply-adds a second one core does when it has nothing to load:
// the ceiling for the search's inner loop. Build with -march=native.

#include <immintrin.h>

#include <chrono>
#include <cstdio>

int main() {
  constexpr long kSteps = 200'000'000, kSums = 12;
#ifdef __AVX512VNNI__
  __m512i sums[kSums] = {}, bytes = _mm512_set1_epi8(1);
  const auto step = [&](__m512i sum) { return _mm512_dpbusd_epi32(sum, bytes, bytes); };
#else
  __m256i sums[kSums] = {}, bytes = _mm256_set1_epi8(1);
  const auto step = [&](__m256i sum) {
    asm volatile("" : "+x"(bytes));  // so that the product is not hoisted
    return _mm256_add_epi16(sum, _mm256_maddubs_epi16(bytes, bytes));
  };
#endif
  const auto start = std::chrono::steady_clock::now();
  for (long i = 0; i < kSteps; ++i) {
#pragma GCC unroll 12
    for (auto& sum : sums) {
      sum = step(sum);
      asm volatile("" : "+x"(sum));
    }
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::printf("%f\n", double(kSteps * kSums * sizeof bytes) / seconds.count() / 1e9);
}
