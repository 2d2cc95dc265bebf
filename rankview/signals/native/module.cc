// The signals that depend on a whole list, for Python. All work is done without the GIL.

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <stdexcept>

#include "lists.h"
#include "text.h"

namespace py = pybind11;

namespace rankview {
namespace {

template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;
using Terms = std::pair<Array<int64_t>, Array<int64_t>>;  // Hashes, and their row splits.

void Require(bool holds, const char* rule) {
  if (!holds) throw std::invalid_argument(rule);
}

// Returns how many rows the splits cut `count` values into.
size_t CheckedRows(const Array<int64_t>& splits, int64_t count) {
  const int64_t* first = splits.data();
  const int64_t* last = first + splits.size();
  Require(first != last && first[0] == 0 && last[-1] == count && std::is_sorted(first, last),
          "Splits must rise from 0 to the number of values.");
  return splits.size() - 1;
}

// Calls `work(values, documents, columns, out)` with the rows of each list.
template <typename Work>
Array<float> ForEachList(const Array<double>& values, const Array<int64_t>& splits, Work work) {
  Require(values.ndim() == 2, "The values must be a matrix.");
  const size_t lists = CheckedRows(splits, values.shape(0));
  const size_t columns = values.shape(1);
  Array<float> result({values.shape(0), values.shape(1)});
  float* out = result.mutable_data();
  {
    py::gil_scoped_release unlocked;
    for (size_t list = 0; list < lists; ++list) {
      const size_t start = splits.data()[list];
      const size_t documents = splits.data()[list + 1] - start;
      work(values.data() + start * columns, documents, columns, out + start * columns);
    }
  }
  return result;
}

Array<float> ZScores(const Array<double>& values, const Array<int64_t>& splits, double floor) {
  return ForEachList(values, splits, [=](auto* rows, size_t documents, size_t columns, auto* out) {
    ListZScores(rows, documents, columns, floor, out);
  });
}

Array<float> Ranks(const Array<double>& values, const Array<int64_t>& splits, double steps,
                   double scale) {
  return ForEachList(values, splits, [=](auto* rows, size_t documents, size_t columns, auto* out) {
    ListRanks(rows, documents, columns, steps, scale, out);
  });
}

Text TextAt(const Terms& terms, size_t row) {
  const int64_t* hashes = terms.first.data();
  const int64_t* splits = terms.second.data();
  return {hashes + splits[row], hashes + splits[row + 1]};
}

// Returns a row for each document: its own measures, then those of each query text and unit.
Array<double> TextMeasures(const Terms& field, const std::vector<Terms>& queries,
                           const Array<int64_t>& splits, const Array<double>& idf,
                           const Array<int64_t>& bucket_offsets,
                           const Array<double>& mean_lengths) {
  const size_t documents = CheckedRows(field.second, field.first.size()) / kUnits;
  const size_t lists = CheckedRows(splits, documents);
  for (const Terms& query : queries) {
    Require(CheckedRows(query.second, query.first.size()) == kUnits * lists,
            "A query needs a row for each unit and list.");
  }
  const size_t buckets = idf.size();
  Require(buckets && (buckets & (buckets - 1)) == 0, "The IDF buckets must be a power of two.");
  Require(bucket_offsets.size() == kUnits && mean_lengths.size() == kUnits,
          "Each unit needs an offset and a mean length.");

  const size_t width = kDocumentMeasures + queries.size() * kUnits * kMatchMeasures;
  Array<double> result({documents, width});
  double* out = result.mutable_data();
  {
    py::gil_scoped_release unlocked;
    ListIndex index;
    std::vector<Text> texts;
    for (size_t list = 0; list < lists; ++list) {
      const size_t start = splits.data()[list];
      const size_t end = splits.data()[list + 1];
      double* rows = out + start * width;
      for (size_t unit = 0; unit < kUnits; ++unit) {
        texts.clear();
        for (size_t document = start; document < end; ++document) {
          texts.push_back(TextAt(field, unit * documents + document));
        }
        const IdfTable table{idf.data(), buckets, bucket_offsets.data()[unit]};
        index.Build(texts, table, mean_lengths.data()[unit]);
        if (unit == kWordsUnit) index.DocumentMeasures(rows, width);
        for (size_t query = 0; query < queries.size(); ++query) {
          const size_t column = kDocumentMeasures + (query * kUnits + unit) * kMatchMeasures;
          const Text text = TextAt(queries[query], unit * lists + list);
          index.MatchMeasures(text, unit == kStemsUnit, rows + column, width);
        }
      }
    }
  }
  return result;
}

}  // namespace
}  // namespace rankview

PYBIND11_MODULE(_native, module) {
  module.def("list_z_scores", &rankview::ZScores);
  module.def("list_ranks", &rankview::Ranks);
  module.def("text_measures", &rankview::TextMeasures);
}
