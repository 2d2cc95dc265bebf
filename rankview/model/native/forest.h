// Scores a sum of trees, 128 documents at a time. model/_forest.py describes the arrays.
//
// Walking each tree for each document would stall on every branch. So nothing branches here:
//
//   1. Each value becomes one byte, its bin among the thresholds of its column.
//   2. Each document starts a tree in place 0. Split number i moves the documents that are in its
//      place and go right to place i + 1. That is a few instructions for 32 documents.
//   3. After the last split each place is a leaf, whose value the document takes.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "vectors.h"

namespace rankview {

struct ForestArrays {
  size_t width;
  Span<int64_t> tree_starts;
  Span<int32_t> columns;
  Span<float> thresholds;
  Span<float> missing_values;
  Span<int32_t> left_children;
  Span<int32_t> right_children;
  Span<int64_t> category_starts;
  Span<int32_t> categories;
  Span<double> leaf_values;
};

class Forest {
 public:
  // Throws std::invalid_argument unless the arrays are trees that can be scored.
  explicit Forest(const ForestArrays& arrays) : width_(arrays.width) {
    Check(arrays);
    steps_.resize(arrays.columns.size);
    AddThresholdRows(arrays);
    AddCategoryRows(arrays);
    tree_starts_.assign(arrays.tree_starts.begin(), arrays.tree_starts.end());
    values_by_place_.resize(arrays.leaf_values.size + kFewLeaves);  // Whole registers are read.
    for (size_t tree = 0; tree + 1 < tree_starts_.size(); ++tree) PlaceLeaves(arrays, tree);
  }

  size_t width() const { return width_; }

  void Score(const float* matrix, size_t documents, size_t most_bytes, double* scores) const {
    Aligned<int8_t> bins((threshold_rows_.size() + category_rows_.size()) * kBlock);
    for (size_t start = 0; start < documents; start += kBlock) {
      const size_t count = std::min(kBlock, documents - start);
      const float* block = matrix + start * width_;
      Widest::ScoreBlock(most_bytes, *this, block, count, bins.data(), scores + start);
    }
  }

 private:
  friend Widest;

  static constexpr size_t kBlock = 128;
  static constexpr size_t kByteValues = 256;
  static constexpr size_t kFewLeaves = 32;
  static constexpr int kLowestBin = -128;  // Bins are signed, since AVX2 compares no others.

  // Up to 255 thresholds of one column. A column that has more gets several rows of bins.
  struct ThresholdRow {
    size_t column;
    float missing_value;
    std::vector<float> thresholds;  // Rising.
  };

  // One set of categories. A member gets the lowest bin, and any other value the next.
  struct CategoryRow {
    size_t column;
    std::array<bool, kByteValues> is_member;
  };

  struct Step {
    uint32_t row;
    int8_t highest_left_bin;
    int8_t place;
    int8_t right_place;
  };

  static bool AreStarts(Span<int64_t> starts, size_t count) {
    return starts.size > 0 && starts[0] == 0 && std::is_sorted(starts.begin(), starts.end()) &&
           static_cast<size_t>(starts[starts.size - 1]) == count;
  }

  static void Check(const ForestArrays& arrays) {
    const size_t splits = arrays.columns.size;
    Require(arrays.thresholds.size == splits && arrays.missing_values.size == splits &&
                arrays.left_children.size == splits && arrays.right_children.size == splits &&
                arrays.category_starts.size == splits + 1,
            "the arrays of the splits differ in length");
    Require(AreStarts(arrays.tree_starts, splits), "the trees do not cover the splits");
    Require(AreStarts(arrays.category_starts, arrays.categories.size),
            "the splits do not cover the categories");
    Require(arrays.leaf_values.size == splits + arrays.tree_starts.size - 1,
            "a tree needs one leaf more than it has splits");
    for (size_t split = 0; split < splits; ++split) {
      const int32_t column = arrays.columns[split];
      Require(column >= 0 && static_cast<size_t>(column) < arrays.width,
              "a split tests a column that does not exist");
      Require(std::isfinite(arrays.thresholds[split]) && !std::isnan(arrays.missing_values[split]),
              "a threshold is not a number");
    }
    for (const int32_t category : arrays.categories) {
      Require(category >= 0 && static_cast<size_t>(category) < kByteValues,
              "a category is not from 0 to 255");
    }
    for (const double value : arrays.leaf_values) {
      Require(std::isfinite(value), "a leaf's value is not finite");
    }
  }

