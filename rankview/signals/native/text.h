// The text measures of one list in one unit. signals/_text.py gives each formula in words.
// Sums run in the order of the TensorFlow graph's, so that the two round alike.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace rankview {

constexpr size_t kUnits = 4;
constexpr size_t kWordsUnit = 0;
constexpr size_t kStemsUnit = 1;
constexpr size_t kDocumentMeasures = 4;
constexpr size_t kMatchMeasures = 10;

constexpr double kBm25K1 = 1.2;
constexpr double kBm25B = 0.75;
constexpr double kStemVotePower = 8;
constexpr double kLengthScale = 3;  // The logarithm of about twenty terms.

inline double Ratio(double above, double below) { return below == 0 ? 0 : above / below; }

// The term hashes of one text.
struct Text {
  const int64_t* first;
  const int64_t* last;

  const int64_t* begin() const { return first; }
  const int64_t* end() const { return last; }
  size_t size() const { return last - first; }
};

// The IDFs of one unit of one field.
struct IdfTable {
  const double* by_bucket;
  size_t buckets;  // A power of two.
  int64_t offset;

  double Of(int64_t hash) const { return by_bucket[(hash + offset) & (buckets - 1)]; }
};

// The documents of one list, indexed by their terms. One object serves list after list.
class ListIndex {
 public:
  void Build(const std::vector<Text>& texts, const IdfTable& idf, double mean_length) {
    idf_ = idf;
    size_t term_count = 0;
    for (const Text& text : texts) term_count += text.size();
    Clear(term_count);
    for (const Text& text : texts) AddDocument(text);
    for (Term& term : terms_) {
      term.idf = idf.Of(term.hash);
      if (term.holders > 1) term.commonness = std::sqrt((term.holders - 1.0) / texts.size());
    }
    for (Document& document : documents_) Weigh(document, mean_length);
  }

  // Writes each document's measures. The rows of `out` are `stride` apart.
  void DocumentMeasures(double* out, size_t stride) const {
    for (const Document& document : documents_) {
      double total_idf = 0;
      double highest_idf = 0;
      for (size_t entry = document.first_entry; entry < document.last_entry; ++entry) {
        const double idf = terms_[entries_[entry].term].idf;
        total_idf += idf * entries_[entry].count;
        highest_idf = std::max(highest_idf, idf);
      }
      out[0] = std::log1p(document.length) / kLengthScale;
      out[1] = Ratio(total_idf, document.length);
      out[2] = highest_idf;
      out[3] = Ratio(document.common_weight, document.weight);
      out += stride;
    }
  }

  void MatchMeasures(Text query_text, bool is_stems, double* out, size_t stride) {
    const Query query = MarkQuery(query_text);
    double all_votes = 0;
    for (size_t number = 0; number < documents_.size(); ++number) {
      Document& document = documents_[number];
      const Matches matches = FindMatches(document);
      double* row = out + number * stride;
      row[0] = Ratio(matches.weight, query.weight);
      row[1] = Ratio(matches.weight, document.weight);
      row[2] = Ratio(matches.squared_weight,
                     std::sqrt(query.squared_weight * document.squared_weight));
      row[3] = Ratio(2 * matches.bm25, query.weight);
      row[4] = Ratio(matches.count, query.length);
      row[5] = Ratio(matches.highest_idf, query.highest_idf);
      row[6] = Ratio(matches.uncommonness, query.length);
      row[9] = std::log1p(query.length) / kLengthScale;

      document.vote = is_stems ? std::pow(row[3] / 2, kStemVotePower) : row[0] * row[0];
      CastVote(document);
      all_votes += document.vote;
    }
    for (size_t number = 0; number < documents_.size(); ++number) {
      const Feedback feedback = EarnedBy(documents_[number]);
      double* row = out + number * stride;
      row[7] = Ratio(2 * feedback.total, documents_[number].weight * std::sqrt(all_votes));
      row[8] = Ratio(4 * feedback.highest, std::sqrt(all_votes));
    }
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Term {
    int64_t hash;
    uint32_t holders = 0;
    uint32_t newest_entry = kNone;
    double idf = 0;
    double commonness = 0;
    double votes = 0;
    bool is_in_query = false;
  };

  // One distinct term of one document.
  struct Entry {
    uint32_t term;
    uint32_t count;
  };

  struct Document {
    size_t first_entry;
    size_t last_entry;
    double length;
    double weight = 0;
    double squared_weight = 0;
    double common_weight = 0;
    double bm25_damping = 0;
    double vote = 0;
  };

  struct Query {
    double length = 0;
    double weight = 0;
    double squared_weight = 0;
    double highest_idf = 0;
  };

  struct Matches {
    double count = 0;
    double weight = 0;
    double squared_weight = 0;
    double bm25 = 0;
    double uncommonness = 0;
    double highest_idf = 0;
  };

  struct Feedback {
    double total = 0;
    double highest = 0;
  };

  void Clear(size_t term_count) {
    size_t slots = 16;
    while (slots < 2 * term_count) slots *= 2;
    slots_.assign(slots, kNone);
    terms_.clear();
    entries_.clear();
    documents_.clear();
  }

  // Returns the slot that holds a term's number, or the empty one where it belongs.
  uint32_t& SlotOf(int64_t hash) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;  // Trigram hashes are not well mixed.
    size_t slot = (hash * kGoldenRatio) >> 32;
    while (true) {
      uint32_t& term = slots_[slot++ & (slots_.size() - 1)];
      if (term == kNone || terms_[term].hash == hash) return term;
    }
  }

