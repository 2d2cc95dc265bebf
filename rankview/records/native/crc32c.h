// The masked CRC-32C that guards a TFRecord's length and payload.
#pragma once

#include <array>

#include "wire.h"

#if defined(__x86_64__)
#include <nmmintrin.h>
#elif defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
#endif

namespace rankview {

inline uint32_t crc_by_table(uint32_t crc, Bytes data) {
  static const auto table = [] {
    std::array<uint32_t, 256> entries{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t value = byte;
      for (int bit = 0; bit < 8; ++bit) value = value >> 1 ^ (value & 1 ? 0x82f63b78u : 0);
      entries[byte] = value;
    }
    return entries;
  }();
  for (const uint8_t byte : data) crc = table[(crc ^ byte) & 0xff] ^ crc >> 8;
  return crc;
}

// Each takes whole 8-byte words off the front of `data`; the table does the rest.
#if defined(__x86_64__)
__attribute__((target("sse4.2"))) inline uint32_t crc_of_words(uint32_t crc, Bytes& data) {
  if (!__builtin_cpu_supports("sse4.2")) return crc;
  uint64_t state = crc;
  const size_t size = data.size() / 8 * 8;
  for (size_t at = 0; at < size; at += 8) state = _mm_crc32_u64(state, load<uint64_t>(&data[at]));
  data.remove_prefix(size);
  return static_cast<uint32_t>(state);
}
#elif defined(__ARM_FEATURE_CRC32)
inline uint32_t crc_of_words(uint32_t crc, Bytes& data) {
  for (; data.size() >= 8; data.remove_prefix(8)) crc = __crc32cd(crc, load<uint64_t>(data.data()));
  return crc;
}
#else
inline uint32_t crc_of_words(uint32_t crc, Bytes&) { return crc; }
#endif

inline uint32_t masked_crc(Bytes data) {
  const uint32_t partial = crc_of_words(~0u, data);
  const uint32_t crc = ~crc_by_table(partial, data);
  return (crc >> 15 | crc << 17) + 0xa282ead8u;
}

}  // namespace rankview
