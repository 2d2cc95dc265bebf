// Vector registers, written once for every processor with the extension of GCC and Clang.
//
// A loop is a template on the register's size. It is compiled twice: for 16 bytes, which every
// processor has, and for the 32 bytes of AVX2, which is used where the processor offers it.
#pragma once

#include <cstddef>
#include <stdexcept>

// A loop must be inlined into its caller to get the caller's instruction set.
#define RANKVIEW_INLINE inline __attribute__((always_inline))

#if defined(__x86_64__)
#define RANKVIEW_AVX2 __attribute__((target("avx2,fma")))
#else
#define RANKVIEW_AVX2
#endif

namespace rankview {

constexpr size_t kPortableBytes = 16;
constexpr size_t kAvx2Bytes = 32;

inline bool HasAvx2() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return false;
#endif
}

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
