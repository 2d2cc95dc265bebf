// Records that are found first and read later, by the thread that decodes them. Reading then uses
// every core, and a record is checked and parsed while it is still in that core's cache.
#pragma once

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "framing.h"
#include "memory.h"

namespace rankview {

struct Located {
  uint64_t offset, size;  // Of its frame, and of its payload.
  uint32_t checksum;      // As it was when found, so that a file which changes is noticed.
};

// Reads from the page cache. Fails instead of waiting for a disk or a network, where hopping would
// be slower than streaming.
inline ssize_t read_cached([[maybe_unused]] int file, [[maybe_unused]] iovec into, [[maybe_unused]] off_t offset) {
#ifdef RWF_NOWAIT
  return preadv2(file, &into, 1, offset, RWF_NOWAIT);
#else
  return -1;
#endif
}

// Hops from header to header. Stops early at the end, at damage, or where the file is not cached.
inline std::vector<Located> locate(int file, uint64_t offset, size_t limit) {
  std::vector<Located> found;
  char seam[kFrameOverhead];  // A payload's checksum, and the next header.
  char* const header = seam + 4;
  bool has_header = read_cached(file, {header, kHeaderSize}, offset) == kHeaderSize;
  while (has_header && found.size() < limit && starts_with_header(Bytes(header, kHeaderSize))) {
    const uint64_t size = load<uint64_t>(header);
    if (size > kMaxRecordSize) break;
    const ssize_t count = read_cached(file, {seam, sizeof seam}, offset + kHeaderSize + size);
    if (count < 4) break;
    found.push_back({offset, size, load<uint32_t>(seam)});
    offset += size + kFrameOverhead;
    has_header = count == sizeof seam;
  }
  return found;
}

// Reads located records, and keeps the last file open.
class Fetcher {
 public:
  Fetcher() = default;
  Fetcher(const Fetcher&) = delete;
  ~Fetcher() { close_file(); }

  // Returns the checked payload, valid until the next call. `path` must outlive this.
  Bytes fetch(const char* path, const Located& record) {
    if (path != path_) {
      close_file();
      path_ = path;
      file_ = open(path, O_RDONLY | O_CLOEXEC);
    }
    char* const payload = buffer_.room(record.size);
    for (size_t done = 0; done < record.size;) {
      const ssize_t count = pread(file_, payload + done, record.size - done, record.offset + kHeaderSize + done);
      if (count <= 0) throw Fault("the file was removed or cut while it was being read. Read it again.");
      done += count;
    }
    if (masked_crc(Bytes(payload, record.size)) != record.checksum) {
      throw Fault("the file changed while it was being read. Read it again.");
    }
    return Bytes(payload, record.size);
  }

 private:
  void close_file() {
    if (file_ >= 0) close(file_);
  }

  const char* path_ = nullptr;
  int file_ = -1;
  Buffer<char> buffer_;
};

}  // namespace rankview
