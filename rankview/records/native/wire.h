// The protobuf wire format, with every read checked against the end of its message.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are copied as little-endian");

namespace rankview {

using Bytes = std::string_view;

// A record that cannot be used. The message is written for the user.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

[[noreturn]] __attribute__((noinline, cold)) inline void malformed(const char* cause) {
  throw Fault(std::string("the record does not parse: ") + cause +
              ". Write it again with a protobuf library.");
}

// Reads a value at any alignment.
template <typename T>
inline T load(const char* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

enum WireType { kVarint = 0, kFixed64 = 1, kSized = 2, kGroup = 3, kGroupEnd = 4, kFixed32 = 5 };

constexpr uint32_t tag_of(int field, WireType type = kSized) { return field << 3 | type; }

// Reads the fields of one message, front to back. Throws Fault where it is malformed.
class Reader {
 public:
  explicit Reader(Bytes message) : at_(message.data()), end_(at_ + message.size()) {}

  bool more() const { return at_ != end_; }
  size_t left() const { return end_ - at_; }

  __attribute__((always_inline)) uint64_t varint(int max_bytes = kMaxBytesOf64Bits) {
    if (__builtin_expect(more() && static_cast<int8_t>(*at_) >= 0, 1)) return *at_++;
    uint64_t value = 0;
    for (int i = 0; i < max_bytes && more(); ++i) {
      const uint8_t byte = *at_++;
      value |= uint64_t{byte & 0x7fu} << (7 * i);
      if (byte < 0x80) return value;
    }
    malformed("a number is cut off or too long");
  }

  uint32_t tag() { return static_cast<uint32_t>(varint(kMaxBytesOf32Bits)); }

  Bytes take(uint64_t size) {
    if (size > left()) malformed("a field runs past its message");
    at_ += size;
    return Bytes(at_ - size, size);
  }

  // Reads a length, and returns that many bytes.
  Bytes sized() { return take(varint(kMaxBytesOf32Bits)); }

  // Skips a field's value. It works on a copy, so that the compiler can keep a reader in registers.
  void skip(uint32_t tag) {
    Reader copy = *this;
    copy.skip(tag, 0);
    at_ = copy.at_;
  }

 private:
  void skip(uint32_t tag, int depth) {
    if (tag >> 3 == 0) malformed("a field has the number 0");
    switch (tag & 7) {
      case kVarint: varint(); return;
      case kFixed64: take(8); return;
      case kSized: sized(); return;
      case kFixed32: take(4); return;
      case kGroup:
        if (depth == kMaxGroupDepth) malformed("groups are nested over 100 deep");
        // The tag that ends a group is one more than that which starts it.
        for (uint32_t inner; (inner = this->tag()) != tag + 1;) skip(inner, depth + 1);
        return;
      default: malformed("a field has an unknown wire type");
    }
  }

  static constexpr int kMaxBytesOf64Bits = 10;  // As a varint.
  static constexpr int kMaxBytesOf32Bits = 5;
  static constexpr int kMaxGroupDepth = 100;  // protobuf's own recursion limit
  const char* at_;
  const char* end_;
};

// Returns how many bytes a number takes as a varint, which holds 7 bits in each.
inline size_t varint_size(uint64_t value) { return (63 - __builtin_clzll(value | 1)) / 7 + 1; }

// Returns the size of a length-delimited field that holds `payload` bytes.
inline size_t field_size(size_t payload) { return 1 + varint_size(payload) + payload; }

template <typename Out>
inline void put_varint(Out& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

template <typename Out>
inline void put_header(Out& out, int field, size_t payload) {
  out.push_back(static_cast<char>(tag_of(field)));
  put_varint(out, payload);
}

template <typename Out>
inline void put_field(Out& out, int field, Bytes payload) {
  put_header(out, field, payload.size());
  out.append(payload);
}

}  // namespace rankview
