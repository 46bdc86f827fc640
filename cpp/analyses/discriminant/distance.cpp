// The squared distance is the integral of a squared sum of Lorentzians, and so a double sum of the
// closed form J(a, b) for the peaks at a and at b. Each peak's logarithm and arctangent are
// taken once, which leaves one division for each pair.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "analyses/discriminant/networks.h"
#include "analyses/discriminant/quad.h"

namespace mstknn::discriminant {
namespace {

constexpr double kSameFrequency = 1e-11;  // Rounding leaves eigenvalues within about 1e-13.
// In widths. Below this gap, the mean slope of the logarithm replaces its difference quotient.
// There, the errors of both are about 1e-11 of J.
constexpr double kClose = 1e-5;

// The peaks of a spectral density. Repeated frequencies are one higher peak.
struct Peaks {
  int64_t count = 0;
  Quads place, height, area, logarithm, slope;

  explicit Peaks(int64_t most)
      : place(most), height(most), area(most), logarithm(most), slope(most) {}

  void add(std::span<const double> spectrum, double width, double sign) {
    const int64_t first = count;
    double total_area = 0;
    for (const double w : spectrum) {
      if (count == first || w - place.number(count - 1) > kSameFrequency) {
        place.number(count) = w;
        area.number(count) = std::numbers::pi / 2 + std::atan(w / width);
        logarithm.number(count) = width * std::log(w * w + width * width);
        slope.number(count++) = width * w / (w * w + width * width);
      }
      height.number(count - 1) += 1;
      total_area += area.number(count - 1);
    }
    for (int64_t i = first; i < count; ++i) height.number(i) *= sign / total_area;
  }
};

MSTKNN_WITH_AVX2 double squared_norm(const Peaks& peaks, double width) {
  const Quad one = Quad{} + 1;
  const double close = std::pow(kClose * width, 2), floor = 4 * width * width;
  double total = 0;
  for (int64_t i = 0; i < peaks.count; ++i) {
    const double place = peaks.place.number(i), area = peaks.area.number(i);
    const double logarithm = peaks.logarithm.number(i), slope = peaks.slope.number(i);
    Quad row = {};
    for (int64_t q = 0; q <= i / 4; ++q) {
      const Quad gap = place - peaks.place[q], square = gap * gap;
      const Quad run = square > close ? gap : one;
      const Quad rise = square > close ? logarithm - peaks.logarithm[q] : slope + peaks.slope[q];
      if (q == i / 4) row *= 2;  // Earlier quads stand for their mirror images too.
      row += peaks.height[q] * ((area + peaks.area[q]) * run + rise) / ((square + floor) * run);
    }
    total += peaks.height.number(i) * sum(row);
  }
  return width * total;
}

}  // namespace

double spectral_distance(std::span<const double> a, std::span<const double> b, double width) {
  const auto same = [](double x, double y) { return std::abs(x - y) <= kSameFrequency; };
  if (std::ranges::equal(a, b, same)) return 0;
  Peaks difference(a.size() + b.size());
  difference.add(a, width, 1);
  difference.add(b, width, -1);
  return std::sqrt(std::max(squared_norm(difference, width), 0.0));
}

}  // namespace mstknn::discriminant
