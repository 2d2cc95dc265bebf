// The numeric signals of one list, as signals/_numeric.py defines them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "lists.h"

namespace rankview {

template <typename To, typename From>
inline __attribute__((always_inline)) To BitCast(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// Returns log(1 + size) to within a few units of the last place. The C library's takes one value at
// a time, and ten times as long. This has no branch, and gives the same on every processor.
inline __attribute__((always_inline)) double Log1p(double size) {
  constexpr uint64_t kRootOfHalf = 0x3fe6a09e667f3bcd, kTwoTo52 = 0x4330000000000000;
  constexpr double kLog2 = 0.6931471805599453;
  // 1 + size is 2^power times a mantissa between the root of a half and the root of 2.
  const uint64_t bits = BitCast<uint64_t>(1 + size);
  const uint64_t exponent = (bits - kRootOfHalf) >> 52;
  const double power = BitCast<double>(kTwoTo52 | exponent) - 0x1p52;
  const double mantissa = BitCast<double>(bits - (exponent << 52));
  const double excess = power == 0 ? size : mantissa - 1;  // Adding 1 rounds a small size.
  // The mantissa's logarithm is 2 * (x + x^3 / 3 + x^5 / 5 + ...), and x is under 0.172.
  const double x = excess / (2 + excess);
  double series = 0;
#pragma GCC unroll 11
  for (int odd = 21; odd > 0; odd -= 2) series = series * (x * x) + 2.0 / odd;
  return power * kLog2 + x * series;
}

// A value that is not finite becomes NaN, which means missing.
RANKVIEW_CLONED void TakeSignedLogarithms(double* values, size_t count) {
  for (size_t index = 0; index < count; ++index) {
    const double size = std::abs(values[index]);
    const double logarithm = std::copysign(Log1p(size), values[index]);
    values[index] = logarithm + (size - size);
  }
}

RANKVIEW_CLONED void TakeZScores(const double* logarithms, const double* means,
                                 const double* scales, size_t count, double limit,
                                 double* __restrict z_scores, float* __restrict rounded) {
  for (size_t column = 0; column < count; ++column) {
    const double unclipped = (logarithms[column] - means[column]) * scales[column];
    const double known = unclipped == unclipped ? unclipped : 0;
    const double raised = known < -limit ? -limit : known;
    rounded[column] = z_scores[column] = raised > limit ? limit : raised;
  }
}

struct NumericSignals {
  std::vector<double> means;
  std::vector<double> scales;
  size_t compared;
  std::vector<size_t> marked;
  std::vector<float> marks;  // What each marked number gets where it is missing.
  double max_z_score;
  double variance_floor;
  double rank_steps;
  double rank_scale;

  size_t Width() const { return means.size() + 2 * compared + marked.size(); }

  void Compute(Block<const double> logarithms, Block<float> out) const {
    const size_t numbers = means.size();
    std::vector<double> z_scores(logarithms.documents * numbers);
    for (size_t document = 0; document < logarithms.documents; ++document) {
      const double* row = logarithms.Row(document);
      TakeZScores(row, means.data(), scales.data(), numbers, max_z_score,
                  z_scores.data() + document * numbers, out.Row(document));
      float* row_marks = out.Row(document) + numbers + 2 * compared;
      for (size_t mark = 0; mark < marked.size(); ++mark) {
        row_marks[mark] = std::isnan(row[marked[mark]]) ? marks[mark] : 0;
      }
    }
    const Block<const double> to_compare{z_scores.data(), logarithms.documents, compared, numbers};
    ListZScores(to_compare, variance_floor, out.Columns(numbers, compared));
    ListRanks(to_compare, rank_steps, rank_scale, out.Columns(numbers + compared, compared));
  }
};

}  // namespace rankview
