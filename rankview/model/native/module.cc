// The trees and the network, for Python. Scoring runs without the GIL.

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <numeric>
#include <optional>

#include "forest.h"
#include "inputs.h"
#include "network.h"

namespace py = pybind11;

namespace rankview {
namespace {

template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <typename T>
Span<T> SpanOf(const Array<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

Forest MakeForest(size_t width, const Array<int64_t>& tree_starts, const Array<int32_t>& columns,
                  const Array<float>& thresholds, const Array<float>& missing_values,
                  const Array<int32_t>& left_children, const Array<int32_t>& right_children,
                  const Array<int64_t>& category_starts, const Array<int32_t>& categories,
                  const Array<double>& leaf_values) {
  return Forest({width, SpanOf(tree_starts), SpanOf(columns), SpanOf(thresholds),
                 SpanOf(missing_values), SpanOf(left_children), SpanOf(right_children),
                 SpanOf(category_starts), SpanOf(categories), SpanOf(leaf_values)});
}

Network MakeNetwork(const std::vector<Array<float>>& kernels,
                    const std::vector<Array<float>>& biases, const Array<float>& output,
                    const Array<float>& linear, const Array<float>& offset) {
  Require(linear.ndim() == 2 && kernels.size() == biases.size(), "the network lacks weights");
  const size_t inputs = linear.shape(0);
  const size_t members = linear.shape(1);
  NetworkArrays arrays{inputs, members, {}, SpanOf(output), SpanOf(linear), SpanOf(offset)};
  for (size_t layer = 0; layer < kernels.size(); ++layer) {
    Require(kernels[layer].ndim() == 3, "a kernel of the network needs three axes");
    const size_t width = kernels[layer].shape(1);
    arrays.layers.push_back({width, SpanOf(kernels[layer]), SpanOf(biases[layer])});
  }
  return Network(arrays);
}

template <typename Scorer>
Array<double> Score(const Scorer& scorer, const Array<float>& matrix, size_t most_bytes) {
  Require(matrix.ndim() == 2 && static_cast<size_t>(matrix.shape(1)) == scorer.width(),
          "the matrix has the wrong number of columns");
  const size_t documents = matrix.shape(0);
  Array<double> scores(documents);
  double* out = scores.mutable_data();
  {
    py::gil_scoped_release unlocked;
    scorer.Score(matrix.data(), documents, most_bytes, out);
  }
  return scores;
}

template <typename T>
bool AreBelow(const Array<T>& places, size_t end) {
  const auto is_below = [end](T place) { return static_cast<size_t>(place) < end; };
  return std::all_of(places.data(), places.data() + places.size(), is_below);
}

Array<float> RoundedColumns(const Array<float>& numbers, const Array<int64_t>& columns,
                            float steps) {
  Require(numbers.ndim() == 2 && AreBelow(columns, numbers.shape(1)), "a signal is missing");
  const size_t documents = numbers.shape(0);
  const size_t signals = numbers.shape(1);
  const size_t width = columns.size();
  Array<float> result({documents, width});
  float* out = result.mutable_data();
  {
    std::optional<py::gil_scoped_release> unlocked;
    if (documents > 1000) unlocked.emplace();  // For fewer, getting the GIL back takes longer.
    for (size_t row = 0; row < documents; ++row) {
      TakeRounded(numbers.data() + row * signals, {columns.data(), width}, steps, out + row * width);
    }
  }
  return result;
}

// Returns each document's numbers, and then the mean embedding of each feature's slots.
Array<float> WithEmbeddings(const Array<float>& numbers, const Array<int32_t>& tokens,
                            const std::vector<size_t>& slots, const Array<float>& embeddings) {
  Require(numbers.ndim() == 2 && embeddings.ndim() == 2, "the inputs must be matrices");
  const size_t documents = numbers.shape(0);
  const size_t all_slots = std::accumulate(slots.begin(), slots.end(), size_t{0});
  Require(static_cast<size_t>(tokens.size()) == documents * all_slots, "a slot is missing");
  Require(AreBelow(tokens, embeddings.shape(0)), "a token has no embedding");

  const size_t signals = numbers.shape(1);
  const size_t embedding_width = embeddings.shape(1);
  Array<float> result({documents, signals + slots.size() * embedding_width});
  float* out = result.mutable_data();
  {
    py::gil_scoped_release unlocked;
    const int32_t* ids = tokens.data();
    for (size_t row = 0; row < documents; ++row) {
      out = std::copy_n(numbers.data() + row * signals, signals, out);
      for (const size_t count : slots) {
        MeanEmbedding({ids, count}, embeddings.data(), embedding_width, out);
        ids += count;
        out += embedding_width;
      }
    }
  }
  return result;
}

}  // namespace
}  // namespace rankview

PYBIND11_MODULE(_native, module) {
  using namespace rankview;
  using namespace pybind11::literals;
  py::class_<Forest>(module, "Forest")
      .def(py::init(&MakeForest), "width"_a, "tree_starts"_a, "columns"_a, "thresholds"_a,
           "missing_values"_a, "left_children"_a, "right_children"_a, "category_starts"_a,
           "categories"_a, "leaf_values"_a)
      .def("score", &Score<Forest>);
  py::class_<Network>(module, "Network").def(py::init(&MakeNetwork)).def("score", &Score<Network>);
  module.def("rounded_columns", &RoundedColumns);
  module.def("with_embeddings", &WithEmbeddings);
}
