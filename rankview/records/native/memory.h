// Large buffers. Faulting in fresh 4 kB pages would cost more than the parsing that fills them.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <string_view>

namespace rankview {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

// Freed buffers of a huge page or more, kept for the next batch.
struct Spares {
  static constexpr size_t kMaxBytes = size_t{128} << 20;
  std::mutex mutex;  // Only ever tried, so that a forked process cannot wait on it.
  std::multimap<size_t, void*> by_size;
  size_t bytes = 0;

  static Spares& get() {
    static Spares* const spares = new Spares;  // Never destroyed: arrays may outlive statics.
    return *spares;
  }
};

// Frees memory, or keeps it among the spares. The smallest spares make way.
struct Release {
  size_t bytes = 0;

  void operator()(void* memory) const {
    if (bytes < kHugePage || bytes > Spares::kMaxBytes) return std::free(memory);
    Spares& spares = Spares::get();
    const std::unique_lock lock(spares.mutex, std::try_to_lock);
    if (!lock) return std::free(memory);
    spares.by_size.emplace(bytes, memory);
    spares.bytes += bytes;
    while (spares.bytes > Spares::kMaxBytes) {
      const auto smallest = spares.by_size.begin();
      spares.bytes -= smallest->first;
      std::free(smallest->second);
      spares.by_size.erase(smallest);
    }
  }
};

using Memory = std::unique_ptr<void, Release>;

// Returns at least so many bytes: a spare of under twice the size, or else fresh memory.
inline Memory allocate(size_t bytes) {
  const size_t alignment = bytes >= kHugePage ? kHugePage : kCacheLine;
  bytes = (std::max<size_t>(bytes, 1) + alignment - 1) / alignment * alignment;
  if (alignment == kHugePage) {
    Spares& spares = Spares::get();
    if (const std::unique_lock lock{spares.mutex, std::try_to_lock}) {
      const auto fit = spares.by_size.lower_bound(bytes);
      if (fit != spares.by_size.end() && fit->first < 2 * bytes) {
        Memory memory(fit->second, Release{fit->first});
        spares.bytes -= fit->first;
        spares.by_size.erase(fit);
        return memory;
      }
    }
  }
  void* memory;
  if (posix_memalign(&memory, alignment, bytes)) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  if (alignment == kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return Memory(memory, Release{bytes});
}

// An array that grows without initializing. It is aligned so that TensorFlow need not copy it.
template <typename T>
class Buffer {
 public:
  T* data() const { return static_cast<T*>(values_.get()); }
  size_t size() const { return size_; }

  // Makes room for `count` more values and returns where they go.
  T* room(size_t count) {
    if (!values_ || count > capacity_ - size_) grow(std::max(size_ + count, 2 * capacity_));
    return data() + size_;
  }

  // Counts values that were written into the room.
  void commit(size_t count) { size_ += count; }

  void push_back(T value) {
    *room(1) = value;
    ++size_;
  }

  void append(std::string_view text) { commit(text.copy(room(text.size()), text.size())); }
  void clear() { size_ = 0; }

 private:
  __attribute__((noinline)) void grow(size_t capacity) {
    Memory larger = allocate(capacity * sizeof(T));
    if (size_) std::memcpy(larger.get(), data(), size_ * sizeof(T));
    values_ = std::move(larger);
    capacity_ = values_.get_deleter().bytes / sizeof(T);
  }

  Memory values_;
  size_t size_ = 0, capacity_ = 0;
};

}  // namespace rankview
