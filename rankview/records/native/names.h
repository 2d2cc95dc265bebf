// Feature names: a hash table for the inner loop, and protobuf's UTF-8 rule.
#pragma once

#include <vector>

#include "wire.h"

namespace rankview {

inline uint64_t mix(uint64_t hash, uint64_t word) {
  const __uint128_t product = static_cast<__uint128_t>(hash ^ word) * 0x9e3779b97f4a7c15u;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// With the size, these two words tell apart any two texts of up to 16 bytes.
struct Ends {
  uint64_t head = 0, tail = 0;

  explicit Ends(Bytes text) {
    const char* at = text.data();
    const size_t size = text.size();
    if (size >= 8) {
      head = load<uint64_t>(at), tail = load<uint64_t>(at + size - 8);
    } else if (size >= 4) {
      head = load<uint32_t>(at), tail = load<uint32_t>(at + size - 4);
    } else if (size > 0) {
      head = uint8_t(at[0]) | uint8_t(at[size / 2]) << 8 | uint8_t(at[size - 1]) << 16;
    }
  }
};

inline uint64_t hash_of(Bytes text, const Ends& ends) {
  uint64_t hash = mix(text.size() << 56, ends.head);
  for (size_t at = 8; at + 8 < text.size(); at += 8) hash = mix(hash, load<uint64_t>(&text[at]));
  return mix(hash, ends.tail);
}

inline uint64_t hash_of(Bytes text) { return hash_of(text, Ends(text)); }

// Numbers names in the order they were added.
class NameTable {
 public:
  static constexpr int kAbsent = -1;

  int find(Bytes name) const {
    const Ends ends(name);
    for (size_t at = hash_of(name, ends);; ++at) {
      const Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.index == kAbsent) return kAbsent;
      if (slot.ends.head == ends.head && slot.ends.tail == ends.tail && slot.size == name.size() &&
          (name.size() <= 16 || names_[slot.index] == name)) {
        return slot.index;
      }
    }
  }

  int add(Bytes name) {
    names_.emplace_back(name);
    if (names_.size() * 4 > slots_.size()) {
      slots_.assign(slots_.size() * 4, Slot());
      for (int index = 0; index + 1 < size(); ++index) place(index);
    }
    place(size() - 1);
    return size() - 1;
  }

  int size() const { return static_cast<int>(names_.size()); }

 private:
  struct Slot {
    Ends ends{Bytes()};
    uint32_t size = 0;
    int index = kAbsent;
  };

  void place(int index) {
    const Bytes name = names_[index];
    size_t at = hash_of(name);
    while (slots_[at & (slots_.size() - 1)].index != kAbsent) ++at;
    slots_[at & (slots_.size() - 1)] = {Ends(name), static_cast<uint32_t>(name.size()), index};
  }

  std::vector<Slot> slots_ = std::vector<Slot>(64);
  std::vector<std::string> names_;
};

inline bool is_utf8(Bytes text) {
  for (size_t at = 0; at < text.size();) {
    const uint8_t lead = text[at++];
    if (lead < 0x80) continue;
    const size_t more = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
    if (lead < 0xc2 || lead > 0xf4 || text.size() - at < more) return false;
    uint32_t point = lead & (0x3f >> more);
    for (size_t i = 0; i < more; ++i, ++at) {
      if ((text[at] & 0xc0) != 0x80) return false;
      point = point << 6 | (text[at] & 0x3f);
    }
    const uint32_t least = more == 3 ? 0x10000 : more == 2 ? 0x800 : 0x80;
    if (point < least || point > 0x10ffff || (point >= 0xd800 && point < 0xe000)) return false;
  }
  return true;
}

inline void require_utf8(Bytes name) {
  if (!is_utf8(name)) malformed("a feature name is not UTF-8");
}

}  // namespace rankview
