// Z-scores and ranks among the documents of one list, as signals/_numeric.py defines them.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

// Where the loader can choose between versions of a function, it gets one for AVX2 as well.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define RANKVIEW_CLONED __attribute__((target_clones("avx2", "default"))) static
#else
#define RANKVIEW_CLONED inline
#endif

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

RANKVIEW_CLONED void ListZScores(Block<const double> values, double variance_floor,
                                 Block<float> out) {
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
constexpr size_t kShortListPerColumn = 48;

// So many columns are ranked side by side, each in a lane of a register.
constexpr size_t kLanes = 16;
using Lanes = std::array<int32_t, kLanes>;

// Sets each key's lead: how many keys are lower, less how many are higher.
RANKVIEW_CLONED void LeadsByComparing(const Lanes* __restrict keys, size_t count,
                                      Lanes* __restrict leads) {
  for (size_t document = 0; document < count; ++document) {
    const Lanes own = keys[document];
    Lanes lead = {};
    for (size_t earlier = 0; earlier < document; ++earlier) {
#pragma GCC unroll 1
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const int32_t sign = std::min(std::max(own[lane] - keys[earlier][lane], -1), 1);
        lead[lane] += sign;
        leads[earlier][lane] -= sign;
      }
    }
    leads[document] = lead;
  }
}

inline void LeadsBySorting(const Lanes* keys, int32_t count, size_t lane, Lanes* leads) {
  std::vector<std::pair<int32_t, int32_t>> ordered(count);  // Each key with its document.
  for (int32_t document = 0; document < count; ++document) {
    ordered[document] = {keys[document][lane], document};
  }
  std::sort(ordered.begin(), ordered.end());
  int32_t tie_start = 0;
  while (tie_start < count) {
    int32_t tie_end = tie_start;
    while (tie_end < count && ordered[tie_end].first == ordered[tie_start].first) ++tie_end;
    for (int32_t place = tie_start; place < tie_end; ++place) {
      leads[ordered[place].second][lane] = tie_start - (count - tie_end);
    }
    tie_start = tie_end;
  }
}

// The z-scores are within ±6, so that in `steps` their differences fit an int32.
RANKVIEW_CLONED void ListRanks(Block<const double> z_scores, double steps, double scale,
                               Block<float> out) {
  const size_t documents = z_scores.documents;
  std::vector<Lanes> keys(documents), leads(documents);
  // Half the lead is the distance from the middle rank.
  const double rank_of_lead = scale / 2 / documents;
  for (size_t first = 0; first < z_scores.columns; first += kLanes) {
    const size_t lanes = std::min(kLanes, z_scores.columns - first);
    for (size_t document = 0; document < documents; ++document) {
      const double* row = z_scores.Row(document) + first;
      for (size_t lane = 0; lane < lanes; ++lane) {
        keys[document][lane] = std::rint(row[lane] * steps);
      }
    }
    if (documents <= kShortListPerColumn * lanes) {
      LeadsByComparing(keys.data(), documents, leads.data());
    } else {
      for (size_t lane = 0; lane < lanes; ++lane) {
        LeadsBySorting(keys.data(), documents, lane, leads.data());
      }
    }
    for (size_t document = 0; document < documents; ++document) {
      float* row = out.Row(document) + first;
      for (size_t lane = 0; lane < lanes; ++lane) row[lane] = leads[document][lane] * rank_of_lead;
    }
  }
}

}  // namespace rankview
