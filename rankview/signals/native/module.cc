// The loops of the signals, for Python. The long ones run without the GIL.

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <array>
#include <memory>
#include <optional>
#include <stdexcept>

#include "lists.h"
#include "numeric.h"
#include "text.h"
#include "words.h"

namespace py = pybind11;

namespace rankview {
namespace {

template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;
using Terms = std::pair<Array<int64_t>, Array<int64_t>>;  // Hashes, and their row splits.

// Lets other threads run during much work. For little, getting the GIL back would take longer.
class Unlocked {
 public:
  explicit Unlocked(size_t values) {
    if (values > 50000) released_.emplace();
  }

 private:
  std::optional<py::gil_scoped_release> released_;
};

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

// Calls `work(values, out)` with the rows of each list, and returns `[documents, width]`.
template <typename Work>
Array<float> ForEachList(const Array<double>& values, const Array<int64_t>& splits, size_t width,
                         Work work) {
  Require(values.ndim() == 2, "The values must be a matrix.");
  const size_t lists = CheckedRows(splits, values.shape(0));
  const size_t columns = values.shape(1);
  Array<float> result({static_cast<size_t>(values.shape(0)), width});
  float* out = result.mutable_data();
  {
    const Unlocked unlocked(values.size());
    for (size_t list = 0; list < lists; ++list) {
      const size_t start = splits.data()[list];
      const size_t documents = splits.data()[list + 1] - start;
      work(Block<const double>{values.data() + start * columns, documents, columns, columns},
           Block<float>{out + start * width, documents, width, width});
    }
  }
  return result;
}

Array<float> ZScores(const Array<double>& values, const Array<int64_t>& splits, double floor) {
  return ForEachList(values, splits, values.shape(1),
                     [floor](auto rows, auto out) { ListZScores(rows, floor, out); });
}

void TakeLogarithms(py::array_t<double, py::array::c_style> values) {
  double* first = values.mutable_data();
  const size_t count = values.size();
  const Unlocked unlocked(count);
  TakeSignedLogarithms(first, count);
}

Array<float> ComputeNumeric(const NumericSignals& signals, const Array<double>& logarithms,
                            const Array<int64_t>& splits) {
  const size_t numbers = logarithms.shape(1);
  const auto is_number = [numbers](size_t column) { return column < numbers; };
  Require(signals.means.size() == numbers && signals.scales.size() == numbers &&
              signals.compared <= numbers && signals.marks.size() == signals.marked.size() &&
              std::all_of(signals.marked.begin(), signals.marked.end(), is_number),
          "The statistics do not fit the numbers.");
  return ForEachList(logarithms, splits, signals.Width(),
                     [&signals](auto rows, auto out) { signals.Compute(rows, out); });
}

template <typename T>
Array<T> ToArray(const std::vector<T>& values) {
  return Array<T>(values.size(), values.data());
}

std::unique_ptr<Words> SplitWords(const py::bytes& text, const Array<int64_t>& string_ends,
                                  const Array<int64_t>& row_splits) {
  const std::string_view letters = text;
  const size_t rows = CheckedRows(row_splits, CheckedRows(string_ends, letters.size()));
  py::gil_scoped_release unlocked;
  return std::make_unique<Words>(letters, string_ends.data(), row_splits.data(), rows);
}

// Returns the spellings among each row's first `width` words, and `[rows, width]` places in them.
py::tuple FirstWords(const Words& words, size_t width) {
  constexpr int32_t kEmpty = -1;
  const std::vector<int64_t>& splits = words.splits();
  const size_t rows = splits.size() - 1;
  Array<int32_t> places({rows, width});
  int32_t* out = places.mutable_data();
  std::fill_n(out, places.size(), kEmpty);

  py::list spellings;
  std::vector<int32_t> place_of_spelling(words.spellings().size(), kEmpty);
  for (size_t row = 0; row < rows; ++row) {
    const size_t count = std::min<size_t>(width, splits[row + 1] - splits[row]);
    for (size_t slot = 0; slot < count; ++slot) {
      const int32_t spelling = words.spelling_of_word()[splits[row] + slot];
      if (place_of_spelling[spelling] == kEmpty) {
        place_of_spelling[spelling] = spellings.size();
        spellings.append(py::bytes(words.spellings()[spelling]));
      }
      out[row * width + slot] = place_of_spelling[spelling];
    }
  }
  return py::make_tuple(spellings, places);
}

// Python's own call, since that of pybind11 takes longer than the hash does.
uint64_t Fingerprint(const py::function& fingerprint, std::string_view text) {
  PyObject* hash = PyObject_CallOneArg(fingerprint.ptr(), py::str(text).ptr());
  if (!hash) throw py::error_already_set();
  return PyLong_AsUnsignedLongLongMask(py::reinterpret_steal<py::object>(hash).ptr());
}

Terms TermsOf(const Words& words, const py::function& fingerprint, int64_t hash_count,
              size_t stem_length, int64_t pair_mixer, size_t trigram_words,
              std::array<int64_t, 3> mixers) {
  std::vector<uint64_t> whole, stems;
  for (const std::string_view spelling : words.spellings()) {
    whole.push_back(Fingerprint(fingerprint, spelling));
    const std::string_view stem = Words::FirstCharacters(spelling, stem_length);
    const bool is_whole = stem.size() == spelling.size();
    stems.push_back(is_whole ? whole.back() : Fingerprint(fingerprint, stem));
  }
  const TermRules rules{hash_count - 1, pair_mixer, trigram_words, mixers};
  std::vector<int64_t> hashes, splits;
  {
    py::gil_scoped_release unlocked;
    words.Terms(whole.data(), stems.data(), rules, hashes, splits);
  }
  return {ToArray(hashes), ToArray(splits)};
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
  using namespace rankview;
  using namespace pybind11::literals;
  using Doubles = std::vector<double>;
  py::class_<NumericSignals>(module, "NumericSignals")
      .def(py::init<Doubles, Doubles, size_t, std::vector<size_t>, std::vector<float>, double,
                    double, double, double>(),
           "means"_a, "scales"_a, "compared"_a, "marked"_a, "marks"_a, "max_z_score"_a,
           "variance_floor"_a, "rank_steps"_a, "rank_scale"_a)
      .def("compute", &ComputeNumeric);
  py::class_<Words>(module, "Words")
      .def(py::init(&SplitWords))
      .def("first_words", &FirstWords)
      .def("terms", &TermsOf);
  module.def("take_logarithms", &TakeLogarithms, "values"_a.noconvert());
  module.def("list_z_scores", &ZScores);
  module.def("text_measures", &TextMeasures);
}
