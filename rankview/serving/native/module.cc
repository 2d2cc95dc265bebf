// Takes the numbers out of a request's dicts. In Python, that costs as much as scoring them.

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <stdexcept>
#include <vector>

namespace py = pybind11;

namespace {

using Floats = py::array_t<float, py::array::c_style | py::array::forcecast>;

// Reads a cell, and tells whether it was None, or a float or an int that float32 can hold.
inline bool ReadCell(PyObject* cell, float for_gap, float for_nan, float& out) {
  if (cell == Py_None) {
    out = for_gap;
    return true;
  }
  double value;
  if (PyFloat_Check(cell)) {
    value = PyFloat_AS_DOUBLE(cell);
  } else if (PyLong_CheckExact(cell)) {
    int overflow;
    value = PyLong_AsLongLongAndOverflow(cell, &overflow);
    if (overflow) return false;
  } else {
    return false;
  }
  if (std::abs(value) > FLT_MAX) return false;
  out = std::isnan(value) ? for_nan : static_cast<float>(value);
  return true;
}

// Finds the row of each key. Documents usually hold the very same key objects in the same order,
// so the key at each place of the last document is remembered, and most are never hashed.
class RowFinder {
 public:
  static constexpr Py_ssize_t kNoRow = -1;

  explicit RowFinder(const py::dict& row_of_key) : row_of_key_(row_of_key) {}

  bool Remembers(size_t place, py::handle key) const {
    return place < remembered_.size() && key.is(remembered_[place].first);
  }

  void Learn(size_t place, py::handle key) {
    if (place == remembered_.size()) remembered_.emplace_back(py::object(), kNoRow);
    auto& [known_key, row] = remembered_[place];
    known_key = py::reinterpret_borrow<py::object>(key);
    PyObject* found = PyDict_GetItemWithError(row_of_key_.ptr(), known_key.ptr());
    if (PyErr_Occurred()) throw py::error_already_set();
    row = found ? py::handle(found).cast<Py_ssize_t>() : kNoRow;
    seen_keys_.add(known_key);
  }

  Py_ssize_t RowAt(size_t place) const { return remembered_[place].second; }

  const py::set& seen_keys() const { return seen_keys_; }

 private:
  const py::dict& row_of_key_;
  std::vector<std::pair<py::object, Py_ssize_t>> remembered_;
  py::set seen_keys_;
};

// Returns `[rows, documents]`, whether all cells of each row could be read, and all keys seen.
py::tuple GatherFloats(const std::vector<py::dict>& documents, const py::dict& row_of_key,
                       const Floats& for_gaps, const Floats& for_nans) {
  const Py_ssize_t rows = for_gaps.size();
  const size_t count = documents.size();
  if (for_nans.size() != rows) throw std::invalid_argument("Each row needs its two stand-ins.");
  const float* gaps = for_gaps.data();
  const float* nans = for_nans.data();
  Floats matrix({static_cast<size_t>(rows), count});
  float* out = matrix.mutable_data();
  for (Py_ssize_t row = 0; row < rows; ++row) std::fill_n(out + row * count, count, gaps[row]);

  std::vector<bool> is_read(rows, true);
  RowFinder finder(row_of_key);
  for (size_t document = 0; document < count; ++document) {
    size_t place = 0;
    Py_ssize_t position = 0;
    PyObject* key;
    PyObject* cell;
    while (PyDict_Next(documents[document].ptr(), &position, &key, &cell)) {
      py::object held;  // Finding a row can run a key's own Python code, which may drop the cell.
      if (!finder.Remembers(place, key)) {
        held = py::reinterpret_borrow<py::object>(cell);
        finder.Learn(place, key);
      }
      const Py_ssize_t row = finder.RowAt(place++);
      if (row < 0 || row >= rows) continue;
      if (!ReadCell(cell, gaps[row], nans[row], out[row * count + document])) is_read[row] = false;
    }
  }
  return py::make_tuple(matrix, is_read, finder.seen_keys());
}

// Does the same for a list of `count` cells for each row, and has no keys to return.
py::tuple ReadFloats(const std::vector<py::list>& lists, size_t count, const Floats& for_gaps,
                     const Floats& for_nans) {
  const size_t rows = lists.size();
  if (static_cast<size_t>(std::min(for_gaps.size(), for_nans.size())) != rows) {
    throw std::invalid_argument("Each row needs its two stand-ins.");
  }
  Floats matrix({rows, count});
  float* out = matrix.mutable_data();
  std::vector<bool> is_read(rows);
  for (size_t row = 0; row < rows; ++row) {
    const float for_gap = for_gaps.data()[row];
    const float for_nan = for_nans.data()[row];
    bool is_sound = lists[row].size() == count;
    for (size_t place = 0; is_sound && place < count; ++place) {
      PyObject* cell = PyList_GET_ITEM(lists[row].ptr(), place);
      is_sound = ReadCell(cell, for_gap, for_nan, out[row * count + place]);
    }
    is_read[row] = is_sound;
  }
  return py::make_tuple(matrix, is_read);
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  module.def("gather_floats", &GatherFloats);
  module.def("read_floats", &ReadFloats);
}
