// libFuzzer on the C++ that takes a model's arrays: whatever it accepts, it must score safely.
// Trees are also held to a plain walk from the root, on each instruction set.

#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>

#include "forest.h"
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

void FuzzForest(FuzzedDataProvider& input) {
  const size_t width = input.ConsumeIntegralInRange(0, 3);
  const size_t trees = input.ConsumeIntegralInRange(0, 3);
  const size_t splits = input.ConsumeIntegralInRange(0, 8);
  const auto tree_starts = Numbers<int64_t>(input, trees + 1);
  const auto columns = Numbers<int32_t>(input, splits);
  const auto left = Numbers<int32_t>(input, splits);
  const auto right = Numbers<int32_t>(input, splits);
  const auto thresholds = Numbers<float>(input, splits);
  const auto missing_values = Numbers<float>(input, splits);
  const auto category_starts = Numbers<int64_t>(input, splits + 1);
  const auto categories = Numbers<int32_t>(input, input.ConsumeIntegralInRange(0, 4));
  const auto leaves = Numbers<double>(input, splits + trees);
  const rankview::ForestArrays arrays{width,
                                      SpanOf(tree_starts),
                                      SpanOf(columns),
                                      SpanOf(thresholds),
                                      SpanOf(missing_values),
                                      SpanOf(left),
                                      SpanOf(right),
                                      SpanOf(category_starts),
                                      SpanOf(categories),
                                      SpanOf(leaves)};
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
    input.PickValueInArray({FuzzForest, FuzzNetwork, FuzzSignals})(input);
  } catch (const std::invalid_argument&) {
    // Refusing is the right answer to arrays that are not a model.
  }
  return 0;
}
