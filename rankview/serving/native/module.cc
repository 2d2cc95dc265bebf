// Takes the numbers out of a request's dicts. In Python, that costs as much as scoring them.

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cfloat>
#include <cmath>
#include <stdexcept>
#include <vector>

namespace py = pybind11;

namespace {

using Floats = py::array_t<float, py::array::c_style | py::array::forcecast>;

// Reads a cell, and tells whether it was None, or a float or an int that float32 can hold.
bool ReadCell(PyObject* cell, float for_gap, float for_nan, float& out) {
  if (cell == nullptr || cell == Py_None) {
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

// Returns `[keys, documents]`, and for each key whether all its cells could be read.
py::tuple GatherFloats(const std::vector<py::dict>& documents, const std::vector<py::object>& keys,
                       const Floats& for_gaps, const Floats& for_nans) {
  const size_t key_count = keys.size();
  if (for_gaps.size() != for_nans.size() || static_cast<size_t>(for_gaps.size()) != key_count) {
    throw std::invalid_argument("Each key needs its two stand-ins.");
  }
  Floats matrix({key_count, documents.size()});
  float* out = matrix.mutable_data();
  std::vector<bool> is_read(key_count, true);
  for (size_t document = 0; document < documents.size(); ++document) {
    for (size_t key = 0; key < key_count; ++key) {
      PyObject* cell = PyDict_GetItemWithError(documents[document].ptr(), keys[key].ptr());
      if (cell == nullptr && PyErr_Occurred()) throw py::error_already_set();
      float& value = out[key * documents.size() + document];
      if (!ReadCell(cell, for_gaps.data()[key], for_nans.data()[key], value)) is_read[key] = false;
    }
  }
  return py::make_tuple(matrix, is_read);
}

}  // namespace

PYBIND11_MODULE(_native, module) { module.def("gather_floats", &GatherFloats); }
