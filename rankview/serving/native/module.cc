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
bool ReadCell(PyObject* cell, float for_gap, float for_nan, float& out) {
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

  Py_ssize_t Find(size_t place, py::handle key) {
    if (place == remembered_.size()) remembered_.emplace_back(py::object(), kNoRow);
    auto& [known_key, row] = remembered_[place];
    if (!key.is(known_key)) {
      known_key = py::reinterpret_borrow<py::object>(key);
      row = row_of_key_.contains(known_key) ? row_of_key_[known_key].cast<Py_ssize_t>() : kNoRow;
      seen_keys_.add(known_key);
    }
    return row;
  }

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
    for (const auto& [key, borrowed_cell] : documents[document]) {
      // Finding a row can run a key's own Python code, so the cell is held meanwhile.
      const auto cell = py::reinterpret_borrow<py::object>(borrowed_cell);
      const Py_ssize_t row = finder.Find(place++, key);
      if (row < 0 || row >= rows) continue;
      float& value = out[row * count + document];
      if (!ReadCell(cell.ptr(), gaps[row], nans[row], value)) is_read[row] = false;
    }
  }
  return py::make_tuple(matrix, is_read, finder.seen_keys());
}

}  // namespace

PYBIND11_MODULE(_native, module) { module.def("gather_floats", &GatherFloats); }
