// TFRecord framing: [length: 8][CRC of length: 4][payload][CRC of payload: 4].
#pragma once

#include <vector>

#include "crc32c.h"

namespace rankview {

constexpr size_t kHeaderSize = 12;
constexpr size_t kFrameOverhead = 16;
constexpr uint64_t kMaxRecordSize = uint64_t{1} << 30;

// io/_framing.py knows these by their numbers.
enum FrameState { kSound, kBadPayload, kBadLength, kTooLong };

struct Frame {
  size_t start;
  uint64_t payload_size;
  FrameState state;
};

struct Frames {
  std::vector<Frame> frames;
  size_t consumed = 0;  // The rest is the start of a frame that continues in the next block.
  bool lost = false;    // Still searching for a header after a damaged one.
};

// Returns whether `data` starts with a length that matches its CRC.
inline bool starts_with_header(Bytes data) {
  return data.size() >= kHeaderSize && masked_crc(data.substr(0, 8)) == load<uint32_t>(&data[8]);
}

// Finds the frames in a block. After a damaged length it reports once, then searches on.
inline Frames split_frames(Bytes block, bool lost) {
  Frames found;
  size_t at = 0;
  while (block.size() - at >= kHeaderSize) {
    const Bytes rest = block.substr(at);
    const uint64_t size = load<uint64_t>(rest.data());
    if (size > kMaxRecordSize || !starts_with_header(rest)) {
      if (!lost) found.frames.push_back({at, size, starts_with_header(rest) ? kTooLong : kBadLength});
      lost = true;
      ++at;
      continue;
    }
    lost = false;
    if (rest.size() < size + kFrameOverhead) break;
    const bool sound =
        masked_crc(rest.substr(kHeaderSize, size)) == load<uint32_t>(&rest[kHeaderSize + size]);
    found.frames.push_back({at, size, sound ? kSound : kBadPayload});
    at += size + kFrameOverhead;
  }
  found.consumed = at;
  found.lost = lost;
  return found;
}

// Writes `record.size() + kFrameOverhead` bytes at `out` and returns their end.
inline char* put_frame(char* out, Bytes record) {
  const uint64_t size = record.size();
  if (size > kMaxRecordSize) throw Fault("a list is over the limit of 1 GiB a record. Split it.");
  std::memcpy(out, &size, 8);
  const uint32_t size_crc = masked_crc(Bytes(out, 8)), payload_crc = masked_crc(record);
  std::memcpy(out + 8, &size_crc, 4);
  record.copy(out + kHeaderSize, size);
  std::memcpy(out + kHeaderSize + size, &payload_crc, 4);
  return out + size + kFrameOverhead;
}

}  // namespace rankview
