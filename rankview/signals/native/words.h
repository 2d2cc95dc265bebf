// Text to words, and words to the terms of the four units that signals/_text.py defines.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace rankview {

struct TermRules {
  int64_t hash_mask;
  int64_t pair_mixer;
  size_t trigram_words;
  std::array<int64_t, 3> trigram_mixers;
};

inline bool IsContinuationByte(char byte) { return (byte & 0xC0) == 0x80; }

// The words of some rows. Many words share a spelling, so what is slow is done for each spelling.
class Words {
 public:
  // A row is several strings of UTF-8. ASCII is lower-cased and split here. Any other character
  // counts as a letter as it stands, so the caller must have cleaned those.
  Words(std::string_view text, const int64_t* string_ends, const int64_t* row_splits, size_t rows)
      : letters_(text), slots_(kFirstSlots, kNone) {
    for (char& byte : letters_) byte = Cleaned(byte);
    splits_.push_back(0);
    for (size_t row = 0; row < rows; ++row) {
      for (int64_t string = row_splits[row]; string < row_splits[row + 1]; ++string) {
        AddWords(string_ends[string], string_ends[string + 1]);
      }
      splits_.push_back(spelling_of_word_.size());
    }
  }

  Words(const Words&) = delete;  // The spellings point into this object's letters.

  const std::vector<std::string_view>& spellings() const { return spellings_; }
  const std::vector<int32_t>& spelling_of_word() const { return spelling_of_word_; }
  const std::vector<int64_t>& splits() const { return splits_; }

  static std::string_view FirstCharacters(std::string_view word, size_t characters) {
    size_t end = 0;
    for (; end < word.size() && characters > 0; --characters) {
      ++end;
      while (end < word.size() && IsContinuationByte(word[end])) ++end;
    }
    return word.substr(0, end);
  }

  // Fills in the hashes of all rows of each unit in turn. `whole` and `stems` are by spelling.
  void Terms(const uint64_t* whole, const uint64_t* stems, const TermRules& rules,
             std::vector<int64_t>& hashes, std::vector<int64_t>& splits) const {
    splits.assign(1, 0);
    hashes.reserve(4 * spelling_of_word_.size());
    const auto add = [&](uint64_t hash) { hashes.push_back(hash & rules.hash_mask); };
    const auto for_each_row = [&](auto add_row) {
      for (size_t row = 0; row + 1 < splits_.size(); ++row) {
        add_row(spelling_of_word_.data() + splits_[row], splits_[row + 1] - splits_[row]);
        splits.push_back(hashes.size());
      }
    };
    for_each_row([&](const int32_t* words, size_t count) {
      for (size_t word = 0; word < count; ++word) add(whole[words[word]]);
    });
    for_each_row([&](const int32_t* words, size_t count) {
      for (size_t word = 0; word < count; ++word) add(stems[words[word]]);
    });
    for_each_row([&](const int32_t* words, size_t count) {
      for (size_t word = 1; word < count; ++word) {
        add(whole[words[word - 1]] * rules.pair_mixer + whole[words[word]]);
      }
    });
    std::vector<uint64_t> opening;
    for_each_row([&](const int32_t* words, size_t count) {
      opening.assign(1, ' ');
      for (size_t word = 0; word < count && word < rules.trigram_words; ++word) {
        AppendCodePoints(spellings_[words[word]], opening);
        opening.push_back(' ');
      }
      const auto [before, middle, after] = rules.trigram_mixers;
      for (size_t end = 2; end < opening.size(); ++end) {
        add(opening[end - 2] * before + opening[end - 1] * middle + opening[end] * after);
      }
    });
  }

 private:
  static constexpr int32_t kNone = -1;
  static constexpr size_t kFirstSlots = 256;

  static char Cleaned(char byte) {
    if (byte >= 'A' && byte <= 'Z') return byte - 'A' + 'a';
    const bool is_letter = (byte >= 'a' && byte <= 'z') || (byte & 0x80);
    const bool is_digit = byte >= '0' && byte <= '9';
    return is_letter || is_digit ? byte : ' ';
  }

  static void AppendCodePoints(std::string_view word, std::vector<uint64_t>& code_points) {
    for (const char letter : word) {
      const uint8_t byte = letter;
      if (IsContinuationByte(letter)) {
        code_points.back() = code_points.back() << 6 | (byte & 0x3F);
      } else if (byte >= 0xF0) {
        code_points.push_back(byte & 0x07);
      } else if (byte >= 0xE0) {
        code_points.push_back(byte & 0x0F);
      } else if (byte >= 0xC0) {
        code_points.push_back(byte & 0x1F);
      } else {
        code_points.push_back(byte);
      }
    }
  }

  void AddWords(size_t start, size_t end) {
    while (start < end) {
      size_t word_end = start;
      while (word_end < end && letters_[word_end] != ' ') ++word_end;
      if (word_end > start) AddWord({letters_.data() + start, word_end - start});
      start = word_end + 1;
    }
  }

  void AddWord(std::string_view word) {
    int32_t& number = SlotOf(word);
    if (number == kNone) {
      number = spellings_.size();
      spellings_.push_back(word);
    }
    spelling_of_word_.push_back(number);
    if (2 * spellings_.size() > slots_.size()) {
      slots_.assign(4 * slots_.size(), kNone);
      for (size_t known = 0; known < spellings_.size(); ++known) SlotOf(spellings_[known]) = known;
    }
  }

  // Returns the slot that holds a spelling's number, or the empty one where it belongs.
  int32_t& SlotOf(std::string_view word) {
    size_t slot = std::hash<std::string_view>()(word);
    while (true) {
      int32_t& number = slots_[slot++ & (slots_.size() - 1)];
      if (number == kNone || spellings_[number] == word) return number;
    }
  }

  std::string letters_;
  std::vector<int32_t> slots_;  // A hash table of places in `spellings_`, at most half full.
  std::vector<std::string_view> spellings_;
  std::vector<int32_t> spelling_of_word_;
  std::vector<int64_t> splits_;
};

}  // namespace rankview
