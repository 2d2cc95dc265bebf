// The numeric signals of one list, as signals/_numeric.py defines them.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "lists.h"

namespace rankview {

// Returns NaN, which means missing, for a value that is not finite.
inline double SignedLogarithm(double value) {
  if (!std::isfinite(value)) return std::numeric_limits<double>::quiet_NaN();
  return std::copysign(std::log1p(std::abs(value)), value);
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
      for (size_t column = 0; column < numbers; ++column) {
        const double unclipped = (row[column] - means[column]) * scales[column];
        const double z_score =
            std::isnan(unclipped) ? 0 : std::clamp(unclipped, -max_z_score, max_z_score);
        z_scores[document * numbers + column] = z_score;
        out.Row(document)[column] = z_score;
      }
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
