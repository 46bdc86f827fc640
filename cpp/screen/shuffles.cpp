#include "screen/shuffles.h"

#include <algorithm>
#include <cmath>

#include "screen/statistic.h"

namespace mstknn {

Shuffles::Shuffles(const double* values, int32_t shuffles, int32_t samples)
    : rows(values),
      count(shuffles),
      padded_count(int32_t(divide_up(count, kPanel) * kPanel)),
      squares(count),
      dims(int32_t(divide_up(samples, 64) * 64)),
      codes(int64_t(padded_count) * dims),
      panels(codes.size()),
      totals(padded_count) {
  double peak = 0;
  for (int64_t s = 0; s < count; ++s) {
    const double* row = rows + s * samples;
    squares[s] = dot(row, row, samples);
    const auto [least, most] = std::minmax_element(row, row + samples);
    peak = std::max(peak, std::max(-*least, *most) / std::sqrt(squares[s]));
  }
  coding.largest = float(std::min(127, int(std::sqrt(INT32_MAX / 2 / samples))));
  if (count > 0) coding.scale = float(coding.largest / peak);
  for (int64_t s = 0; s < count; ++s) {
    const double factor = coding.scale / std::sqrt(squares[s]);
    int8_t* in_panel = &panels[s / kPanel * kPanel * dims + s % kPanel * 4];
    double missed = 0;
    for (int i = 0; i < samples; ++i) {
      const double value = rows[s * samples + i] * factor, code = round_even(value);
      codes[s * dims + i] = in_panel[i / 4 * kPanel * 4 + i % 4] = int8_t(code);
      totals[s] += int32_t(code);
      missed += (value - code) * (value - code);
    }
    coding.residual = std::max(coding.residual, float(std::sqrt(missed) / coding.scale));
  }
}

}  // namespace mstknn
