// libFuzzer on the C++ that takes a model's arrays: whatever it accepts, it must score safely.
// Trees are also held to a plain walk from the root, on each instruction set.

#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>
#include <random>

#include "forest.h"
#include "inputs.h"
#include "network.h"
#include "numeric.h"

namespace {

using rankview::Span;

template <typename T>
Span<T> SpanOf(const std::vector<T>& values) {
  return {values.data(), values.size()};
}

// Sizes are usually right, or the fuzzer would seldom get past the first check.
size_t Size(FuzzedDataProvider& input, size_t right) {
  return input.ConsumeIntegral<uint8_t>() == 255 ? input.ConsumeIntegralInRange(0, 20) : right;
}

template <typename T>
std::vector<T> Numbers(FuzzedDataProvider& input, size_t count) {
  std::vector<T> values(Size(input, count));
  for (T& value : values) {
    const int8_t small = input.ConsumeIntegral<int8_t>();
    value = small;
    if (small == 127) input.ConsumeData(&value, sizeof value);  // Any bits, NaN included.
  }
  return values;
}

double Walk(const rankview::ForestArrays& forest, const float* row) {
  double total = 0;
  for (size_t tree = 0; tree + 1 < forest.tree_starts.size; ++tree) {
    const size_t root = forest.tree_starts[tree];
    int32_t node = forest.tree_starts[tree + 1] > forest.tree_starts[tree] ? 0 : -1;
    while (node >= 0) {
      const size_t split = root + node;
      const float value = row[forest.columns[split]];
      const int32_t* first = forest.categories.data + forest.category_starts[split];
      const int32_t* last = forest.categories.data + forest.category_starts[split + 1];
      const float known = std::isnan(value) ? forest.missing_values[split] : value;
      const bool goes_left = first == last
                                 ? known <= forest.thresholds[split]
                                 : value >= 0 && std::find(first, last, std::floor(value)) != last;
      node = goes_left ? forest.left_children[split] : forest.right_children[split];
    }
    total += forest.leaf_values[root + tree + (-1 - node)];
  }
  return total;
}

// Arrays of any numbers are almost never trees. So these grow soundly, and are damaged afterwards.
struct Trees {
  std::vector<int64_t> tree_starts{0}, category_starts{0};
  std::vector<int32_t> columns, left, right, categories;
  std::vector<float> thresholds, missing_values;
  std::vector<double> leaves;

  // Each split takes the place of a leaf, which becomes its left child.
  void Grow(size_t splits, size_t width, std::minstd_rand& random) {
    const size_t root = columns.size();
    for (size_t split = 0; split < splits; ++split) {
      const int32_t leaf = -1 - static_cast<int32_t>(random() % (split + 1));
      std::replace(left.begin() + root, left.end(), leaf, static_cast<int32_t>(split));
      std::replace(right.begin() + root, right.end(), leaf, static_cast<int32_t>(split));
      left.push_back(leaf);
      right.push_back(-2 - static_cast<int32_t>(split));
      AddTest(width, random);
    }
    for (size_t leaf = 0; leaf <= splits; ++leaf) leaves.push_back(random() % 1000);
    tree_starts.push_back(columns.size());
  }

  void AddTest(size_t width, std::minstd_rand& random) {
    columns.push_back(random() % width);
    thresholds.push_back(random() % 1024 / 4.0f - 128);  // More than one row of bins can hold.
    missing_values.push_back(random() % 8 ? 0 : INFINITY);
    const size_t members = random() % 8 ? 0 : 3;
    for (size_t member = 0; member < members; ++member) categories.push_back(random() % 256);
    category_starts.push_back(categories.size());
  }

