// Walks tf.train.Example and ELWC messages by protobuf's rules: a repeated message field is
// merged, the last map entry and the last oneof member win, and unknown fields are skipped.
//
//   ELWC     { repeated Example examples = 1; Example context = 2; }
//   Example  { Features features = 1; }
//   Features { map<string, Feature> feature = 1; }
//   Feature  { oneof { BytesList = 1; FloatList = 2; Int64List = 3; } }, each { repeated value = 1; }
#pragma once

#include <list>

#include "names.h"

namespace rankview {

enum ValueType { kNoType = 0, kString = 1, kFloat = 2, kInt = 3 };  // Feature's field numbers

inline const char* type_name(ValueType type) {
  if (type == kString) return "string";
  return type == kFloat ? "float32" : "int64";
}

// The BytesList, FloatList or Int64List of a Feature, still serialized.
struct ValueList {
  ValueType type = kNoType;
  Bytes body;
};

// Returns whether a Feature is what standard writers make of one float:
//   12 06 (a FloatList)  0A 04 (its packed values)  float
inline bool is_one_float(Bytes feature) {
  return feature.size() == 8 && load<uint32_t>(feature.data()) == 0x040a0612;
}

// Returns the float of a Feature for which is_one_float holds, as a float or as its bits.
template <typename T = float>
inline T only_float(Bytes feature) {
  return load<T>(feature.data() + 4);
}

struct NoShortcut {
  const char* operator()(const char* at, const char*) const { return at; }
};

// Calls back for the parts of a message, and notes what was odd about them.
class Walker {
 public:
  // Fields that the message type does not have; they hint at another kind of record.
  int64_t strays = 0;
  // Set by a valid encoding that TensorFlow's parse_example misreads or refuses.
  bool unusual = false;

  // Ends the life of merged messages.
  void reset() {
    merged_.clear();
    strays = 0;
    unusual = false;
  }

  // Calls on_first for each field 1 and on_second for each field 2.
  template <typename OnFirst, typename OnSecond>
  void fields(Bytes message, OnFirst&& on_first, OnSecond&& on_second) {
    for (Reader reader(message); reader.more();) {
      const uint32_t tag = reader.tag();
      if (tag == tag_of(1)) {
        on_first(reader.sized());
      } else if (tag == tag_of(2)) {
        on_second(reader.sized());
      } else {
        reader.skip(tag);
        ++strays;
      }
    }
  }

  // Calls on_item for each field 1, in a message that has no other field.
  template <typename OnItem>
  __attribute__((always_inline)) void items(Bytes message, OnItem&& on_item) {
    for (Reader reader(message); reader.more();) {
      const uint32_t tag = reader.tag();
      if (tag == tag_of(1)) on_item(reader.sized());
      else skip_unusual(reader, tag);
    }
  }

  // Calls on_entry(key, serialized value) for each entry of a map, repeated keys included.
  // `shortcut(at, end)` may deal with whole entries itself, and returns where it stopped.
  template <typename OnEntry, typename Shortcut = NoShortcut>
  __attribute__((always_inline)) void entries(Bytes map, OnEntry&& on_entry, Shortcut shortcut = {}) {
    const char *at = map.data(), *const end = at + map.size();
    while ((at = shortcut(at, end)) != end) {
      // Nearly every entry is under 128 bytes, and is a key and then a value:
      //   0A size  0A key_size key  12 value_size value
      // The mask checks both tags, and that both sizes take one byte. Name reads up to byte 20.
      if (end - at >= 20 && (load<uint32_t>(at) & 0x80ff80ff) == 0x000a000a) {
        const size_t size = uint8_t(at[1]), key_size = uint8_t(at[3]);
        const size_t value_size = size - key_size - 4;
        if (key_size + 4 <= size && size + 2 <= size_t(end - at) &&
            load<uint16_t>(at + 4 + key_size) == (value_size << 8 | tag_of(2))) {
          on_entry(Name(at + 4, key_size), Bytes(at + 6 + key_size, value_size));
          at += size + 2;
          continue;
        }
      }
      Bytes key, value;
      Reader reader(Bytes(at, end - at));
      const bool is_entry = next_entry(reader, key, value);
      at = end - reader.left();
      if (is_entry) on_entry(Name(key), value);
    }
  }

