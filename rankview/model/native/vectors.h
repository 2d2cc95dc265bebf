// Vector registers, written once for every processor with the extension of GCC and Clang.
//
// A loop is a template on the register's size. It is compiled for 16 bytes, which every
// processor has, and for the 32 of AVX2 and the 64 of AVX-512, which are used where it offers them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <vector>

// A loop must be inlined into its caller to get the caller's instruction set.
#define RANKVIEW_INLINE inline __attribute__((always_inline))

#if defined(__x86_64__)
#include <immintrin.h>
#define RANKVIEW_AVX2 __attribute__((target("avx2,fma")))
#define RANKVIEW_AVX512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,fma")))
#else
#define RANKVIEW_AVX2
#define RANKVIEW_AVX512
#endif

namespace rankview {

constexpr size_t kPortableBytes = 16;
constexpr size_t kAvx2Bytes = 32;
constexpr size_t kAvx512Bytes = 64;

inline size_t WidestRegister() {
#if defined(__x86_64__)
  // The processors without VBMI lower their clock for 64 bytes.
  if (__builtin_cpu_supports("avx512vbmi")) return kAvx512Bytes;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return kAvx2Bytes;
#endif
  return kPortableBytes;
}

// Calls `loop.ScoreBlock<bytes>(arguments...)`, compiled for registers of at most `most_bytes`.
struct Widest {
  template <typename Loop, typename... Arguments>
  static void ScoreBlock(size_t most_bytes, const Loop& loop, Arguments... arguments) {
    const size_t bytes = std::min(most_bytes, WidestRegister());
    if (bytes == kAvx512Bytes) return WithAvx512(loop, arguments...);
    if (bytes == kAvx2Bytes) return WithAvx2(loop, arguments...);
    loop.template ScoreBlock<kPortableBytes>(arguments...);
  }

  template <typename Loop, typename... Arguments>
  RANKVIEW_AVX2 static void WithAvx2(const Loop& loop, Arguments... arguments) {
    loop.template ScoreBlock<kAvx2Bytes>(arguments...);
  }

  template <typename Loop, typename... Arguments>
  RANKVIEW_AVX512 static void WithAvx512(const Loop& loop, Arguments... arguments) {
    loop.template ScoreBlock<kAvx512Bytes>(arguments...);
  }
};

template <typename T, size_t kBytes>
struct RegisterOf {
  typedef T Type __attribute__((vector_size(kBytes)));
};

template <typename T, size_t kBytes>
using Register = typename RegisterOf<T, kBytes>::Type;

// Values that start at a cache line, so that no register is loaded from two.
template <typename T>
class Aligned {
 public:
  explicit Aligned(size_t count) : lines_(count * sizeof(T) / sizeof(Line) + 1) {}

  T* data() { return reinterpret_cast<T*>(lines_.data()); }
  const T* data() const { return reinterpret_cast<const T*>(lines_.data()); }

 private:
  struct alignas(kAvx512Bytes) Line {
    unsigned char bytes[kAvx512Bytes];
  };
  std::vector<Line> lines_;
};

// The steps that compare. GCC would compare 64 bytes one by one, so those have their instructions.

template <typename Floats>
RANKVIEW_INLINE void Rectify(Floats& values) {
  values = values > 0 ? values : Floats{};
}

template <typename Floats>
RANKVIEW_INLINE void FillNans(Floats& values, float filler) {
  values = values == values ? values : Floats{} + filler;
}

template <typename Floats, typename Counts>
RANKVIEW_INLINE void CountAbove(const Floats& values, float limit, Counts& counts) {
  counts -= values > limit;  // A comparison that holds gives -1.
}

// Changes the places that are `from` into `to`, where the bin is above a limit.
template <typename Bytes>
RANKVIEW_INLINE void MoveAbove(const Bytes& bins, int8_t limit, int8_t from, int8_t to,
                               Bytes& places) {
  const Bytes moves = (bins > limit) & (places == from);
  places = (moves & to) | (~moves & places);
}

#if defined(__x86_64__)
using WideFloats = Register<float, kAvx512Bytes>;
using WideCounts = Register<int32_t, kAvx512Bytes>;
using WideBytes = Register<int8_t, kAvx512Bytes>;

RANKVIEW_AVX512 inline void Rectify(WideFloats& values) {
  values = _mm512_max_ps(values, _mm512_setzero_ps());
}

RANKVIEW_AVX512 inline void FillNans(WideFloats& values, float filler) {
  const __mmask16 are_nan = _mm512_cmp_ps_mask(values, values, _CMP_UNORD_Q);
  values = _mm512_mask_mov_ps(values, are_nan, _mm512_set1_ps(filler));
}

RANKVIEW_AVX512 inline void CountAbove(const WideFloats& values, float limit, WideCounts& counts) {
  const __mmask16 are_above = _mm512_cmp_ps_mask(values, _mm512_set1_ps(limit), _CMP_GT_OQ);
  const __m512i before = (__m512i)counts;
  counts = (WideCounts)_mm512_mask_add_epi32(before, are_above, before, _mm512_set1_epi32(1));
}

RANKVIEW_AVX512 inline void MoveAbove(const WideBytes& bins, int8_t limit, int8_t from, int8_t to,
                                      WideBytes& places) {
  const __mmask64 are_above = _mm512_cmpgt_epi8_mask((__m512i)bins, _mm512_set1_epi8(limit));
  const __mmask64 moves =
      _mm512_mask_cmpeq_epi8_mask(are_above, (__m512i)places, _mm512_set1_epi8(from));
  places = (WideBytes)_mm512_mask_mov_epi8((__m512i)places, moves, _mm512_set1_epi8(to));
}
#endif

// Values that someone else owns.
template <typename T>
struct Span {
  const T* data;
  size_t size;

  const T& operator[](size_t index) const { return data[index]; }
  const T* begin() const { return data; }
  const T* end() const { return data + size; }
};

inline void Require(bool holds, const char* problem) {
  if (!holds) throw std::invalid_argument(problem);
}

}  // namespace rankview
