// Recognizes map entries of one float by their bytes, without parsing them.
//
// Where documents differ in their keys, no layout fits. Their entries still repeat: in one that
// holds a single float, all but the last four bytes follow from the key.
//
//   0A size  0A key_size key  12 08 12 06 0A 04  float
//
// Looking those bytes up as a few words is about twice as fast as parsing them.
#pragma once

#include <algorithm>
#include <vector>

#include "names.h"

namespace rankview {

class FloatEntries {
 public:
  // `longest` is the size of the longest key that is worth remembering.
  explicit FloatEntries(size_t longest) : words_(words_for(longest)) {}

  // Remembers the entry of a key. `column` is negative for a feature that is not declared.
  void add(Bytes key, int column) {
    if (key.empty() || key.size() > room(words_) || known_.size() == kMaxKnown) return;
    char entry[8 * kMaxWords] = {0x0a, char(key.size() + 12), 0x0a, char(key.size())};
    key.copy(entry + 4, key.size());
    std::memcpy(entry + 4 + key.size(), "\x12\x08\x12\x06\x0a\x04", 6);
    if (slots_.empty()) {
      slots_.resize(1 << kSlotBits);
      known_.emplace_back();
    }
    Known added{{}, column};
    uint16_t& slot = slots_[read(entry, key.size() + kFrame, words_, added.words)];
    if (slot) return;  // A key that collides is parsed.
    slot = known_.size();
    known_.push_back(added);
  }

  // Calls on_float(column, value) up to the first entry that is not known, and returns its start.
  template <typename OnFloat>
  const char* take(const char* at, const char* end, OnFloat on_float) const {
    if (slots_.empty()) return at;
    switch (words_) {
      case 2: return take_by<2>(at, end, on_float);
      case 3: return take_by<3>(at, end, on_float);
      case 5: return take_by<5>(at, end, on_float);
      default: return take_by<kMaxWords>(at, end, on_float);
    }
  }

 private:
  static constexpr size_t kMaxWords = 7;
  static constexpr size_t kMaxKnown = 2048;
  static constexpr size_t kSlotBits = 14;
  static constexpr size_t kFrame = 14;  // The bytes of an entry beside its key.

  struct Known {
    uint64_t words[kMaxWords];
    int column;
  };

  // Returns the size of the longest key whose entry, without the float, fits in so many words.
  static constexpr size_t room(size_t words) { return 8 * words + sizeof(float) - kFrame; }

  // Returns the fewest words, of the counts that `take` is compiled for, that a key needs.
  static constexpr size_t words_for(size_t key_size) {
    if (key_size <= room(2)) return 2;
    if (key_size <= room(3)) return 3;
    if (key_size <= room(5)) return 5;
    return kMaxWords;
  }

  // Reads all but the float as words that may overlap, and returns their slot.
  __attribute__((always_inline)) static size_t read(const char* entry, size_t size, size_t count, uint64_t* words) {
    const size_t last = size - sizeof(float) - 8;
    uint64_t hash = 0;
    for (size_t at = 0; at < count; ++at) {
      words[at] = load<uint64_t>(entry + (at + 1 == count ? last : std::min(8 * at, last)));
      hash = (hash << 23 | hash >> 41) ^ words[at];
    }
    return hash * kHashMultiplier >> (64 - kSlotBits);
  }

  template <size_t kWords, typename OnFloat>
  __attribute__((noinline)) const char* take_by(const char* at, const char* end, OnFloat on_float) const {
    const uint16_t* const slots = slots_.data();
    const Known* const known = known_.data();
    for (size_t size; size_t(end - at) > kFrame; at += size) {
      size = uint8_t(at[1]) + 2;
      // For an empty key, or less, the difference wraps around and is too large as well.
      if (size - kFrame - 1 >= room(kWords) || size > size_t(end - at)) break;
      uint64_t words[kWords], difference = 0;
      const Known& candidate = known[slots[read(at, size, kWords, words)]];
      for (size_t word = 0; word < kWords; ++word) difference |= words[word] ^ candidate.words[word];
      if (difference) break;
      if (candidate.column >= 0) on_float(candidate.column, load<float>(at + size - sizeof(float)));
    }
    return at;
  }

  size_t words_;
  std::vector<uint16_t> slots_;
  std::vector<Known> known_;  // The first is all zeros, which no entry is.
};

}  // namespace rankview
