// What to decode, and what comes of it.
#pragma once

#include <string>
#include <vector>

#include "example.h"
#include "memory.h"

namespace rankview {

// Filling can turn a small batch into a huge one; past this it is refused before allocating.
constexpr double kMaxFilledValues = double(uint64_t{1} << 31);

inline void check_filled(double values) {
  if (values <= kMaxFilledValues) return;
  throw Fault("the batch that starts here decodes to over 2^31 values. "
              "Use a smaller batch size, or check the declared lengths.");
}

struct ColumnSpec {
  std::string name;
  bool in_context = false;
  bool is_label = false;
  ValueType stored = kNoType;  // in the record
  ValueType type = kNoType;    // in the result
  int64_t length = 0;          // 0: as stored
  bool truncate = false;
  bool has_default = false;
  float default_float = 0;
  int64_t default_int = 0;
  std::string default_string;
  char element_kind = 0;  // For bytes that hold an array: NumPy's 'f', 'i' or 'u'.
  size_t element_size = 0;

  bool in_block() const { return length > 0 && type != kString; }
  bool is_scalar() const { return length == 1 && stored == kFloat; }
  size_t row_size() const { return length * (type == kFloat ? sizeof(float) : sizeof(int64_t)); }

  // Aligned, so that TensorFlow need not copy. Odd, so that columns fill different cache sets.
  size_t stride(size_t rows) const { return in_block() ? ((rows * row_size() + 63) / 64 | 1) * 64 : 0; }
};

struct Column {
  char* fixed = nullptr;  // Numbers of fixed length, in one of the blocks.
  Buffer<float> floats;
  Buffer<int64_t> ints, text_ends, row_splits;
  Buffer<char> text;
  size_t width = 1;  // Of every row, where there are no row splits.
};

struct Decoded {
  std::vector<int64_t> document_splits{0};
  std::vector<int64_t> stored_sizes;  // Of the lists, before any was cut.
  Buffer<char> blocks[2];  // Of the documents, and of the context.
  std::vector<Column> columns;
};

struct RecordFault {
  size_t record;
  std::string message;
};

}  // namespace rankview