  void Damage(FuzzedDataProvider& input) {
    const auto damage = [&](auto& values) {
      const uint8_t choice = input.ConsumeIntegral<uint8_t>();
      if (choice == 255) values.resize(input.ConsumeIntegralInRange(0, 20));
      if (choice != 254 || values.empty()) return;
      auto& value = values[input.ConsumeIntegralInRange<size_t>(0, values.size() - 1)];
      input.ConsumeData(&value, sizeof value);
    };
    for (auto* values : {&tree_starts, &category_starts}) damage(*values);
    for (auto* values : {&columns, &left, &right, &categories}) damage(*values);
    for (auto* values : {&thresholds, &missing_values}) damage(*values);
    damage(leaves);
  }
};

void FuzzForest(FuzzedDataProvider& input) {
  const size_t width = input.ConsumeIntegralInRange(1, 3);
  std::minstd_rand random(input.ConsumeIntegral<uint16_t>());
  Trees trees;
  for (int count = input.ConsumeIntegralInRange(0, 3); count > 0; --count) {
    trees.Grow(input.ConsumeIntegralInRange(0, 256), width, random);
  }
  trees.Damage(input);
  const rankview::ForestArrays arrays{width,
                                      SpanOf(trees.tree_starts),
                                      SpanOf(trees.columns),
                                      SpanOf(trees.thresholds),
                                      SpanOf(trees.missing_values),
                                      SpanOf(trees.left),
                                      SpanOf(trees.right),
                                      SpanOf(trees.category_starts),
                                      SpanOf(trees.categories),
                                      SpanOf(trees.leaves)};
  const rankview::Forest forest(arrays);

  const size_t documents = input.ConsumeIntegralInRange(0, 130);
  auto matrix = Numbers<float>(input, documents * width);
  matrix.resize(documents * width);
  for (const size_t bytes : {16, 32, 64}) {
    std::vector<double> scores(documents);
    forest.Score(matrix.data(), documents, bytes, scores.data());
    for (size_t document = 0; document < documents; ++document) {
      const double expected = Walk(arrays, matrix.data() + document * width);
      if (scores[document] != expected && !std::isnan(expected)) std::abort();
    }
  }
}

// The rounding is held to the C library's. Signals are far below the bound.
void FuzzRounding(FuzzedDataProvider& input) {
  constexpr float kSteps = 1024;
  const std::vector<int64_t> columns{1, 0};
  auto numbers = Numbers<float>(input, columns.size());
  numbers.resize(columns.size());
  std::vector<float> rounded(columns.size());
  rankview::TakeRounded(numbers.data(), SpanOf(columns), kSteps, rounded.data());
  for (size_t place = 0; place < columns.size(); ++place) {
    const float number = numbers[columns[place]];
    if (std::abs(number) < 1e9 && rounded[place] != std::rint(number * kSteps) / kSteps) std::abort();
  }
}

void FuzzNetwork(FuzzedDataProvider& input) {
  const size_t inputs = input.ConsumeIntegralInRange(0, 9);
  const size_t members = input.ConsumeIntegralInRange(0, 3);
  std::vector<std::vector<float>> weights;
  const auto take = [&](size_t count) {
    return SpanOf(weights.emplace_back(Numbers<float>(input, count)));
  };
  rankview::NetworkArrays arrays{inputs, members, {}, {}, take(inputs * members), take(members)};
  size_t before = inputs;
  for (int layers = input.ConsumeIntegralInRange(0, 3); layers > 0; --layers) {
    const size_t width = input.ConsumeIntegralInRange(0, 18);
    arrays.layers.push_back({width, take(members * width * before), take(members * width)});
    before = width;
  }
  arrays.output = take(members * before);
  const rankview::Network network(arrays);

  const size_t documents = input.ConsumeIntegralInRange(0, 125);
  auto matrix = Numbers<float>(input, documents * inputs);
  matrix.resize(documents * inputs);
  std::vector<double> scores(documents);
  for (const size_t bytes : {16, 32, 64}) network.Score(matrix.data(), documents, bytes, scores.data());
}

// The logarithms are held to the C library's, and the ranks to a count of pairs.
void FuzzSignals(FuzzedDataProvider& input) {
  const size_t numbers = input.ConsumeIntegralInRange(1, 20);
  const size_t compared = input.ConsumeIntegralInRange<size_t>(0, numbers);
  const size_t documents = input.ConsumeIntegralInRange(1, 110);
  auto values = Numbers<double>(input, documents * numbers);
  values.resize(documents * numbers);
  std::vector<double> logarithms = values;
  rankview::TakeSignedLogarithms(logarithms.data(), logarithms.size());
  for (size_t at = 0; at < values.size(); ++at) {
    const double expected = std::copysign(std::log1p(std::abs(values[at])), values[at]);
    const bool is_close = std::abs(logarithms[at] - expected) <= 1e-14 * std::abs(expected) + 1e-300;
    if (std::isfinite(values[at]) ? !is_close : !std::isnan(logarithms[at])) std::abort();
  }

  constexpr double kSteps = 1024;
  const rankview::NumericSignals signals{
      std::vector<double>(numbers, 0), std::vector<double>(numbers, 1), compared, {numbers - 1}, {1},
      6, 1e-6, kSteps, 1};
  const size_t width = signals.Width();
  std::vector<float> out(documents * width);
  signals.Compute({logarithms.data(), documents, numbers, numbers}, {out.data(), documents, width, width});
  const auto key = [&](size_t document, size_t column) {
    const double logarithm = logarithms[document * numbers + column];
    return std::rint(std::clamp(std::isnan(logarithm) ? 0 : logarithm, -6.0, 6.0) * kSteps);
  };
  for (size_t column = 0; column < compared; ++column) {
    double lead = 0;
    for (size_t other = 0; other < documents; ++other) {
      lead += (key(other, column) < key(0, column)) - (key(other, column) > key(0, column));
    }
    if (std::abs(out[numbers + compared + column] - lead / 2 / documents) > 1e-6) std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  try {
    input.PickValueInArray({FuzzForest, FuzzRounding, FuzzNetwork, FuzzSignals})(input);
  } catch (const std::invalid_argument&) {
    // Refusing is the right answer to arrays that are not a model.
  }
  return 0;
}
