// Z-scores and ranks among the documents of one list, as signals/_numeric.py defines them.
// Each function reads and writes `[documents, columns]`, row after row.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace rankview {

inline void ListZScores(const double* values, size_t documents, size_t columns,
                        double variance_floor, float* out) {
  std::vector<double> means(columns), scales(columns);
  for (size_t document = 0; document < documents; ++document) {
    const double* row = values + document * columns;
    for (size_t column = 0; column < columns; ++column) means[column] += row[column];
  }
  for (double& mean : means) mean /= documents;

  for (size_t document = 0; document < documents; ++document) {
    const double* row = values + document * columns;
    for (size_t column = 0; column < columns; ++column) {
      const double deviation = row[column] - means[column];
      scales[column] += deviation * deviation;
    }
  }
  for (double& scale : scales) scale = 1 / std::sqrt(scale / documents + variance_floor);

  for (size_t document = 0; document < documents; ++document) {
    const size_t start = document * columns;
    for (size_t column = 0; column < columns; ++column) {
      out[start + column] = (values[start + column] - means[column]) * scales[column];
    }
  }
}

// Up to this many documents, comparing every pair in vector registers is quicker than sorting.
constexpr size_t kShortList = 256;

// Sets each key's lead: how many keys are lower, less how many are higher.
inline void LeadsByComparing(const std::vector<int32_t>& keys, std::vector<int32_t>& leads) {
  for (size_t document = 0; document < keys.size(); ++document) {
    const int32_t key = keys[document];
    int32_t lead = 0;
    for (const int32_t other : keys) lead += (other < key) - (other > key);
    leads[document] = lead;
  }
}

inline void LeadsBySorting(const std::vector<int32_t>& keys, std::vector<int32_t>& leads) {
  const int32_t count = keys.size();
  std::vector<std::pair<int32_t, int32_t>> ordered(count);  // Each key with its document.
  for (int32_t document = 0; document < count; ++document) {
    ordered[document] = {keys[document], document};
  }
  std::sort(ordered.begin(), ordered.end());
  int32_t tie_start = 0;
  while (tie_start < count) {
    int32_t tie_end = tie_start;
    while (tie_end < count && ordered[tie_end].first == ordered[tie_start].first) ++tie_end;
    for (int32_t place = tie_start; place < tie_end; ++place) {
      leads[ordered[place].second] = tie_start - (count - tie_end);
    }
    tie_start = tie_end;
  }
}

// The z-scores are within ±6, so that in `steps` they fit an int32.
inline void ListRanks(const double* z_scores, size_t documents, size_t columns, double steps,
                      double scale, float* out) {
  std::vector<int32_t> keys(documents), leads(documents);
  for (size_t column = 0; column < columns; ++column) {
    for (size_t document = 0; document < documents; ++document) {
      keys[document] = std::lrint(z_scores[document * columns + column] * steps);
    }
    if (documents <= kShortList) {
      LeadsByComparing(keys, leads);
    } else {
      LeadsBySorting(keys, leads);
    }
    for (size_t document = 0; document < documents; ++document) {
      // Half the lead is the distance from the middle rank.
      out[document * columns + column] = leads[document] / 2.0 / documents * scale;
    }
  }
}

}  // namespace rankview