  static Span<int32_t> CategoriesOf(const ForestArrays& arrays, size_t split) {
    const size_t start = arrays.category_starts[split];
    return {arrays.categories.data + start, arrays.category_starts[split + 1] - start};
  }

  void AddThresholdRows(const ForestArrays& arrays) {
    // The splits, by their column and what they read NaN as, and then by their threshold.
    std::map<std::pair<size_t, float>, std::map<float, std::vector<size_t>>> by_column;
    for (size_t split = 0; split < steps_.size(); ++split) {
      if (CategoriesOf(arrays, split).size > 0) continue;
      auto& by_threshold = by_column[{arrays.columns[split], arrays.missing_values[split]}];
      by_threshold[arrays.thresholds[split]].push_back(split);
    }
    for (const auto& [column, by_threshold] : by_column) {
      size_t bin = 0;
      for (const auto& [threshold, splits] : by_threshold) {
        if (bin == 0) threshold_rows_.push_back({column.first, column.second, {}});
        threshold_rows_.back().thresholds.push_back(threshold);
        for (const size_t split : splits) {
          steps_[split].row = threshold_rows_.size() - 1;
          steps_[split].highest_left_bin = kLowestBin + static_cast<int>(bin);
        }
        bin = (bin + 1) % (kByteValues - 1);
      }
    }
  }

  void AddCategoryRows(const ForestArrays& arrays) {
    std::map<std::pair<size_t, std::vector<int32_t>>, size_t> row_of_set;
    for (size_t split = 0; split < steps_.size(); ++split) {
      const Span<int32_t> set = CategoriesOf(arrays, split);
      if (set.size == 0) continue;
      const size_t column = arrays.columns[split];
      const auto [known, is_new] =
          row_of_set.insert({{column, {set.begin(), set.end()}}, category_rows_.size()});
      if (is_new) {
        category_rows_.push_back({column, {}});
        for (const int32_t category : set) category_rows_.back().is_member[category] = true;
      }
      steps_[split].row = threshold_rows_.size() + known->second;
      steps_[split].highest_left_bin = kLowestBin;
    }
  }

  // Gives each split and each leaf of a tree its place, and checks that each has one parent.
  void PlaceLeaves(const ForestArrays& arrays, size_t tree) {
    const size_t first_split = tree_starts_[tree];
    const size_t first_leaf = first_split + tree;
    const int splits = std::min<size_t>(tree_starts_[tree + 1] - first_split, kByteValues);
    Require(splits < static_cast<int>(kByteValues), "a tree has over 256 leaves");
    values_by_place_[first_leaf] = arrays.leaf_values[first_leaf];  // For a tree of one leaf.

    std::vector<bool> split_has_parent(splits), leaf_has_parent(splits + 1);
    const auto place_child = [&](int parent, int32_t child, uint8_t place) {
      if (child >= 0) {
        Require(parent < child && child < splits && !split_has_parent[child],
                "the splits of a tree do not form a tree");
        split_has_parent[child] = true;
        steps_[first_split + child].place = place;
      } else {
        const int32_t leaf = -1 - child;
        Require(leaf <= splits && !leaf_has_parent[leaf], "the leaves of a tree do not fit it");
        leaf_has_parent[leaf] = true;
        values_by_place_[first_leaf + place] = arrays.leaf_values[first_leaf + leaf];
      }
    };
    for (int split = 0; split < splits; ++split) {
      Step& step = steps_[first_split + split];
      step.right_place = split + 1;
      place_child(split, arrays.left_children[first_split + split], step.place);
      place_child(split, arrays.right_children[first_split + split], step.right_place);
    }
  }

  template <size_t kBytes>
  RANKVIEW_INLINE void FillBins(const float* matrix, size_t count, int8_t* bins) const {
    for (const ThresholdRow& row : threshold_rows_) {
      FindBins<kBytes>(row, matrix, count, bins);
      bins += kBlock;
    }
    for (const CategoryRow& row : category_rows_) {
      for (size_t document = 0; document < count; ++document) {
        const float value = matrix[document * width_ + row.column];
        const bool is_member =
            value >= 0 && value < kByteValues && row.is_member[static_cast<int>(value)];
        bins[document] = kLowestBin + !is_member;
      }
      bins += kBlock;
    }
  }

