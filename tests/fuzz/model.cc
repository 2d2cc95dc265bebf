// libFuzzer on the C++ that takes a model's arrays: whatever it accepts, it must score safely.
// Trees are also held to a plain walk from the root, on both instruction sets.

#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>

#include "forest.h"
#include "network.h"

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
  network.Score(matrix.data(), documents, input.ConsumeBool(), scores.data());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  try {
    if (input.ConsumeBool()) {
      FuzzForest(input);
    } else {
      FuzzNetwork(input);
    }
  } catch (const std::invalid_argument&) {
    // Refusing is the right answer to arrays that are not a model.
  }
  return 0;
}
