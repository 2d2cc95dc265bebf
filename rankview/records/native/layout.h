// Remembers where a document's values lie, to find them in the next without walking it.
//
// Most writers give every document the same keys in the same order, with values of the same size.
// Comparing a document with an earlier one's skeleton is then much faster than walking it.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "wire.h"

namespace rankview {

class Layout {
 public:
  struct Value {
    int column;
    size_t offset, size;
  };

  // Returns whether `example` differs from the learned one in its Features alone.
  bool fits(Bytes example) {
    if (example.size() != skeleton_.size() || example.empty()) return false;
    const char *bytes = example.data(), *skeleton = skeleton_.data(), *mask = mask_.data();
    char difference = 0;
    for (size_t at = 0; at < example.size(); ++at) difference |= (bytes[at] ^ skeleton[at]) & mask[at];
    if (!difference && ++hits_ == kHitsThatPay) {
      wait_ = 0;
      patience_ = 1;
    }
    return !difference;
  }

  // Returns the declared features, in stored order, so that a repeated key's last value wins.
  const std::vector<Value>& values() const { return values_; }

  // Returns whether to learn the document that just missed. Where layouts keep changing, learning
  // them becomes rare.
  bool should_learn() {
    if (wait_-- > 0) return false;
    patience_ = std::min(2 * patience_, int{kMaxPatience});
    wait_ = patience_;
    return true;
  }

  // Starts to learn a document. `add` follows for each of its entries, and then `end`.
  void begin(Bytes example) {
    example_ = example;
    hits_ = 0;
    skeleton_.assign(example.size() <= kMaxSize ? example : Bytes());
    mask_.assign(skeleton_.size(), '\xff');
    values_.clear();
  }

  // Marks a Feature's bytes as free to differ. `column` is negative if it is not declared.
  void add(int column, Bytes feature) {
    const std::less<const char*> before;
    if (before(feature.data(), example_.data()) || before(example_.data() + example_.size(), feature.data())) {
      skeleton_.clear();  // It was merged from parts, or is absent.
    }
    if (skeleton_.empty()) return;
    const size_t offset = feature.data() - example_.data();
    mask_.replace(offset, feature.size(), feature.size(), 0);
    if (column >= 0) values_.push_back({column, offset, feature.size()});
  }

  // Drops a layout of few, long values: walking skips them, while comparing would read them.
  void end(size_t entries) {
    if (skeleton_.size() > kMaxBytesAnEntry * entries) skeleton_.clear();
  }

 private:
  static constexpr size_t kMaxSize = 1 << 20;
  static constexpr size_t kMaxBytesAnEntry = 64;
  static constexpr size_t kHitsThatPay = 8;
  static constexpr int kMaxPatience = 1024;
  Bytes example_;  // Only while learning.
  std::string skeleton_, mask_;
  std::vector<Value> values_;
  size_t hits_ = 0;
  int wait_ = 0;      // Misses until the next learning.
  int patience_ = 1;  // What the wait last started from.
};

}  // namespace rankview