  // Counts the thresholds below each value. Comparing with all of them beats a binary search.
  template <size_t kBytes>
  RANKVIEW_INLINE void FindBins(const ThresholdRow& row, const float* matrix, size_t count,
                                int8_t* bins) const {
    using Floats = Register<float, kBytes>;
    using Counts = Register<int32_t, kBytes>;
    constexpr size_t kLanes = kBytes / sizeof(float);
    constexpr size_t kRegisters = 4;

    float values[kBlock] = {};
    for (size_t document = 0; document < count; ++document) {
      values[document] = matrix[document * width_ + row.column];
    }
    int32_t below[kBlock];
    for (size_t start = 0; start < count; start += kRegisters * kLanes) {
      Floats group[kRegisters];
      Counts counts[kRegisters] = {};
      std::memcpy(group, values + start, sizeof group);
      for (Floats& part : group) FillNans(part, row.missing_value);
      for (const float threshold : row.thresholds) {
        for (size_t part = 0; part < kRegisters; ++part) {
          CountAbove(group[part], threshold, counts[part]);
        }
      }
      std::memcpy(below + start, counts, sizeof counts);
    }
    for (size_t document = 0; document < count; ++document) {
      bins[document] = kLowestBin + below[document];
    }
  }

#if defined(__x86_64__)
  // The values fit four registers, from which eight documents pick theirs at once.
  RANKVIEW_AVX512 static void AddFewLeaves(const double* values, const uint8_t* leaves,
                                           size_t count, double* totals) {
    __m512d table[4];
    for (size_t part = 0; part < 4; ++part) table[part] = _mm512_loadu_pd(values + 8 * part);
    for (size_t start = 0; start < count; start += 8) {
      const __m512i places = _mm512_cvtepu8_epi64(_mm_loadu_si64(leaves + start));
      const __m512d picked =
          _mm512_mask_blend_pd(_mm512_test_epi64_mask(places, _mm512_set1_epi64(16)),
                               _mm512_permutex2var_pd(table[0], places, table[1]),
                               _mm512_permutex2var_pd(table[2], places, table[3]));
      _mm512_storeu_pd(totals + start, _mm512_loadu_pd(totals + start) + picked);
    }
  }
#endif

  template <size_t kBytes>
  RANKVIEW_INLINE void AddTrees(const int8_t* bins, size_t count, double* scores) const {
    using Bytes = Register<int8_t, kBytes>;
    constexpr size_t kRegisters = kBlock / kBytes;

    alignas(kBytes) double totals[kBlock] = {};
    for (size_t tree = 0; tree + 1 < tree_starts_.size(); ++tree) {
      Bytes places[kRegisters] = {};
      for (size_t split = tree_starts_[tree]; split < tree_starts_[tree + 1]; ++split) {
        const Step& step = steps_[split];
        for (size_t part = 0; part < kRegisters; ++part) {
          Bytes document_bins;
          std::memcpy(&document_bins, bins + step.row * kBlock + part * kBytes, kBytes);
          MoveAbove(document_bins, step.highest_left_bin, step.place, step.right_place,
                    places[part]);
        }
      }
      uint8_t leaves[kBlock];
      std::memcpy(leaves, places, kBlock);
      const double* values = values_by_place_.data() + tree_starts_[tree] + tree;
#if defined(__x86_64__)
      if (kBytes == kAvx512Bytes && tree_starts_[tree + 1] - tree_starts_[tree] < kFewLeaves) {
        AddFewLeaves(values, leaves, count, totals);
        continue;
      }
#endif
#pragma GCC unroll 4
      for (size_t document = 0; document < count; ++document) {
        totals[document] += values[leaves[document]];
      }
    }
    std::copy(totals, totals + count, scores);
  }

  template <size_t kBytes>
  RANKVIEW_INLINE void ScoreBlock(const float* matrix, size_t count, int8_t* bins,
                                  double* scores) const {
    FillBins<kBytes>(matrix, count, bins);
    AddTrees<kBytes>(bins, count, scores);
  }

  size_t width_;
  std::vector<ThresholdRow> threshold_rows_;
  std::vector<CategoryRow> category_rows_;
  std::vector<size_t> tree_starts_;
  std::vector<Step> steps_;  // One for each split.
  std::vector<double> values_by_place_;
};

}  // namespace rankview