  void AddDocument(Text text) {
    const size_t first_entry = entries_.size();
    for (const int64_t hash : text) {
      uint32_t& number = SlotOf(hash);
      if (number == kNone) {
        number = terms_.size();
        terms_.push_back({hash});
      }
      Term& term = terms_[number];
      const bool is_repeated = term.newest_entry != kNone && term.newest_entry >= first_entry;
      if (is_repeated) {
        ++entries_[term.newest_entry].count;
      } else {
        ++term.holders;
        term.newest_entry = entries_.size();
        entries_.push_back({number, 1});
      }
    }
    documents_.push_back({first_entry, entries_.size(), static_cast<double>(text.size())});
  }

  void Weigh(Document& document, double mean_length) const {
    for (size_t entry = document.first_entry; entry < document.last_entry; ++entry) {
      const Term& term = terms_[entries_[entry].term];
      document.weight += term.idf;
      document.squared_weight += term.idf * term.idf;
      document.common_weight += term.idf * term.commonness;
    }
    document.bm25_damping = kBm25K1 * (1 - kBm25B + kBm25B * Ratio(document.length, mean_length));
  }

  // Marks the terms that the query holds, and forgets the votes of any query before it.
  Query MarkQuery(Text text) {
    for (Term& term : terms_) {
      term.is_in_query = false;
      term.votes = 0;
    }
    std::vector<int64_t> distinct(text.begin(), text.end());
    std::sort(distinct.begin(), distinct.end());
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());

    Query query;
    query.length = text.size();
    for (const int64_t hash : distinct) {
      const double idf = idf_.Of(hash);
      query.weight += idf;
      query.squared_weight += idf * idf;
      query.highest_idf = std::max(query.highest_idf, idf);
      const uint32_t term = SlotOf(hash);
      if (term != kNone) terms_[term].is_in_query = true;
    }
    return query;
  }

  Matches FindMatches(const Document& document) const {
    Matches matches;
    for (size_t entry = document.first_entry; entry < document.last_entry; ++entry) {
      const Term& term = terms_[entries_[entry].term];
      if (!term.is_in_query) continue;
      const double count = entries_[entry].count;
      matches.count += 1;
      matches.weight += term.idf;
      matches.squared_weight += term.idf * term.idf;
      matches.bm25 += term.idf * (count / (count + document.bm25_damping));
      matches.uncommonness += 1 - term.commonness;
      matches.highest_idf = std::max(matches.highest_idf, term.idf);
    }
    return matches;
  }

  void CastVote(const Document& document) {
    for (size_t entry = document.first_entry; entry < document.last_entry; ++entry) {
      terms_[entries_[entry].term].votes += document.vote;
    }
  }

  Feedback EarnedBy(const Document& document) const {
    Feedback feedback;
    for (size_t entry = document.first_entry; entry < document.last_entry; ++entry) {
      const Term& term = terms_[entries_[entry].term];
      const double votes_of_others = term.votes - document.vote;
      if (term.is_in_query || votes_of_others <= 0) continue;
      const double earned = term.idf * std::sqrt(votes_of_others);
      feedback.total += earned;
      feedback.highest = std::max(feedback.highest, earned);
    }
    return feedback;
  }

  IdfTable idf_{};
  std::vector<uint32_t> slots_;  // A hash table of places in `terms_`, at most half full.
  std::vector<Term> terms_;
  std::vector<Entry> entries_;
  std::vector<Document> documents_;
};

}  // namespace rankview