  // Calls on_entry(name, serialized Feature) for each feature of an Example.
  template <typename OnEntry, typename Shortcut = NoShortcut>
  void features(Bytes example, OnEntry&& on_entry, Shortcut shortcut = {}) {
    fields(example, [&](Bytes map) { entries(map, on_entry, shortcut); }, [&](Bytes) { ++strays; });
  }

  // Calls on_document for each serialized Example of an ELWC and returns its context.
  template <typename OnDocument>
  Bytes documents(Bytes record, OnDocument&& on_document) {
    Merge context;
    fields(record, on_document, [&](Bytes part) { merge(context, part); });
    return context.message;
  }

  // Returns a Feature's list. Lists of one type are merged; of several types, the last wins.
  ValueList value_list(Bytes feature) {
    ValueType type = kNoType;
    Merge body;
    for (Reader reader(feature); reader.more();) {
      const uint32_t tag = reader.tag();
      if (tag != tag_of(kString) && tag != tag_of(kFloat) && tag != tag_of(kInt)) {
        skip_unusual(reader, tag);
        continue;
      }
      if (type != kNoType) unusual = true;
      if (type != static_cast<ValueType>(tag >> 3)) body = Merge();
      type = static_cast<ValueType>(tag >> 3);
      merge(body, reader.sized());
    }
    return {type, body.message};
  }

  // Calls on_run with runs of little-endian floats.
  template <typename OnRun>
  void floats(Bytes body, OnRun&& on_run) {
    numbers(body, kFixed32, [&](Reader& reader) { on_run(reader.take(4)); }, [&](Bytes packed) {
      if (packed.size() % 4) malformed("a list of floats is cut off");
      on_run(packed);
    });
  }

  // Calls on_value with each integer.
  template <typename OnValue>
  void ints(Bytes body, OnValue&& on_value) {
    const auto read_int = [&](Reader& reader) { on_value(static_cast<int64_t>(reader.varint())); };
    numbers(body, kVarint, read_int, [&](Bytes packed) {
      for (Reader reader(packed); reader.more();) read_int(reader);
    });
  }

 private:
  struct Merge {
    Bytes message;
    int parts = 0;
    std::string* joined = nullptr;
  };

  // Adds a part to a message. Concatenating serialized messages merges them, if each is whole.
  void merge(Merge& into, Bytes part) {
    if (into.parts++ == 0) into.message = part;
    else join(into, part);
  }

  __attribute__((noinline)) void join(Merge& into, Bytes part) {
    if (!into.joined) into.joined = &merged_.emplace_back(whole(into.message));
    into.message = into.joined->append(whole(part));
  }

  // Returns the message, or throws Fault if it ends inside a field.
  static Bytes whole(Bytes message) {
    for (Reader reader(message); reader.more();) reader.skip(reader.tag());
    return message;
  }

  // Reads the next field of a map in full. Returns false if it is not an entry.
  __attribute__((noinline)) bool next_entry(Reader& map, Bytes& key, Bytes& value) {
    const uint32_t tag = map.tag();
    if (tag != tag_of(1)) {
      skip_unusual(map, tag);
      return false;
    }
    const int64_t strays_before = strays;
    int keys = 0;
    Merge merged;
    const auto on_key = [&](Bytes text) {
      key = text;
      ++keys;
    };
    fields(map.sized(), on_key, [&](Bytes part) { merge(merged, part); });
    if (keys == 0 || merged.parts == 0) strays += 100;  // A far stronger hint than one new field.
    unusual |= keys > 1 || merged.parts > 1 || strays > strays_before;
    value = merged.message;
    return true;
  }

  // Walks a list of numbers, which may be packed, unpacked or both.
  template <typename OnSingle, typename OnPacked>
  void numbers(Bytes body, WireType single, OnSingle&& on_single, OnPacked&& on_packed) {
    int chunks = 0, singles = 0;
    for (Reader reader(body); reader.more();) {
      const uint32_t tag = reader.tag();
      if (tag == tag_of(1)) {
        on_packed(reader.sized());
        ++chunks;
      } else if (tag == tag_of(1, single)) {
        on_single(reader);
        ++singles;
      } else {
        skip_unusual(reader, tag);
      }
    }
    unusual |= chunks > 1 || (chunks && singles);
  }

  __attribute__((always_inline)) void skip_unusual(Reader& reader, uint32_t tag) {
    reader.skip(tag);
    ++strays;
    unusual = true;
  }

  std::list<std::string> merged_;
};

}  // namespace rankview
