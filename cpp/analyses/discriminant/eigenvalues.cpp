#include "analyses/discriminant/eigenvalues.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace mstknn::discriminant {
namespace {

constexpr int kQuads = 2, kLanes = 4 * kQuads;  // Two chains hide the latency of a division.
constexpr int kMostSweepsPerRow = 30;           // As in LAPACK; under 2 are usual.

// A -= v w' + w v', and then product = A u, over the first `quads` rows of tiles.
MSTKNN_WITH_AVX2 void update_and_multiply(Symmetric& matrix, int64_t quads,
                                          const Quad* __restrict v, const Quad* __restrict w,
                                          const Quad* __restrict u, Quad* __restrict product) {
  for (int64_t down = 0; down < quads; ++down) {
    Quad* __restrict tile = &matrix.at(4 * down, 0);
    Quad row_v[4], row_w[4], row_u[4], sums[4] = {};
    for (int row = 0; row < 4; ++row) {
      row_v[row] = v[down][row] - Quad{};
      row_w[row] = w[down][row] - Quad{};
      row_u[row] = u[down][row] - Quad{};
    }
    for (int64_t across = 0; across < down; ++across, tile += 4) {
      Quad mirrored = product[across];
      for (int row = 0; row < 4; ++row) {
        const Quad entries = tile[row] - (row_v[row] * w[across] + row_w[row] * v[across]);
        tile[row] = entries;
        sums[row] += entries * u[across];
        mirrored += entries * row_u[row];
      }
      product[across] = mirrored;
    }
    for (int row = 0; row < 4; ++row) {
      tile[row] -= row_v[row] * w[down] + row_w[row] * v[down];
      sums[row] += tile[row] * u[down];
    }
    product[down] = Quad{sum(sums[0]), sum(sums[1]), sum(sums[2]), sum(sums[3])};
  }
}

// One root-free QR step (Pal, Walker and Kahan) on rows 0 to `last` of every lane. The shift is
// explicit, so the step is also right across the zeros that part a matrix into blocks.
MSTKNN_WITH_AVX2 void sweep(Quad* __restrict diagonal, Quad* __restrict squares, const Quad* shift,
                            int64_t last, double negligible) {
  const Quad zero = {}, one = zero + 1;
  Quad cosine[kQuads], sine[kQuads], gamma[kQuads], pivot[kQuads];  // All squared, but gamma.
  for (int q = 0; q < kQuads; ++q) {
    cosine[q] = one, sine[q] = zero;
    gamma[q] = diagonal[q] - shift[q];
    pivot[q] = gamma[q] * gamma[q];
  }
  for (int64_t row = 0; row < last; ++row) {
    for (int q = 0; q < kQuads; ++q) {
      const int64_t here = kQuads * row + q, next = here + kQuads;
      const Quad link = squares[next], length = pivot[q] + link, above = sine[q] * length;
      squares[here] = above > negligible ? above : zero;
      const Quad inverse = 1 / length, secant = link > 0 ? length / pivot[q] : one;
      const Quad if_singular = cosine[q] * link, old_gamma = gamma[q];
      cosine[q] = link > 0 ? pivot[q] * inverse : one;
      sine[q] = link > 0 ? link * inverse : zero;
      gamma[q] = cosine[q] * (diagonal[next] - shift[q]) - sine[q] * old_gamma;
      diagonal[here] = old_gamma + (diagonal[next] - gamma[q]);
      pivot[q] = cosine[q] > 1e-200 ? gamma[q] * gamma[q] * secant : if_singular;
    }
  }
  for (int q = 0; q < kQuads; ++q) {
    const Quad above = sine[q] * pivot[q];
    squares[kQuads * last + q] = above > negligible ? above : zero;
    diagonal[kQuads * last + q] = shift[q] + gamma[q];
  }
}

// The eigenvalue of [upper, b; b, lower] that is nearer to `lower`.
double wilkinson_shift(double upper, double lower, double b_squared) {
  const double half = (upper - lower) / 2;
  return lower - b_squared / (half + std::copysign(std::sqrt(half * half + b_squared), half));
}

void diagonalise_lanes(std::span<Tridiagonal> lanes, double negligible) {
  int64_t rows = 1, last[kLanes] = {};
  for (const Tridiagonal& lane : lanes) rows = std::max<int64_t>(rows, std::ssize(lane.diagonal));
  Quads diagonal(kLanes * rows), squares(kLanes * rows), shift(kLanes);
  for (int lane = 0; lane < std::ssize(lanes); ++lane) {
    for (int64_t row = 0; row < std::ssize(lanes[lane].diagonal); last[lane] = row++) {
      diagonal.number(kLanes * row + lane) = lanes[lane].diagonal[row];
      squares.number(kLanes * row + lane) = lanes[lane].squares[row];
    }
  }
  for (int64_t sweeps = 0;; ++sweeps) {
    for (int lane = 0; lane < kLanes; ++lane) {
      while (last[lane] > 0 && squares.number(kLanes * last[lane] + lane) == 0) --last[lane];
      if (last[lane] == 0) continue;
      const int64_t end = kLanes * last[lane] + lane;
      shift.number(lane) =
          wilkinson_shift(diagonal.number(end - kLanes), diagonal.number(end), squares.number(end));
    }
    const int64_t lowest = std::ranges::max(last);
    if (lowest == 0) break;
    if (sweeps > kMostSweepsPerRow * rows) throw std::runtime_error("eigenvalues did not converge");
    sweep(&diagonal[0], &squares[0], &shift[0], lowest, negligible);
  }
  for (int lane = 0; lane < std::ssize(lanes); ++lane) {
    std::vector<double>& values = lanes[lane].diagonal;
    for (size_t row = 0; row < values.size(); ++row) {
      values[row] = diagonal.number(kLanes * row + lane);
    }
    std::ranges::sort(values);
  }
}

MSTKNN_WITH_AVX2 void reduce(Symmetric& matrix, int64_t size, double negligible, double* diagonal,
                             double* squares) {
  // The reflection I - u u' clears a row. Its update of the rest, by v and w, waits for the next.
  Quads u(size), v(size), w(size), product(size);
  for (int64_t row = size - 1; row >= 0; --row) {
    const int64_t quads = row / 4 + 1;
    const double row_v = v.number(row), row_w = w.number(row);
    for (int64_t q = 0; q < quads; ++q) u[q] = matrix.at(row, q) - (row_v * w[q] + row_w * v[q]);
    diagonal[row] = u.number(row);
    for (int64_t column = row; column < 4 * quads; ++column) u.number(column) = 0;

    Quad total = {};
    for (int64_t q = 0; q < quads; ++q) total += u[q] * u[q];
    squares[row] = sum(total) > negligible ? sum(total) : 0;
    double scale = 0;
    if (squares[row] > 0) {
      const double norm = std::copysign(std::sqrt(squares[row]), u.number(row - 1));
      u.number(row - 1) += norm;
      scale = 1 / std::sqrt(norm * u.number(row - 1));
    }
    for (int64_t q = 0; q < quads; ++q) u[q] *= scale;

    const int64_t left = divide_up(row, 4);
    update_and_multiply(matrix, left, &v[0], &w[0], &u[0], &product[0]);
    total = Quad{};
    for (int64_t q = 0; q < left; ++q) total += u[q] * product[q];
    for (int64_t q = 0; q < left; ++q) w[q] = product[q] - sum(total) / 2 * u[q];
    std::swap(u, v);
  }
}

}  // namespace

void append_reduced(Symmetric& matrix, int64_t size, double negligible, Tridiagonal& out) {
  const size_t start = out.diagonal.size();
  out.diagonal.resize(start + size);
  out.squares.resize(start + size);
  reduce(matrix, size, negligible, &out.diagonal[start], &out.squares[start]);
}

void diagonalise(std::span<Tridiagonal> matrices, double negligible) {
  for (size_t start = 0; start < matrices.size(); start += kLanes) {
    const size_t count = std::min<size_t>(kLanes, matrices.size() - start);
    diagonalise_lanes(matrices.subspan(start, count), negligible);
  }
}

}  // namespace mstknn::discriminant
