// Z-scores and ranks among the documents of one list, as signals/_numeric.py defines them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace rankview {

// Some columns of a wider matrix, with a row for each document of one list.
template <typename T>
struct Block {
  T* first;
  size_t documents;
  size_t columns;
  size_t stride;

  T* Row(size_t document) const { return first + document * stride; }
  Block Columns(size_t start, size_t count) const {
    return {first + start, documents, count, stride};
  }
};

inline void ListZScores(Block<const double> values, double variance_floor, Block<float> out) {
  std::vector<double> means(values.columns), scales(values.columns);
  for (size_t document = 0; document < values.documents; ++document) {
    const double* row = values.Row(document);
    for (size_t column = 0; column < values.columns; ++column) means[column] += row[column];
  }
  for (double& mean : means) mean /= values.documents;

  for (size_t document = 0; document < values.documents; ++document) {
    const double* row = values.Row(document);
    for (size_t column = 0; column < values.columns; ++column) {
      const double deviation = row[column] - means[column];
      scales[column] += deviation * deviation;
    }
  }
  for (double& scale : scales) scale = 1 / std::sqrt(scale / values.documents + variance_floor);

  for (size_t document = 0; document < values.documents; ++document) {
    const double* row = values.Row(document);
    for (size_t column = 0; column < values.columns; ++column) {
      out.Row(document)[column] = (row[column] - means[column]) * scales[column];
    }
  }
}

// Up to this many documents, comparing every pair in vector registers is quicker than sorting.
constexpr size_t kShortList = 256;

// Where the loader can choose between versions of a function, it gets one for AVX2 as well.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define RANKVIEW_ALSO_AVX2 __attribute__((target_clones("avx2", "default")))
#else
#define RANKVIEW_ALSO_AVX2
#endif

// Sets each key's lead: how many keys are lower, less how many are higher.
RANKVIEW_ALSO_AVX2 static void LeadsByComparing(const std::vector<int32_t>& keys,
                                                std::vector<int32_t>& leads) {
  constexpr size_t kGroup = 32;  // These keys and their leads stay in registers.
  for (size_t start = 0; start < keys.size(); start += kGroup) {
    const size_t count = std::min(kGroup, keys.size() - start);
    int32_t group_keys[kGroup] = {};
    int32_t group_leads[kGroup] = {};
    std::copy_n(&keys[start], count, group_keys);
    for (const int32_t other : keys) {
      for (size_t place = 0; place < kGroup; ++place) {
        group_leads[place] += (other < group_keys[place]) - (other > group_keys[place]);
      }
    }
    std::copy_n(group_leads, count, &leads[start]);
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
inline void ListRanks(Block<const double> z_scores, double steps, double scale, Block<float> out) {
  const size_t documents = z_scores.documents;
  std::vector<int32_t> keys(documents), leads(documents);
  // Half the lead is the distance from the middle rank.
  const double rank_of_lead = scale / 2 / documents;
  for (size_t column = 0; column < z_scores.columns; ++column) {
    for (size_t document = 0; document < documents; ++document) {
      keys[document] = std::lrint(z_scores.Row(document)[column] * steps);
    }
    if (documents <= kShortList) {
      LeadsByComparing(keys, leads);
    } else {
      LeadsBySorting(keys, leads);
    }
    for (size_t document = 0; document < documents; ++document) {
      out.Row(document)[column] = leads[document] * rank_of_lead;
    }
  }
}

}  // namespace rankview
