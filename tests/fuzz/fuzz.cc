// Feeds one input to every reader of untrusted bytes, and checks that decoding and encoding agree.
#include <cstdlib>

#include "changes.h"
#include "decode.h"
#include "pad.h"
#include "scan.h"
#include "strings_op.h"

using namespace rankview;

namespace {

std::vector<ColumnSpec> specs() {
  std::vector<ColumnSpec> all;
  const auto add = [&](const char* name, bool in_context, ValueType stored, ValueType type, int64_t length,
                       char element_kind = 0, size_t element_size = 0) {
    ColumnSpec& spec = all.emplace_back();
    spec.name = name;
    spec.in_context = in_context;
    spec.stored = stored;
    spec.type = type;
    spec.length = length;
    spec.has_default = length > 0;
    spec.truncate = length > 1;
    spec.element_kind = element_kind;
    spec.element_size = element_size;
  };
  add("i", false, kInt, kInt, 0);  // First, for the round trip.
  add("f", false, kFloat, kFloat, 0);
  add("s", false, kString, kString, 2);
  add("y", false, kFloat, kFloat, 1);
  add("v", false, kFloat, kFloat, 3);
  add("h", false, kString, kFloat, 2, 'f', 2);
  add("b", false, kString, kInt, 0, 'i', 4);
  add("q", true, kString, kString, 0);
  add("c", true, kInt, kInt, 2);
  add("a longer name of one float", false, kFloat, kFloat, 1);
  all[4].default_floats = {1, 2, 3};
  return all;
}

bool equal(const Buffer<int64_t>& a, const Buffer<int64_t>& b) {
  return std::equal(a.data(), a.data() + a.size(), b.data(), b.data() + b.size());
}

// Each record is a copy that dies with the next fetch, so that a pointer kept into it is caught.
Decoded decode(const std::vector<Bytes>& records, size_t list_size = SIZE_MAX) {
  static const Decoder decoder(specs());
  size_t bytes = 0;
  for (const Bytes record : records) bytes += record.size();
  std::vector<char> copy;
  return decoder.decode(records.size(), bytes, [&](size_t index) {
    copy = std::vector<char>(records[index].begin(), records[index].end());
    return Bytes(copy.data(), copy.size());
  }, list_size);
}

// The strings, joined again, must be the text. It is a copy, so that reading past its end is caught.
void check_strings(const Column& column) {
  const std::vector<char> copy(column.text.data(), column.text.data() + column.text.size());
  std::vector<TensorString> strings(column.text_ends.size() - 1);
  std::vector<Bytes> copied(strings.size());
  const auto on_copy = [&](TensorString* to, const char* from, size_t size) { copied[to - strings.data()] = {from, size}; };
  const Bytes text(copy.data(), copy.size());
  if (!cut_strings(text, column.text_ends.data(), strings.size(), strings.data(), on_copy)) std::abort();
  std::string joined;
  for (size_t at = 0; at < strings.size(); ++at) joined.append(strings[at].bytes, strings[at].four_times_size / 4).append(copied[at]);
  if (joined != text) std::abort();
}

// The column "y" must hold the same values with and without padding.
void check_padding(Bytes record, const Decoded& whole) {
  static const std::vector<ColumnSpec> all = specs();
  const size_t list_size = record.size() % 4, stored = whole.document_splits[1];
  Decoded padded = decode({record, Bytes(), record}, list_size ? list_size : SIZE_MAX);
  Padder(padded, list_size).pad(all);
  const size_t width = padded.document_splits[1];
  if (std::memcmp(padded.columns[3].fixed + 2 * width * 4, whole.columns[3].fixed, std::min(stored, width) * 4)) std::abort();
  if (padded.columns[0].ints.size() != 3 * width * padded.columns[0].width) std::abort();
  check_strings(padded.columns[2]);
  check_strings(padded.columns[7]);
}

void decode_and_encode(Bytes record) {
  Decoded first;
  try {
    first = decode({record, record});
  } catch (const RecordFault&) {
    return;
  }
  check_padding(record, first);
  const Column& column = first.columns[0];
  const std::vector<SourceColumn> none, sources{
      {"i", kInt, reinterpret_cast<const char*>(column.ints.data()), nullptr, column.row_splits.data(), 0}};
  std::string lists[2];
  for (int list = 0; list < 2; ++list) {
    Encoder(none, sources).put_record(lists[list], kElwc, list, first.document_splits[list],
                                      first.document_splits[list + 1]);
  }
  const Decoded second = decode({lists[0], lists[1]});
  const Column& again = second.columns[0];
  if (!equal(again.ints, column.ints) || !equal(again.row_splits, column.row_splits)) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Bytes input(reinterpret_cast<const char*>(data), size);
  for (const Frame& frame : split_frames(input, false).frames) {
    if (frame.state == kSound) decode_and_encode(input.substr(frame.start + kHeaderSize, frame.payload_size));
  }
  decode_and_encode(input);
  likely_kinds(input);
  static const Changes changes({{"x", "y"}, {"q", "s"}}, {"y", "i"});
  try {
    if (const auto updated = changes.apply(input)) {
      if (changes.apply(*updated)) std::abort();
      decode_and_encode(changes.with_former(*updated));
    }
  } catch (const Fault&) {
  }
  const SequenceLayout layouts[] = {{}, {{{{"f", 2}, {"i", 1}, {"s", 1}}}, true}};
  for (const SequenceLayout& layout : layouts) {
    try {
      decode_and_encode(sequence_to_elwc(input, layout).record);
    } catch (const Fault&) {
    }
  }
  for (const RecordKind kind : {kElwc, kSequenceExample, kExample, kExampleInExample}) {
    const ScanOptions options{kind, layouts[size % 2], "y", "q", "s", {{"b", 4}}, {"q", "s"}, {"y", "x"}, {"i"}, 0};
    Scanner(options).scan({input, input.substr(0, size / 2), input});
  }
  return 0;
}
