// Feature names: a hash table for the inner loop, and protobuf's UTF-8 rule.
#pragma once

#include <algorithm>
#include <vector>

#include "wire.h"

namespace rankview {

constexpr uint64_t kHashMultiplier = 0x9e3779b97f4a7c15u;  // 2^64 over the golden ratio.

// Hashes one more word into `hash`.
inline uint64_t mix(uint64_t hash, uint64_t word) {
  const __uint128_t product = static_cast<__uint128_t>(hash ^ word) * kHashMultiplier;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// A text with its first 16 bytes as two words, so that short names compare without a loop.
struct Name : Bytes {
  uint64_t head = 0, tail = 0;

  explicit Name(Bytes text) : Bytes(text) {
    char padded[16] = {};
    text.copy(padded, 16);
    head = load<uint64_t>(padded);
    tail = load<uint64_t>(padded + 8);
  }

  // Does the same without branches to mispredict, for a text from whose start 16 bytes can be read.
  Name(const char* text, size_t size) : Bytes(text, size) {
    static constexpr char kMask[32] = {'\xff', '\xff', '\xff', '\xff', '\xff', '\xff', '\xff', '\xff',
                                       '\xff', '\xff', '\xff', '\xff', '\xff', '\xff', '\xff', '\xff'};
    const char* mask = kMask + 16 - std::min<size_t>(size, 16);
    head = load<uint64_t>(text) & load<uint64_t>(mask);
    tail = load<uint64_t>(text + 8) & load<uint64_t>(mask + 8);
  }

  uint64_t hash() const {
    uint64_t hash = mix(mix(size(), head), tail);
    for (size_t at = 16; at < size(); at += 8) {
      hash = mix(hash, load<uint64_t>(data() + std::min(at, size() - 8)));
    }
    return hash;
  }
};

// Numbers names in the order they were added.
class NameTable {
 public:
  static constexpr int kAbsent = -1;

  // Returns a name's number, or kAbsent.
  __attribute__((always_inline)) int find(const Name& name) const {
    for (size_t at = name.hash();; ++at) {
      const int index = slots_[at & mask_];
      if (index == kAbsent) return kAbsent;
      const Known& known = known_[index];
      if (((known.head ^ name.head) | (known.tail ^ name.tail) | (known.size ^ name.size())) == 0 &&
          (name.size() <= 16 || names_[index] == name)) {
        return index;
      }
    }
  }

  void add(Bytes text) {
    const Name name(names_.emplace_back(text));
    known_.push_back({name.head, name.tail, name.size()});
    if (names_.size() * kSparseness > slots_.size()) {
      slots_.assign(slots_.size() * 2, kAbsent);
      mask_ = slots_.size() - 1;
      for (size_t index = 0; index + 1 < names_.size(); ++index) place(index);
    }
    place(names_.size() - 1);
  }

 private:
  static constexpr size_t kSparseness = 16;  // A collision is a mispredicted branch.

  struct Known {
    uint64_t head, tail, size;
  };

  // Puts a name's number into the first free slot from its hash on.
  void place(size_t index) {
    size_t at = Name(names_[index]).hash();
    while (slots_[at & mask_] != kAbsent) ++at;
    slots_[at & mask_] = static_cast<int>(index);
  }

  std::vector<int> slots_ = std::vector<int>(1024, kAbsent);
  size_t mask_ = 1023;
  std::vector<Known> known_;
  std::vector<std::string> names_;
};

// Returns how many bytes follow the first one of a UTF-8 character that is not ASCII.
inline size_t continuation_bytes(uint8_t lead) {
  if (lead >= 0xf0) return 3;
  return lead >= 0xe0 ? 2 : 1;
}

// Returns whether a text is UTF-8, with no overlong form, no surrogate and nothing past U+10FFFF.
inline bool is_utf8(Bytes text) {
  for (size_t at = 0; at < text.size();) {
    const uint8_t lead = text[at++];
    if (lead < 0x80) continue;
    const size_t more = continuation_bytes(lead);
    if (lead < 0xc2 || lead > 0xf4 || text.size() - at < more) return false;
    uint32_t point = lead & (0x3f >> more);
    for (size_t i = 0; i < more; ++i, ++at) {
      if ((text[at] & 0xc0) != 0x80) return false;
      point = point << 6 | (text[at] & 0x3f);
    }
    constexpr uint32_t kLeastPoint[] = {0, 0x80, 0x800, 0x10000};  // By `more`.
    if (point < kLeastPoint[more] || point > 0x10ffff || (point >= 0xd800 && point < 0xe000)) return false;
  }
  return true;
}

inline void require_utf8(Bytes name) {
  if (!is_utf8(name)) malformed("a feature name is not UTF-8");
}

}  // namespace rankview
