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

constexpr uint32_t kCrcPolynomial = 0x82f63b78u;  // Castagnoli's, with its bits reversed.
constexpr uint32_t kCrcMaskDelta = 0xa282ead8u;   // As the TFRecord format defines it.

// Continues a CRC over `data`, a byte at a time.
inline uint32_t crc_by_table(uint32_t crc, Bytes data) {
  static const auto table = [] {
    std::array<uint32_t, 256> entries{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t value = byte;
      for (int bit = 0; bit < 8; ++bit) value = value >> 1 ^ (value & 1 ? kCrcPolynomial : 0);
      entries[byte] = value;
    }
    return entries;
  }();
  for (const uint8_t byte : data) crc = table[(crc ^ byte) & 0xff] ^ crc >> 8;
  return crc;
}

// Each crc_of_words takes whole 8-byte words off the front of `data`; the table does the rest.
#if defined(__x86_64__)
constexpr size_t kStripe = 1024;

// Returns what `crc` becomes after kStripe zero bytes. That is linear, so four tables cover it.
inline uint32_t past_stripe(uint32_t crc) {
  static const auto tables = [] {
    std::array<std::array<uint32_t, 256>, 4> entries{};
    const std::string zeros(kStripe, 0);
    for (uint32_t at = 0; at < 1024; ++at) {
      const uint32_t byte = at % 256, low = byte & -byte;
      auto& table = entries[at / 256];
      table[byte] = byte == low ? crc_by_table(byte << at / 256 * 8, zeros) : table[low] ^ table[byte ^ low];
    }
    return entries;
  }();
  return tables[0][crc & 255] ^ tables[1][crc >> 8 & 255] ^ tables[2][crc >> 16 & 255] ^ tables[3][crc >> 24];
}

__attribute__((target("sse4.2"))) inline uint32_t crc_of_words(uint32_t crc, Bytes& data) {
  if (!__builtin_cpu_supports("sse4.2")) return crc;
  const char *at = data.data(), *const end = at + data.size() / 8 * 8;
  uint64_t first = crc;
  // The instruction takes three cycles but can start on each, so three stripes run side by side.
  for (; size_t(end - at) >= 3 * kStripe; at += 2 * kStripe) {
    uint64_t second = 0, third = 0;
    for (const char* stop = at + kStripe; at != stop; at += 8) {
      first = _mm_crc32_u64(first, load<uint64_t>(at));
      second = _mm_crc32_u64(second, load<uint64_t>(at + kStripe));
      third = _mm_crc32_u64(third, load<uint64_t>(at + 2 * kStripe));
    }
    first = past_stripe(past_stripe(first) ^ second) ^ third;
  }
  for (; at != end; at += 8) first = _mm_crc32_u64(first, load<uint64_t>(at));
  data.remove_prefix(end - data.data());
  return static_cast<uint32_t>(first);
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
  return (crc >> 15 | crc << 17) + kCrcMaskDelta;
}

}  // namespace rankview
