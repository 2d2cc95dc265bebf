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

  // Whether `example` differs from the learned one in its Features alone.
  bool fits(Bytes example) {
    if (example.size() != skeleton_.size() || example.empty()) return false;
    const char *bytes = example.data(), *skeleton = skeleton_.data(), *mask = mask_.data();
    char difference = 0;
    for (size_t at = 0; at < example.size(); ++at) difference |= (bytes[at] ^ skeleton[at]) & mask[at];
    if (!difference && ++hits_ == kHitsThatPay) wait_ = 0, patience_ = 1;
    return !difference;
  }

  // The declared features, in stored order, so that a repeated key's last value wins.
  const std::vector<Value>& values() const { return values_; }

  // Asked after each miss. Where layouts keep changing, learning them becomes rare.
  bool should_learn() {
    if (wait_-- > 0) return false;
    wait_ = patience_ = std::min(2 * patience_, 1024);
    return true;
  }

  void begin(Bytes example) {
    example_ = example;
    hits_ = 0;
    skeleton_.assign(example.size() <= kMaxSize ? example : Bytes());
    mask_.assign(skeleton_.size(), '\xff');
    values_.clear();
  }

  // `column` is negative for a feature that is not declared.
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

  // With few, long values, walking skips them while comparing would read them.
  void end(size_t entries) {
    if (skeleton_.size() > 64 * entries) skeleton_.clear();
  }

 private:
  static constexpr size_t kMaxSize = 1 << 20, kHitsThatPay = 8;
  Bytes example_;  // Only while learning.
  std::string skeleton_, mask_;
  std::vector<Value> values_;
  size_t hits_ = 0;
  int wait_ = 0, patience_ = 1;
};

}  // namespace rankview
