// Strings as a serialized TensorProto, which is the quickest way to have TensorFlow make them.
//
//   TensorProto { dtype = 1; TensorShapeProto { repeated Dim { size = 1; } dim = 2; } shape = 2;
//                 tensor_content = 4: each string's size as a varint, then all their bytes }
#pragma once

#include <vector>

#include "memory.h"
#include "wire.h"

namespace rankview {

// All that comes before the strings' own bytes. `ends` has `count + 1` values, from 0.
inline Buffer<char> string_tensor_head(const int64_t* ends, size_t count, const std::vector<int64_t>& shape) {
  constexpr int kStringType = 7;
  std::string dimensions;
  for (const int64_t size : shape) {
    put_header(dimensions, 2, 1 + varint_size(size));
    dimensions.push_back(tag_of(1, kVarint)), put_varint(dimensions, size);
  }
  Buffer<char> sizes, head;
  char* const start = sizes.room(count + ends[count] / 128);  // A further byte takes 128 of text.
  char* at = start;
  for (size_t index = 0; index < count; ++index) {
    uint64_t size = ends[index + 1] - ends[index];
    for (; size >= 0x80; size >>= 7) *at++ = char(size | 0x80);
    *at++ = char(size);
  }
  head.push_back(tag_of(1, kVarint)), head.push_back(kStringType);
  put_field(head, 2, dimensions);
  put_header(head, 4, at - start + ends[count]);
  head.append(Bytes(start, at - start));
  return head;
}

}  // namespace rankview
